#pragma once

// Tables, and models that take their rows. It needs dependency('sconce-tabular').

#include <sconce/tabular/feature.hpp>
#include <sconce/tabular/table.hpp>
#include <sconce/tabular/table_dataset.hpp>
#include <sconce/tabular/table_features.hpp>
#include <sconce/tabular/table_options.hpp>
#include <sconce/tabular/table_translator.hpp>

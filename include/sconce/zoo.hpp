#pragma once

// Ready-made architectures, and Criteria. <sconce/sconce.hpp> has them too.

#include <sconce/zoo/architecture.hpp>
#include <sconce/zoo/criteria.hpp>
#include <sconce/zoo/mobilenet.hpp>
#include <sconce/zoo/resnet.hpp>
#include <sconce/zoo/small_networks.hpp>
#include <sconce/zoo/vit.hpp>

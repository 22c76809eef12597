#pragma once

#include <sconce/tabular.hpp>

#include "../support.hpp"

namespace testing {

inline sconce::Table table_of(std::string_view contents, const sconce::TableOptions& options = {}) {
  const Folder folder;
  write_file(folder / "t.csv", contents);
  return sconce::Table::from_file(folder / "t.csv", options);
}

using Numbers = std::vector<double>;
using Texts = std::vector<std::string>;

}  // namespace testing

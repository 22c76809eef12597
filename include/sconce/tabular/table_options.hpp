#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace sconce {

/// What a column holds.
enum class ColumnKind : std::uint8_t { number, date, text };

/// How to read 01/02/2024.
enum class DateOrder : bool { day_first, month_first };

/// Each is worked out from the file unless it is given.
struct TableOptions {
  std::optional<char> separator{};
  /// '.' or ','. The other one groups thousands.
  std::optional<char> decimal{};
  std::optional<DateOrder> date_order{};
  /// The row of the names, counted from 1 as a spreadsheet does. With 0 there is none, and the
  /// columns are called 1, 2, 3, ...
  std::optional<std::int64_t> header_row{};
  /// How many lines at the end hold totals or notes. Blank lines are not counted.
  std::optional<std::int64_t> footer_rows{};
  /// What stands for a missing value, in any letter case, as an empty cell does.
  std::vector<std::string> missing{"NA", "N/A", "#N/A", "NaN", "null", "?", "\\N"};
};

}  // namespace sconce

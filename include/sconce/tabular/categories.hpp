#pragma once

#include <algorithm>
#include <cstdint>
#include <sconce/tabular/table_contents.hpp>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace sconce::detail {

/// One spelling for what programs write in several: TRUE and true, 2.50 and 2,5, NA and an empty
/// cell.
inline std::string category_name(const TableColumn& column, std::string_view whole) {
  std::string name{trimmed_cell(whole)};
  if (column.is_missing(name)) return "";
  if (std::string lower = name.size() <= 5 ? lower_ascii(name) : "";
      lower == "true" || lower == "false")
    return lower;
  const std::size_t start = name.starts_with('-') ? 1 : 0;
  const std::size_t mark = start + leading_digits(std::string_view{name}.substr(start));
  const bool is_decimal =
      mark > start && name[mark] == (column.has_decimal_commas() ? ',' : '.') &&
      mark + 1 + leading_digits(std::string_view{name}.substr(mark + 1)) == name.size();
  if (!is_decimal) return name;
  name[mark] = '.';
  name.erase(name.find_last_not_of('0') + 1);
  if (name.ends_with('.')) name.pop_back();
  return name;
}

/// A column's distinct values, and which of them each of some rows has.
struct Categories {
  std::vector<std::string> names;
  std::vector<std::int64_t> counts;
  std::vector<std::int32_t> codes;

  Categories(const TableContents& contents, std::span<const std::int64_t> rows,
             std::string_view name) {
    const TableColumn& column = contents.column(name, ColumnKind::text);
    const Cells& cells = column.cells();
    std::unordered_map<std::string_view, std::int32_t> by_cell;
    std::unordered_map<std::string, std::int32_t> by_name;
    codes.reserve(rows.size());
    for (const std::int64_t row : rows) {
      const auto [known, is_new_cell] = by_cell.try_emplace(cells[row]);
      if (is_new_cell) {
        const auto [named, is_new] =
            by_name.try_emplace(category_name(column, known->first), names.size());
        if (is_new) names.push_back(named->first), counts.push_back(0);
        known->second = named->second;
      }
      ++counts[codes.emplace_back(known->second)];
    }
  }

  /// The names that get an input: all, or of too many the commonest that are seen more than once.
  [[nodiscard]] std::vector<std::string> commonest(std::int64_t most) const {
    std::vector<std::pair<std::int64_t, std::string_view>> ranked;
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (counts[i] > 1 || std::ssize(names) <= most) ranked.emplace_back(-counts[i], names[i]);
    }
    const auto end = ranked.begin() + std::min(most, std::ssize(ranked));
    std::nth_element(ranked.begin(), end, ranked.end());
    std::vector<std::string> kept(end - ranked.begin());
    std::transform(ranked.begin(), end, kept.begin(), [](const auto& item) { return item.second; });
    // Numbers by their value, so that the classes 0 to 11 keep their order.
    std::sort(kept.begin(), kept.end(), [](const std::string& a, const std::string& b) {
      return std::pair{plain_number(a), std::string_view{a}} <
             std::pair{plain_number(b), std::string_view{b}};
    });
    return kept;
  }

  /// Each row's place among `known`, or -1. A name that is not there may match in other letter
  /// case.
  [[nodiscard]] std::vector<std::int32_t> places_in(const std::vector<std::string>& known) const {
    std::unordered_map<std::string_view, std::int32_t> places;
    for (const std::string& name : known) places.emplace(name, places.size());
    std::vector<std::int32_t> by_code(names.size());
    std::unordered_map<std::wstring, std::int32_t> loosely;
    for (const std::string& name : known) {
      if (const auto [entry, is_new] = loosely.emplace(lower_case(name), places[name]); !is_new)
        entry->second = -1;
    }
    std::transform(names.begin(), names.end(), by_code.begin(), [&](const std::string& name) {
      if (const auto exact = places.find(name); exact != places.end()) return exact->second;
      const auto loose = loosely.find(lower_case(name));
      return loose == loosely.end() ? -1 : loose->second;
    });
    std::vector<std::int32_t> rows(codes.size());
    std::transform(codes.begin(), codes.end(), rows.begin(),
                   [&](std::int32_t code) { return by_code[code]; });
    return rows;
  }
};

}  // namespace sconce::detail

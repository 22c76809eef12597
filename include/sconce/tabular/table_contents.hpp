#pragma once

#include <ATen/Parallel.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cwctype>
#include <future>
#include <map>
#include <sconce/tabular/table_column.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

inline std::wstring lower_case(std::string_view words) {
  const system::Utf8Locale locale;
  std::wstring letters =
      arrow::util::UTF8ToWideString(words).ValueOr(std::wstring(words.begin(), words.end()));
  for (wchar_t& letter : letters) letter = static_cast<wchar_t>(std::towlower(letter));
  return letters;
}

/// Equal for names that differ only in letter case, or in spaces, dashes and underscores between
/// words.
inline std::wstring name_key(std::string_view name) {
  std::wstring key;
  for (const wchar_t letter : lower_case(trimmed_cell(name))) {
    const bool is_gap = letter <= ' ' || letter == '_' || letter == '-' || letter == 0xA0;
    if (!is_gap || !key.ends_with(' ')) key += is_gap ? L' ' : letter;
  }
  return key;
}

/// Calls `use(i)` for each i below `count`, on all cores if there is enough `work`. Not on OpenMP's
/// threads, which go on spinning while Arrow's need the cores.
void for_each_column(std::size_t count, std::int64_t work, const auto& use) {
  constexpr std::int64_t least_work = 20'000;
  std::atomic<std::size_t> next = 0;
  const auto serve = [&] {
    for (std::size_t i = next++; i < count; i = next++) use(i);
  };
  const auto threads = std::min<std::int64_t>(
      {at::get_num_threads(), work / least_work, static_cast<std::int64_t>(count)});
  std::vector<std::future<void>> helpers;
  while (std::ssize(helpers) + 1 < threads)
    helpers.push_back(std::async(std::launch::async, serve));
  serve();
  for (std::future<void>& helper : helpers) helper.get();
}

/// All of a file, which the tables made from it share.
class TableContents {
 public:
  TableContents(std::string source, RawTable raw, TableOptions options)
      : source_{std::move(source)},
        raw_{std::move(raw)},
        options_{std::move(options)},
        columns_(raw_.columns.size()) {
    if (columns_.empty()) fail(source_, ": expected columns, got none");
    const std::int64_t work = raw_.columns[0]->length() * std::ssize(columns_);
    for_each_column(columns_.size(), work,
                    [&](std::size_t i) { columns_[i].read(raw_.columns[i], options_); });
    std::map<ColumnKind, Votes> votes;
    for (const TableColumn& column : columns_) {
      Votes& of_kind = votes[column.kind()];
      of_kind = {of_kind[0] + column.votes()[0], of_kind[1] + column.votes()[1]};
    }
    for_each_column(columns_.size(), work, [&](std::size_t i) {
      columns_[i].settle(votes.at(columns_[i].kind()), raw_.separator);
    });
    for (std::size_t i = 0; i < columns_.size(); ++i) by_key_.emplace(name_key(raw_.names[i]), i);
  }
  TableContents(const TableContents&) = delete;
  TableContents& operator=(const TableContents&) = delete;
  ~TableContents() = default;

  [[nodiscard]] const std::string& source() const { return source_; }

  /// Without the columns that have none, such as pandas's index.
  [[nodiscard]] std::vector<std::string> names() const {
    std::vector<std::string> names = raw_.names;
    std::erase(names, "");
    return names;
  }

  /// The column of that name, checked to be usable as `kind`.
  [[nodiscard]] const TableColumn& column(std::string_view name, ColumnKind kind,
                                          std::string_view remedy = "") const {
    const TableColumn& found = column(name);
    if (const auto fault = found.fault(kind))
      refuse(name, fault->row, fault->message,
             fault->message.find("; set") == std::string::npos ? remedy : "");
    return found;
  }

  [[nodiscard]] const TableColumn& column(std::string_view name) const {
    std::vector<std::size_t> matches;
    const auto [first, last] = by_key_.equal_range(name_key(name));
    for (auto match = first; match != last; ++match) matches.push_back(match->second);
    const auto is_inexact = [&](std::size_t i) { return raw_.names[i] != name; };
    if (!std::all_of(matches.begin(), matches.end(), is_inexact))
      std::erase_if(matches, is_inexact);
    if (matches.empty())
      reject(source_, ": expected a column \"", name, "\", got only ", listed(names()));
    if (matches.size() > 1)
      reject(source_, ": expected one column \"", name, "\", got ", matches.size());
    return columns_[matches[0]];
  }

  template <class... Parts>
  [[noreturn]] void refuse(std::string_view name, std::int64_t row, const Parts&... parts) const {
    std::int64_t number = raw_.first_row + row;
    for (const std::int64_t skipped : raw_.skipped_rows) number += skipped <= number ? 1 : 0;
    fail(source_, ": row ", number, ", column \"", name, "\": ", parts...);
  }

  /// The rows that are not blank. Throws if there are none, or if the last holds totals.
  [[nodiscard]] std::vector<std::int64_t> data_rows() const {
    std::vector<std::int64_t> rows;
    rows.reserve(raw_.columns[0]->length());
    // Values are quicker to look at than text, and nearly always settle it.
    const auto valued =
        std::find_if(columns_.begin(), columns_.end(),
                     [](const TableColumn& column) { return column.kind() != ColumnKind::text; });
    for (std::int64_t row = 0; row < raw_.columns[0]->length(); ++row) {
      if ((valued != columns_.end() && is_finite(valued->value(row))) ||
          first_filled(row) < columns_.size())
        rows.push_back(row);
    }
    if (rows.empty())
      fail(source_, ": expected rows of data, got only the header ", listed(names()));
    if (!options_.footer_rows) check_not_totals(rows.back());
    return rows;
  }

 private:
  [[nodiscard]] bool is_text(std::size_t column) const {
    return detail::is_text(raw_.columns[column]);
  }

  [[nodiscard]] std::size_t first_filled(std::int64_t row) const {
    std::size_t i = 0;
    while (i < columns_.size() && is_text(i) && trimmed_cell(columns_[i].cells()[row]).empty()) ++i;
    return i;
  }

  void check_not_totals(std::int64_t row) const {
    const std::size_t i = first_filled(row);
    if (i == columns_.size() || !is_text(i) || row == 0) return;
    const std::string_view cell = trimmed_cell(columns_[i].cells()[row]);
    const std::string word = lower_ascii(cell.substr(0, cell.find(':')));
    if (word == "total" || word == "totals" || word == "grand total" || word == "sum")
      refuse(raw_.names[i], row, "expected data, got \"", cell,
             "\"; set footer_rows to 1 to leave that row out, or to 0 to keep it");
  }

  std::string source_;
  RawTable raw_;
  TableOptions options_;
  std::vector<TableColumn> columns_;
  std::multimap<std::wstring, std::size_t> by_key_;
};

}  // namespace sconce::detail

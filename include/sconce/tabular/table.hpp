#pragma once

#include <arrow/array/builder_binary.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <numeric>
#include <sconce/data/sampling.hpp>
#include <sconce/ndarray/apply.hpp>
#include <sconce/tabular/categories.hpp>
#include <sconce/tabular/table_files.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {

/// A raw value for `Table::from_rows`: a number, or text as a file would hold it.
class Cell {
 public:
  Cell() = default;
  template <std::convertible_to<std::string_view> Text>
  Cell(const Text& words) : text_{std::string_view{words}} {}
  template <Number T>
  Cell(T number) {
    if constexpr (std::same_as<T, bool>) {
      text_ = number ? "true" : "false";
    } else {
      std::array<char, 32> digits{};
      text_.assign(digits.data(),
                   std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
      // So that 1.234 cannot be taken for thousands.
      if (text_.size() > 4 && text_[text_.size() - 4] == '.') text_ += '0';
    }
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// One row's cells, by the names of their columns.
using Row = std::map<std::string, Cell>;

/// Rows of named columns, in memory. Copies and subsets share them. A name matches in any letter
/// case.
class Table {
 public:
  /// Reads CSV, TSV or Parquet, whatever the file's name. A column's faults are thrown when it is
  /// used.
  static Table from_file(const std::filesystem::path& path, const TableOptions& options = {}) {
    auto contents = std::make_shared<const detail::TableContents>(
        path.string(), detail::read_table_file(path, checked(options)), options);
    std::vector<std::int64_t> rows = contents->data_rows();
    return {std::move(contents), std::move(rows)};
  }

  /// A cell that a row leaves out is missing.
  static Table from_rows(const std::vector<Row>& rows, const TableOptions& options = {}) {
    std::map<std::string, arrow::StringBuilder> builders;
    for (const Row& row : rows) {
      for (const auto& cell : row) builders.try_emplace(cell.first);
    }
    detail::RawTable raw;
    for (auto& [name, builder] : builders) {
      for (const Row& row : rows)
        detail::require_ok(builder.Append(row.contains(name) ? row.at(name).text() : ""));
      raw.names.push_back(name);
      raw.columns.push_back(
          std::make_shared<arrow::ChunkedArray>(detail::value_of(builder.Finish())));
    }
    std::vector<std::int64_t> all(rows.size());
    std::iota(all.begin(), all.end(), 0);
    return {
        std::make_shared<const detail::TableContents>("Table", std::move(raw), checked(options)),
        std::move(all)};
  }
  static Table from_row(const Row& row, const TableOptions& options = {}) {
    return from_rows(std::vector(1, row), options);
  }

  /// The number of rows.
  [[nodiscard]] std::int64_t records() const { return std::ssize(*rows_); }
  [[nodiscard]] std::vector<std::string> column_names() const { return contents_->names(); }
  /// What most of the column holds, in the whole file.
  [[nodiscard]] ColumnKind kind(std::string_view column) const {
    return contents_->column(column).kind();
  }

  /// NaN where one is missing. Anything else that is not a number throws, with its row.
  [[nodiscard]] std::vector<double> numbers(std::string_view column) const {
    return values(contents_->column(column, ColumnKind::number));
  }
  /// As `numbers`, in seconds since 1970.
  [[nodiscard]] std::vector<double> dates(std::string_view column) const {
    return values(contents_->column(column, ColumnKind::date));
  }

  /// The cells as they were written.
  [[nodiscard]] std::vector<std::string> texts(std::string_view column) const {
    const detail::Cells& cells = contents_->column(column, ColumnKind::text).cells();
    std::vector<std::string> texts(rows_->size());
    std::transform(rows_->begin(), rows_->end(), texts.begin(),
                   [&](std::int64_t row) { return cells[row]; });
    return texts;
  }

  /// The cells as categories: trimmed, empty if missing, and with one spelling for 1 and 1.0, or
  /// TRUE and true.
  [[nodiscard]] std::vector<std::string> categories(std::string_view column) const {
    const detail::Categories found = distinct(column);
    std::vector<std::string> names(found.codes.size());
    std::transform(found.codes.begin(), found.codes.end(), names.begin(),
                   [&](std::int32_t code) { return found.names[code]; });
    return names;
  }

  /// The rows at `rows`, in that order.
  friend Table subset(const Table& table, std::vector<std::int64_t> rows) {
    detail::check_rows(rows, table.records());
    for (std::int64_t& row : rows) row = (*table.rows_)[row];
    return {table.contents_, std::move(rows)};
  }

  /// For `TableFeatures`: the whole file, and this table's rows in it.
  [[nodiscard]] const detail::TableContents& contents() const { return *contents_; }
  [[nodiscard]] const std::vector<std::int64_t>& rows() const { return *rows_; }

  [[nodiscard]] detail::Categories distinct(std::string_view column) const {
    return {*contents_, *rows_, column};
  }

  /// A column that was checked to hold numbers or dates.
  [[nodiscard]] std::vector<double> values(const detail::TableColumn& column) const {
    std::vector<double> values(rows_->size());
    std::transform(rows_->begin(), rows_->end(), values.begin(),
                   [&](std::int64_t row) { return column.value(row); });
    return values;
  }

 private:
  Table(std::shared_ptr<const detail::TableContents> contents, std::vector<std::int64_t> rows)
      : contents_{std::move(contents)},
        rows_{std::make_shared<const std::vector<std::int64_t>>(std::move(rows))} {}

  static const TableOptions& checked(const TableOptions& options) {
    const detail::OptionCheck check{"Table"};
    const char decimal = options.decimal.value_or('.');
    const char separator = options.separator.value_or(',');
    check.require(decimal == '.' || decimal == ',', "decimal", "'.' or ','", decimal);
    check.require(separator != '"' && separator != '\n' && separator != '\r', "separator",
                  "no quote or line end", separator);
    check.non_negative("header_row", static_cast<double>(options.header_row.value_or(0)));
    check.non_negative("footer_rows", static_cast<double>(options.footer_rows.value_or(0)));
    return options;  // NOLINT(bugprone-return-const-ref-from-parameter)
  }

  std::shared_ptr<const detail::TableContents> contents_;
  std::shared_ptr<const std::vector<std::int64_t>> rows_;
};

}  // namespace sconce

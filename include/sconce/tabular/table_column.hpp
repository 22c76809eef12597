#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <sconce/io/json_text.hpp>
#include <sconce/tabular/cell_dates.hpp>
#include <sconce/tabular/cells.hpp>
#include <sconce/tabular/table_options.hpp>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace sconce::detail {

/// How many cells can be read only by the first convention of `Readings`, and only by the second.
using Votes = std::array<std::int64_t, 2>;

/// Why a column's values cannot be used.
struct CellFault {
  std::int64_t row;
  std::string message;
};

/// One column of a whole file. A fault is only noted, as the column may never be used.
class TableColumn {
 public:
  static constexpr double missing = std::numeric_limits<double>::quiet_NaN();

  /// Reads the values by the convention of the first cells; `settle` follows.
  void read(ArrowColumn source, const TableOptions& options) {
    source_ = std::move(source);
    options_ = &options;
    const arrow::Type::type type = source_->type()->id();
    if (arrow::is_numeric(type) || arrow::is_decimal(type))
      return read_typed(ColumnKind::number, source_, 1);
    if (type == arrow::Type::DATE32 || type == arrow::Type::DATE64 ||
        type == arrow::Type::TIMESTAMP)
      return read_typed(ColumnKind::date,
                        cast_column(cast_column(source_, arrow::timestamp(arrow::TimeUnit::MILLI)),
                                    arrow::int64()),
                        1000);
    if (!has_text()) return;
    guess_kind();
    if (kind_ != ColumnKind::text) convert(convention_);
  }

  [[nodiscard]] ColumnKind kind() const { return kind_; }
  [[nodiscard]] const Votes& votes() const { return votes_; }
  [[nodiscard]] bool has_decimal_commas() const {
    return kind_ == ColumnKind::number && convention_ == 1;
  }
  /// NaN where it is missing. A column of text passes for numbers or dates only if all are.
  [[nodiscard]] double value(std::int64_t row) const {
    return values_.empty() ? missing : values_[row];
  }

  /// Chooses the convention: the one given, the column's own, or that of the file's other columns.
  void settle(const Votes& of_file, char separator) {
    if (kind_ == ColumnKind::text || !parsed_) return;
    const auto convention = choose(of_file, separator);
    if (convention.value_or(0) != convention_) convert(convention.value_or(0));
    if (convention || !two_way_row_ || fault_) return;
    fault_ = {*two_way_row_, kind_ == ColumnKind::number
                                 ? text("expected a number with one meaning, got ",
                                        quoted(*two_way_row_), "; set decimal to '.' or ','")
                                 : text("expected a date with one meaning, got ",
                                        quoted(*two_way_row_), "; set date_order")};
  }

  /// What keeps the column from being read as `wanted`.
  [[nodiscard]] std::optional<CellFault> fault(ColumnKind wanted) const {
    if (!has_text())
      return CellFault{0, "expected numbers, dates or text, got " + source_->type()->ToString()};
    if (wanted == ColumnKind::text) return std::nullopt;
    if (wanted == kind_) return fault_;
    std::optional<CellFault> found;
    cells().visit([&](std::int64_t row, std::string_view cell) {
      if (!is_gap(trimmed_cell(cell)) &&
          (!found || read_as(wanted, trimmed_cell(cell)) == Readings{}))
        found = misread(wanted, row);
      return !found || read_as(wanted, trimmed_cell(cells()[found->row])) != Readings{};
    });
    return found;
  }

  /// Made on first use, as Parquet's numbers seldom need it.
  [[nodiscard]] const Cells& cells() const {
    std::call_once(made_cells_, [&] { cells_ = Cells{source_}; });
    return cells_;
  }

  [[nodiscard]] bool is_missing(std::string_view cell) const {
    return cell.empty() ||
           std::any_of(options_->missing.begin(), options_->missing.end(),
                       [&](const std::string& mark) {
                         return std::equal(
                             mark.begin(), mark.end(), cell.begin(), cell.end(),
                             [](char a, char b) { return lower_letter(a) == lower_letter(b); });
                       });
  }

  /// Among numbers or dates, these too can only mean that one is missing.
  [[nodiscard]] bool is_gap(std::string_view cell) const {
    return is_missing(cell) || cell == "-" || cell == "--" || cell == "." ||
           cell == "\xE2\x80\x93" || cell == "\xE2\x80\x94" || cell == "None" || cell == "NaT";
  }

 private:
  [[nodiscard]] bool has_text() const {
    return is_text(source_) || arrow::compute::CanCast(*source_->type(), *arrow::utf8());
  }

  static Readings read_as(ColumnKind kind, std::string_view cell) {
    return kind == ColumnKind::number ? read_number(cell) : DateReader::read(cell);
  }

  [[nodiscard]] std::string quoted(std::int64_t row) const {
    return lenient_json(std::string{trimmed_cell(cells()[row]).substr(0, 100)});
  }

  [[nodiscard]] CellFault misread(ColumnKind wanted, std::int64_t row) const {
    const bool is_other_way = read_as(wanted, trimmed_cell(cells()[row])) != Readings{};
    return {row, text("expected a ", wanted == ColumnKind::number ? "number" : "date",
                      is_other_way ? " written like the others" : "", ", got ", quoted(row))};
  }

  /// From Arrow's pool, which reuses the pages that the reader has just freed.
  std::span<double> allocate_values(std::int64_t count) {
    storage_ = value_of(arrow::AllocateBuffer(count * std::int64_t{sizeof(double)}));
    const std::span fresh{storage_->mutable_data_as<double>(), static_cast<std::size_t>(count)};
    values_ = fresh;
    return fresh;
  }

  void read_typed(ColumnKind kind, const ArrowColumn& numbers, double divisor) {
    kind_ = kind;
    const ArrowColumn doubles = cast_column(numbers, arrow::float64());
    if (doubles->num_chunks() == 1 && doubles->null_count() == 0 && divisor == 1) {
      const auto& all = static_cast<const arrow::DoubleArray&>(*doubles->chunk(0));
      storage_ = all.values();
      values_ = {all.raw_values(), static_cast<std::size_t>(all.length())};
    } else {
      auto next = allocate_values(doubles->length()).begin();
      for (const auto& chunk : doubles->chunks()) {
        const double* given = static_cast<const arrow::DoubleArray&>(*chunk).raw_values();
        const bool has_nulls = chunk->null_count() > 0;
        for (std::int64_t i = 0; i < chunk->length(); ++i)
          *next++ = has_nulls && chunk->IsNull(i) ? missing : given[i] / divisor;
      }
    }
    const auto infinite = std::find_if(values_.begin(), values_.end(), [](double value) {
      return !is_finite(value) && std::abs(value) > 1;
    });
    if (infinite != values_.end())
      fault_ = {infinite - values_.begin(), text("expected a number, got ", *infinite)};
  }

  /// Numbers win a tie, so that a stray word is reported instead of making every number a category.
  void guess_kind() {
    constexpr std::size_t sampled = 1000;
    std::array<std::vector<std::string_view>, 3> of_kind;
    std::size_t seen = 0;
    cells().visit([&](std::int64_t /*row*/, std::string_view whole) {
      const std::string_view cell = trimmed_cell(whole);
      if (cell.empty()) return true;
      std::size_t kind = 0;
      for (; kind < 2; ++kind) {
        const Readings readings = read_as(static_cast<ColumnKind>(kind), cell);
        if (readings[1] && !readings[0]) convention_ = 1;
        if (readings != Readings{}) break;
      }
      if (kind == 2 && is_gap(cell)) return true;
      of_kind[kind].push_back(cell);
      return ++seen < sampled;
    });
    const auto distinct = [&](std::size_t kind) {
      return std::set(of_kind[kind].begin(), of_kind[kind].end()).size();
    };
    const std::size_t value = of_kind[1].size() > of_kind[0].size() ? 1 : 0;
    if (of_kind[value].size() >= of_kind[2].size() ||
        (!of_kind[value].empty() && distinct(value) > distinct(2)))
      kind_ = static_cast<ColumnKind>(value);
  }

  void convert(std::size_t convention) {
    parsed_ = true;
    convention_ = convention;
    fault_.reset();
    const std::span values = allocate_values(cells().size());
    std::fill(values.begin(), values.end(), missing);
    Votes votes{};
    cells().visit([&](std::int64_t row, std::string_view whole) {
      const std::string_view cell = trimmed_cell(whole);
      if (is_missing(cell)) return true;
      const Readings readings = read_as(kind_, cell);
      if (const auto& value = readings[convention]) {
        values[row] = *value;
      } else if (!fault_ && !is_gap(cell)) {
        fault_ = misread(kind_, row);
      }
      if (readings[0].has_value() != readings[1].has_value()) {
        ++votes[readings[0] ? 0 : 1];
      } else if (readings[0] != readings[1] && !two_way_row_) {
        two_way_row_ = row;
      }
      return true;
    });
    votes_ = votes;
  }

  [[nodiscard]] std::optional<std::size_t> choose(const Votes& of_file, char separator) const {
    const bool is_number = kind_ == ColumnKind::number;
    if (is_number && options_->decimal) return options_->decimal == '.' ? 0 : 1;
    if (!is_number && options_->date_order)
      return options_->date_order == DateOrder::day_first ? 0 : 1;
    if (votes_ != Votes{} || !two_way_row_) return votes_[1] > votes_[0] ? 1 : 0;
    // 1.234 has a decimal point, unless something hints at Europe's way.
    const bool has_point = is_number && cells()[*two_way_row_].find('.') != std::string_view::npos;
    if (has_point && separator != ';' && of_file[1] == 0) return 0;
    if ((of_file[0] > 0) == (of_file[1] > 0) || (has_point && separator == ','))
      return std::nullopt;
    return of_file[0] > 0 ? 0 : 1;
  }

  ArrowColumn source_;
  const TableOptions* options_ = nullptr;
  mutable std::once_flag made_cells_;
  mutable Cells cells_;
  ColumnKind kind_ = ColumnKind::text;
  std::shared_ptr<arrow::Buffer> storage_;
  std::span<const double> values_;
  bool parsed_ = false;
  std::size_t convention_ = 0;
  Votes votes_{};
  std::optional<std::int64_t> two_way_row_;
  std::optional<CellFault> fault_;
};

}  // namespace sconce::detail

#pragma once

// Finds a text table's separator and header. Arrow does all the splitting.

#include <arrow/csv/options.h>
#include <arrow/csv/parser.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <sconce/tabular/cell_numbers.hpp>
#include <sconce/tabular/cells.hpp>
#include <sconce/tabular/table_options.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

inline arrow::csv::ParseOptions parse_options(char separator) {
  auto options = arrow::csv::ParseOptions::Defaults();
  options.delimiter = separator;
  options.newlines_in_values = true;
  options.ignore_empty_lines = false;  // So that rows keep their numbers.
  return options;
}

inline bool is_blank_row(std::string_view row, char separator) {
  return row.find_first_not_of(std::string{" \t\r\n\"\x1a"} + separator) == std::string_view::npos;
}

/// The first row of some text. It has no bytes if there is no whole one.
struct CsvRow {
  std::vector<std::string> cells;
  std::size_t bytes = 0;

  CsvRow(std::string_view rest, char separator) {
    constexpr std::size_t longest = 16U << 20;
    arrow::csv::BlockParser parser{parse_options(separator), -1, -1, /*max_num_rows=*/1};
    std::uint32_t used = 0;
    if (!parser.Parse(rest.substr(0, longest), &used).ok()) return;
    bytes = used;
    for (int column = 0; column < parser.num_cols() && used > 0; ++column) {
      require_ok(parser.VisitColumn(
          column, [&](const std::uint8_t* data, std::uint32_t size, bool /*quoted*/) {
            cells.emplace_back(trimmed_cell({reinterpret_cast<const char*>(data), size}));
            return arrow::Status::OK();
          }));
    }
  }

  /// How many cells there are up to the last that holds something.
  [[nodiscard]] std::size_t extent() const {
    return cells.rend() - std::find_if(cells.rbegin(), cells.rend(),
                                       [](const std::string& cell) { return !cell.empty(); });
  }
};

/// The first rows, as one separator would split them.
struct CsvSample {
  char separator;
  std::vector<CsvRow> rows;
  /// The commonest number of cells, and how many rows have it.
  std::size_t width = 0;
  std::size_t agreeing = 0;

  CsvSample(std::string_view rest, char candidate, std::size_t most_rows) : separator{candidate} {
    std::map<std::size_t, std::size_t> widths;
    for (std::size_t filled = 0;
         filled < most_rows && !rest.empty() && rows.size() < 100 * most_rows;) {
      CsvRow row{rest, separator};
      if (row.bytes == 0) break;
      rest.remove_prefix(row.bytes);
      if (row.extent() > 0) ++widths[row.cells.size()], ++filled;
      rows.push_back(std::move(row));
    }
    // A few rows of a table may stand under more lines of notes.
    for (const auto& [cells, count] : widths) {
      if (count >= agreeing || (width == 1 && count > 1 && rows_end_with(cells)))
        std::tie(width, agreeing) = std::pair{cells, count};
    }
  }

  /// The first row that reaches as far as the data does. A title is shorter, even if it is padded.
  [[nodiscard]] std::size_t header() const {
    std::vector<std::size_t> extents;
    for (const CsvRow& row : rows) {
      if (row.cells.size() == width && row.extent() > 0) extents.push_back(row.extent());
    }
    std::sort(extents.begin(), extents.end());
    const std::size_t usual = extents[extents.size() / 2];
    return std::find_if(
               rows.begin(), rows.end(),
               [&](const CsvRow& row) { return row.extent() >= usual && row.extent() <= width; }) -
           rows.begin();
  }

 private:
  [[nodiscard]] bool rows_end_with(std::size_t cells) const {
    const auto is_other = [&](const CsvRow& row) {
      return row.extent() > 0 && row.cells.size() != cells;
    };
    return std::none_of(std::find_if(rows.begin(), rows.end(),
                                     [&](const CsvRow& row) { return row.cells.size() == cells; }),
                        rows.end(), is_other);
  }
};

struct CsvLayout {
  char separator = ',';
  std::vector<std::string> names{};
  /// Where the data starts, in bytes and as a row's number.
  std::size_t offset = 0;
  std::int64_t first_row = 1;
};

/// The separator that splits most rows alike. Commas come last, as they also stand in numbers and
/// prose.
inline CsvSample best_sample(std::string_view contents, const TableOptions& options) {
  constexpr std::size_t sampled_rows = 200;
  const std::string candidates = options.separator ? std::string{*options.separator} : "\t;|,";
  std::optional<CsvSample> best;
  const auto merit = [](const CsvSample& sample) { return sample.width > 1 ? sample.agreeing : 0; };
  for (const char separator : candidates) {
    CsvSample sample{contents, separator, sampled_rows};
    if (!best || merit(sample) > merit(*best) || merit(*best) == 0) best = std::move(sample);
  }
  if (!best || best->agreeing == 0)
    fail("expected a table, got ",
         trimmed(contents).empty() ? "an empty file" : "no whole row; a quote may not be closed");
  return std::move(*best);
}

inline CsvLayout find_layout(std::string_view contents, const TableOptions& options) {
  // What stands above a given header has no say.
  CsvLayout layout;
  for (; layout.first_row < options.header_row.value_or(0); ++layout.first_row) {
    const std::size_t bytes =
        CsvRow{contents.substr(layout.offset), options.separator.value_or(',')}.bytes;
    if (bytes == 0)
      fail("expected a header in row ", options.header_row.value_or(0),
           ", got the end of the file");
    layout.offset += bytes;
  }
  const CsvSample sample = best_sample(contents.substr(layout.offset), options);
  layout.separator = sample.separator;
  if (options.header_row == 0) {
    while (layout.names.size() < sample.width)
      layout.names.push_back(std::to_string(layout.names.size() + 1));
    return layout;
  }
  const std::size_t header = options.header_row ? 0 : sample.header();
  for (std::size_t row = 0; row <= header; ++row, ++layout.first_row)
    layout.offset += sample.rows[row].bytes;
  layout.names = sample.rows[header].cells;
  layout.names.resize(std::max(sample.width, sample.rows[header].extent()));
  return layout;
}

}  // namespace sconce::detail

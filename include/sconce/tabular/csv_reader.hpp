#pragma once

#include <arrow/buffer.h>
#include <arrow/csv/reader.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/utf8.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <sconce/io/json_text.hpp>
#include <sconce/tabular/csv_layout.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

/// Splits a text table into columns of text.
class CsvReader {
 public:
  /// `bytes` starts with `skipped` bytes of byte-order mark. The reader changes its end.
  static RawTable read(std::string& bytes, std::size_t skipped, const TableOptions& options) {
    check_utf8(bytes);
    for (std::int64_t line = 0; line < options.footer_rows.value_or(0) && bytes.size() > skipped;
         ++line) {
      const std::size_t end =
          bytes.find_last_of("\r\n", bytes.find_last_not_of(" \t\r\n,;|\"\x1a"));
      bytes.resize(end == std::string::npos ? skipped : end);
    }
    // The last row is then blank, unless an open quote swallows it.
    bytes += "\n\n\n";
    const std::string_view contents = std::string_view{bytes}.substr(skipped);
    CsvReader reader{find_layout(contents, options)};
    return reader.split(contents.substr(reader.layout_.offset));
  }

 private:
  explicit CsvReader(CsvLayout layout) : layout_{std::move(layout)} {}

  static void check_utf8(std::string_view bytes) {
    if (arrow::util::ValidateUTF8(bytes)) return;
    for (std::int64_t line = 1;; ++line) {
      const std::size_t end = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
      if (!arrow::util::ValidateUTF8(bytes.substr(0, end)))
        fail("line ", line,
             ": expected text in UTF-8, got another encoding; save it as \"CSV UTF-8\"");
      bytes.remove_prefix(end);
    }
  }

  RawTable split(std::string_view data) {
    RawTable raw{
        .names = layout_.names, .separator = layout_.separator, .first_row = layout_.first_row};
    auto table = parse(data, true, [](const arrow::csv::InvalidRow& /*row*/) { return false; });
    // Only one thread knows the number of an odd row.
    std::string fault;
    if (!table.ok()) {
      table = parse(data, false, [&](const arrow::csv::InvalidRow& row) {
        const std::int64_t number = raw.first_row + row.number - 1;
        if (is_blank_row(row.text, raw.separator)) return raw.skipped_rows.push_back(number), true;
        fault = text("row ", number, ": expected ", row.expected_columns, " cells, got ",
                     row.actual_columns, " in ",
                     lenient_json(std::string{trimmed(row.text).substr(0, 100)}),
                     "; put quotes around a cell that holds the separator, or set header_row or "
                     "footer_rows");
        return false;
      });
    }
    if (!fault.empty()) fail(fault);
    raw.columns = value_of(std::move(table))->columns();
    const Cells last{raw.columns.back()};
    if (last.size() > 0 && !last[last.size() - 1].empty())
      fail("row ", raw.first_row + last.size() - 1 + std::ssize(raw.skipped_rows),
           ": expected a closing quote, got the end of the file");
    return raw;
  }

  [[nodiscard]] arrow::Result<std::shared_ptr<arrow::Table>> parse(std::string_view data,
                                                                   bool threaded,
                                                                   const auto& may_skip) const {
    auto reading = arrow::csv::ReadOptions::Defaults();
    reading.use_threads = threaded;
    // A row must fit into a block.
    if (!threaded) reading.block_size = 16 << 20;
    auto conversion = arrow::csv::ConvertOptions::Defaults();
    conversion.check_utf8 = false;
    for (std::size_t column = 0; column < layout_.names.size(); ++column)
      conversion.column_types[reading.column_names.emplace_back(std::to_string(column))] =
          arrow::utf8();
    auto parsing = parse_options(layout_.separator);
    parsing.invalid_row_handler = [may_skip](const arrow::csv::InvalidRow& row) {
      return may_skip(row) ? arrow::csv::InvalidRowResult::Skip
                           : arrow::csv::InvalidRowResult::Error;
    };
    const auto input =
        std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(data));
    return value_of(arrow::csv::TableReader::Make(arrow::io::default_io_context(), input, reading,
                                                  parsing, conversion))
        ->Read();
  }

  CsvLayout layout_;
};

}  // namespace sconce::detail

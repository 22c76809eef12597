#pragma once

#include <arrow/io/compressed.h>
#include <arrow/io/file.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/reader.h>
#include <parquet/exception.h>

#include <cstdint>
#include <filesystem>
#include <sconce/io/input_file.hpp>
#include <sconce/tabular/csv_reader.hpp>
#include <string>

namespace sconce::detail {

/// A text table is held in memory whole.
inline constexpr std::uintmax_t most_table_bytes = 64'000'000'000;

inline RawTable read_parquet(const std::filesystem::path& path) try {
  parquet::arrow::FileReaderBuilder builder;
  require_ok(builder.OpenFile(path.string()));
  parquet::ArrowReaderProperties properties{/*use_threads=*/true};
  const auto file = builder.raw_reader()->metadata();
  for (int column = 0; column < file->num_columns() && file->num_row_groups() > 0; ++column) {
    // Text that takes under four bytes a row repeats, and need not be written out.
    const auto first = file->RowGroup(0)->ColumnChunk(column);
    properties.set_read_dictionary(column,
                                   file->schema()->Column(column)->logical_type()->is_string() &&
                                       first->total_uncompressed_size() < 4 * first->num_values());
  }
  const auto reader = value_of(builder.properties(properties)->Build());
  const std::shared_ptr<arrow::Table> table = value_of(reader->ReadTable());
  RawTable raw{.names = table->ColumnNames(), .columns = table->columns()};
  for (std::string& name : raw.names) {
    // The row labels that pandas adds have no name in its CSV either.
    name = name.starts_with("__index_level_") ? "" : trimmed_cell(name);
  }
  return raw;
} catch (const parquet::ParquetException& error) {
  fail(error.what());
}

inline std::string read_gzip(const std::filesystem::path& path) {
  const auto codec = value_of(arrow::util::Codec::Create(arrow::Compression::GZIP));
  const auto stream = value_of(arrow::io::CompressedInputStream::Make(
      codec.get(), value_of(arrow::io::ReadableFile::Open(path.string()))));
  std::string bytes;
  while (bytes.size() <= most_table_bytes) {
    const auto block = value_of(stream->Read(1 << 20));
    if (block->size() == 0) return bytes;
    bytes += std::string_view{*block};
  }
  fail("expected at most ", most_table_bytes, " bytes, got more");
}

/// Parquet or text, gzipped or not, as the contents say.
inline RawTable read_table_file(const std::filesystem::path& path, const TableOptions& options) {
  const std::string start = read_file(path, 4, 4);
  if (start == "PAR1") return in_file(path, [&] { return read_parquet(path); });
  if (start == "PK\3\4" || start == "\xD0\xCF\x11\xE0")
    fail(path.string(),
         ": expected CSV, TSV or Parquet, got a workbook or a zip archive; save it as \"CSV "
         "UTF-8\"");
  std::string bytes = start.starts_with("\x1F\x8B") ? in_file(path, [&] { return read_gzip(path); })
                                                    : read_file(path, most_table_bytes);
  const std::size_t mark = bytes.size() - utf8_text(path, bytes).size();
  return in_file(path, [&] { return CsvReader::read(bytes, mark, options); });
}

}  // namespace sconce::detail

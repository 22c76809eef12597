#pragma once

#include <arrow/array.h>
#include <arrow/chunked_array.h>
#include <arrow/compute/cast.h>
#include <arrow/result.h>

#include <algorithm>
#include <cstdint>
#include <memory>
#include <sconce/core/errors.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

inline void require_ok(const arrow::Status& status) {
  if (!status.ok()) fail(status.message());
}

template <class T>
T value_of(arrow::Result<T> result) {
  require_ok(result.status());
  return std::move(result).ValueUnsafe();
}

using ArrowColumn = std::shared_ptr<arrow::ChunkedArray>;

inline ArrowColumn cast_column(const ArrowColumn& column,
                               const std::shared_ptr<arrow::DataType>& type) {
  if (column->type()->Equals(type)) return column;
  return value_of(arrow::compute::Cast(column, type, arrow::compute::CastOptions::Unsafe()))
      .chunked_array();
}

/// Text as it is, or as Parquet keeps text that repeats: numbers of the entries of a dictionary.
inline bool is_text(const ArrowColumn& column) {
  static const auto coded = arrow::dictionary(arrow::int32(), arrow::utf8());
  return column->type()->id() == arrow::Type::STRING || column->type()->Equals(coded);
}

/// A column as text. A null is an empty cell.
class Cells {
 public:
  Cells() = default;
  explicit Cells(const ArrowColumn& column)
      : column_{is_text(column) ? column : cast_column(column, arrow::utf8())} {
    for (const auto& chunk : column_->chunks()) {
      starts_.push_back(starts_.back() + chunk->length());
      const bool is_coded = chunk->type_id() == arrow::Type::DICTIONARY;
      const auto& words =
          is_coded ? static_cast<const arrow::DictionaryArray&>(*chunk).dictionary() : chunk;
      chunks_.push_back({chunk.get(), static_cast<const arrow::StringArray*>(words.get()),
                         is_coded ? chunk->data()->GetValues<std::int32_t>(1) : nullptr});
    }
  }

  [[nodiscard]] std::int64_t size() const { return starts_.back(); }

  std::string_view operator[](std::int64_t row) const {
    const auto chunk = std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
    return chunks_[chunk][row - starts_[chunk]];
  }

  /// Calls `use(row, cell)` in order, while it returns true.
  void visit(const auto& use) const {
    std::int64_t row = 0;
    for (const Chunk& chunk : chunks_) {
      for (std::int64_t i = 0; i < chunk.rows->length(); ++i) {
        if (!use(row++, chunk[i])) return;
      }
    }
  }

 private:
  struct Chunk {
    const arrow::Array* rows;
    const arrow::StringArray* words;
    const std::int32_t* codes;

    std::string_view operator[](std::int64_t i) const {
      if (rows->IsNull(i)) return {};
      const std::int64_t word = codes != nullptr ? codes[i] : i;
      return word >= 0 && word < words->length() ? words->GetView(word) : std::string_view{};
    }
  };

  ArrowColumn column_;
  std::vector<Chunk> chunks_;
  std::vector<std::int64_t> starts_{0};
};

/// A file's columns, before their values are understood.
struct RawTable {
  std::vector<std::string> names{};
  std::vector<ArrowColumn> columns{};
  char separator = ',';
  /// The number that a spreadsheet shows for the first row of data, and those of any left out.
  std::int64_t first_row = 1;
  std::vector<std::int64_t> skipped_rows{};
};

}  // namespace sconce::detail

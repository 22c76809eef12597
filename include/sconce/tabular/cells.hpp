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

/// A column as text. A null is an empty cell.
class Cells {
 public:
  Cells() = default;
  explicit Cells(const ArrowColumn& column) : column_{cast_column(column, arrow::utf8())} {
    for (const auto& chunk : column_->chunks()) starts_.push_back(starts_.back() + chunk->length());
  }

  [[nodiscard]] std::int64_t size() const { return starts_.back(); }

  std::string_view operator[](std::int64_t row) const {
    const auto chunk = std::upper_bound(starts_.begin(), starts_.end(), row) - starts_.begin() - 1;
    return cell(*column_->chunk(static_cast<int>(chunk)), row - starts_[chunk]);
  }

  /// Calls `use(row, cell)` in order, while it returns true.
  void visit(const auto& use) const {
    std::int64_t row = 0;
    for (const auto& chunk : column_->chunks()) {
      for (std::int64_t i = 0; i < chunk->length(); ++i) {
        if (!use(row++, cell(*chunk, i))) return;
      }
    }
  }

 private:
  static std::string_view cell(const arrow::Array& chunk, std::int64_t i) {
    return chunk.IsNull(i) ? std::string_view{}
                           : static_cast<const arrow::StringArray&>(chunk).GetView(i);
  }

  ArrowColumn column_;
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

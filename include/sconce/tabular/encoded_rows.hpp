#pragma once

#include <ATen/ops/empty.h>

#include <algorithm>
#include <cstdint>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/tabular/feature.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce::detail {

/// A table's inputs: those of its numbers and dates, and then those of its categories. A category
/// stays one number until its row is gathered, so memory does not grow with their count.
class EncodedRows {
 public:
  EncodedRows(const std::vector<Feature>& features, const Table& table) {
    std::vector<const Feature*> valued;
    std::vector<const Feature*> categorical;
    for (const Feature& feature : features)
      (feature.kind == ColumnKind::text ? categorical : valued).push_back(&feature);
    encode_values(valued, table);
    codes_.resize(categorical.size());
    for (const Feature* feature : categorical)
      starts_.push_back(std::exchange(width_, width_ + feature->width()));
    for_each_column(
        categorical.size(), table.records() * std::ssize(categorical), [&](std::size_t i) {
          codes_[i] = table.distinct(categorical[i]->name).places_in(categorical[i]->categories);
        });
  }

  [[nodiscard]] std::int64_t size() const { return dense_.size(0); }

  /// float32 (rows, inputs).
  [[nodiscard]] at::Tensor gather(std::span<const std::int64_t> rows) const {
    at::Tensor batch = pool_.empty({std::ssize(rows), width_});
    auto* out = batch.mutable_data_ptr<float>();
    const auto* dense = dense_.const_data_ptr<float>();
    const std::int64_t dense_width = dense_.size(1);
    for (const std::int64_t row : rows) {
      std::fill(std::copy_n(dense + row * dense_width, dense_width, out), out + width_, 0.0F);
      for (std::size_t i = 0; i < codes_.size(); ++i) {
        if (codes_[i][row] >= 0) out[starts_[i] + codes_[i][row]] = 1;
      }
      out += width_;
    }
    return batch;
  }

 private:
  void encode_values(const std::vector<const Feature*>& features, const Table& table) {
    std::vector<const TableColumn*> columns;
    for (const Feature* feature : features) {
      columns.push_back(&table.contents().column(feature->name, feature->kind));
      width_ += feature->width();
    }
    dense_ = at::empty({table.records(), width_}, at::kFloat);
    auto* first = dense_.mutable_data_ptr<float>();
    constexpr std::int64_t least_rows = 4096;
    at::parallel_for(0, table.records(), least_rows, [&](std::int64_t begin, std::int64_t end) {
      float* out = first + begin * width_;
      for (const std::int64_t row : std::span{table.rows()}.subspan(begin, end - begin)) {
        for (std::size_t i = 0; i < features.size(); ++i) {
          features[i]->encode(columns[i]->value(row), out);
          out += features[i]->width();
        }
      }
    });
  }

  at::Tensor dense_;
  std::vector<std::vector<std::int32_t>> codes_;
  std::vector<std::int64_t> starts_;
  std::int64_t width_ = 0;
  BufferPool pool_;
};

}  // namespace sconce::detail

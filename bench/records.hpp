#pragma once

#include <torch/torch.h>

#include "work.hpp"

namespace bench {

/// Rows in memory, as a dataset of LibTorch's.
struct Records : torch::data::datasets::Dataset<Records> {
  Examples all;
  explicit Records(Examples examples) : all{std::move(examples)} {}
  torch::data::Example<> get(std::size_t index) override {
    const auto row = static_cast<std::int64_t>(index);
    return {all.features[row], all.labels[row]};
  }
  [[nodiscard]] std::optional<std::size_t> size() const override { return all.labels.size(0); }
};

}  // namespace bench

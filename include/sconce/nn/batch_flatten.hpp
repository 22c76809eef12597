#pragma once

#include <sconce/nn/layer.hpp>
#include <sconce/plan/layout.hpp>

namespace sconce {

/// Keeps the batch axis and joins all the others: (B, ...) to (B, features).
class BatchFlatten : public detail::Layer<BatchFlatten> {
 public:
  BatchFlatten() : Layer{"BatchFlatten"} {}

 private:
  friend Layer;

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    if (input.dim() == 0) expected(input, "a batch axis");
    if (input.dim() == 2) return input;
    if (input.dim() == 1) return input.unsqueeze(1);
    const bool transposes = pass.runtime.fused && input.dim() == 4 &&
                            input.layout() == c10::kStrided && plan::has_channels_last(input);
    return (transposes ? plan::contiguous(input, pass.runtime.pool) : input).flatten(1);
  }
};

}  // namespace sconce

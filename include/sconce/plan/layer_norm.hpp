#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/layer_norm.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <sconce/plan/fused_node.hpp>
#include <sconce/plan/runtime.hpp>

namespace sconce::plan {

/// A norm over the last axes of `x + addend`, which have `sizes`. Only `x` must be defined.
struct LayerNorm {
  at::Tensor x, addend, weight, bias;
  c10::IntArrayRef sizes;
  double epsilon = 0;
};

inline at::Tensor reference(const LayerNorm& norm) {
  return at::layer_norm(norm.addend.defined() ? norm.x.add(norm.addend) : norm.x, norm.sizes,
                        norm.weight, norm.bias, norm.epsilon);
}

inline at::Tensor normalize(const LayerNorm& norm, const Runtime& runtime) {
  // Past this, plain sums of floats would round more than LibTorch's.
  constexpr std::int64_t widest = 16384;
  const std::int64_t width = c10::multiply_integers(norm.sizes);
  const std::array operands{norm.x, norm.addend, norm.weight, norm.bias};
  const auto suits = [](const at::Tensor& operand) {
    return !operand.defined() || (suits_kernels(operand) && operand.is_contiguous());
  };
  if (!runtime.fused || width > widest || needs_gradient(operands) ||
      !std::all_of(operands.begin(), operands.end(), suits) ||
      (norm.addend.defined() && norm.addend.sizes() != norm.x.sizes())) {
    return reference(norm);
  }
  at::Tensor out = runtime.pool.empty(norm.x.sizes());
  const kernels::RowNorm job{read(norm.x),
                             read(norm.addend),
                             read(norm.weight),
                             read(norm.bias),
                             write(out),
                             width,
                             static_cast<float>(norm.epsilon)};
  kernels::run_rows(out.numel() / width, width,
                    [&](auto isa, kernels::Range rows) { normalize_rows(isa, job, rows); });
  return out;
}

}  // namespace sconce::plan

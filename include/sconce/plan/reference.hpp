#pragma once

// The operations in plain ATen, which is what fused steps must agree with.

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/silu.h>

#include <array>
#include <cstddef>
#include <sconce/plan/operations.hpp>

namespace sconce::plan {

inline at::Tensor reference(Activation activation, const at::Tensor& x) {
  switch (activation) {
    case Activation::relu: return x.relu();
    case Activation::relu6: return at::relu6(x);
    case Activation::silu: return at::silu(x);
    default: return x;
  }
}

inline at::Tensor reference(const Convolution& conv, const at::Tensor& x) {
  const auto& [down, across] = conv.window;
  // oneDNN's AVX2 gradient of a strided 1x1 convolution can hang on a few innermost channels.
  const bool could_hang = x.is_cpu() && conv.weight.size(1) < 8 &&
                          down.kernel * across.kernel == 1 && down.stride * across.stride > 1;
  return at::conv2d(could_hang ? x.contiguous() : x, conv.weight, conv.bias,
                    {down.stride, across.stride}, {down.padding, across.padding},
                    {down.dilation, across.dilation}, conv.groups);
}

inline at::Tensor reference(const Norm& norm, const at::Tensor& x) {
  at::Tensor output =
      at::batch_norm(x, norm.weight, norm.bias, norm.mean, norm.variance, norm.learning(),
                     norm.momentum, norm.epsilon, at::globalContext().userEnabledCuDNN());
  if (norm.learning()) norm.batches.add_(1);
  return output;
}

inline at::Tensor reference(const MaxPool& pool, const at::Tensor& x) {
  const auto& [down, across] = pool.window;
  return at::max_pool2d(x, {down.kernel, across.kernel}, {down.stride, across.stride},
                        {down.padding, across.padding}, {down.dilation, across.dilation},
                        pool.ceil_mode);
}

inline Operation operation_of(Activation activation) {
  constexpr std::array names{"Identity", "Relu", "Relu6", "Silu"};
  const char* name = names.at(static_cast<std::size_t>(activation));
  const auto plain = [activation, name](const detail::Tensors& inputs) {
    return detail::Tensors{reference(activation, detail::only(inputs, name))};
  };
  return {activation, plain, nullptr, name};
}

}  // namespace sconce::plan

#pragma once

#include <ATen/ops/adaptive_avg_pool1d.h>
#include <ATen/ops/adaptive_avg_pool2d.h>
#include <ATen/ops/adaptive_avg_pool3d.h>
#include <ATen/ops/adaptive_max_pool1d.h>
#include <ATen/ops/adaptive_max_pool2d.h>
#include <ATen/ops/adaptive_max_pool3d.h>
#include <ATen/ops/linalg_vector_norm.h>

#include <array>
#include <cstddef>
#include <numeric>
#include <sconce/nn/pooling.hpp>

namespace sconce {
namespace detail {

template <Pooling Kind, std::size_t Rank>
class AdaptivePool : public Layer<AdaptivePool<Kind, Rank>> {
 public:
  explicit AdaptivePool(Extent<Rank> size)
      : Base{Kind == Pooling::max ? "AdaptiveMaxPool" : "AdaptiveAvgPool"}, size_{size} {
    size.check(this->check(), "size", 1);
  }
  template <std::integral... Sizes>
    requires(sizeof...(Sizes) == Rank && Rank > 1)
  AdaptivePool(Sizes... sizes) : AdaptivePool{Extent<Rank>{sizes...}} {}

 private:
  using Base = Layer<AdaptivePool>;
  friend Base;

  [[nodiscard]] at::Tensor compute(const at::Tensor& x, const Pass& /*pass*/) const {
    if (x.dim() != Rank + 2) this->expected(x, spatial_layout<Rank>);
    if constexpr (Kind == Pooling::max) {
      constexpr std::array pools{&at::adaptive_max_pool1d, &at::adaptive_max_pool2d,
                                 &at::adaptive_max_pool3d};
      return std::get<0>(pools[Rank - 1](x, size_.sizes()));
    } else {
      constexpr std::array pools{&at::adaptive_avg_pool1d, &at::adaptive_avg_pool2d,
                                 &at::adaptive_avg_pool3d};
      return pools[Rank - 1](x, size_.sizes());
    }
  }

  Extent<Rank> size_;
};

template <Pooling Kind>
class GlobalPool : public Layer<GlobalPool<Kind>> {
 public:
  GlobalPool()
      : Base{std::array{"GlobalMaxPool", "GlobalAvgPool",
                        "GlobalLpPool"}[static_cast<std::size_t>(Kind)]} {}
  explicit GlobalPool(double power)
    requires(Kind == Pooling::lp)
      : GlobalPool{} {
    this->check().positive("power", power);
    power_ = power;
  }

 private:
  using Base = Layer<GlobalPool>;
  friend Base;

  [[nodiscard]] at::Tensor compute(const at::Tensor& x, const Pass& /*pass*/) const {
    if (x.dim() < 3) this->expected(x, "(batch, channels, ...) with a spatial axis");
    if (Kind == Pooling::lp) return at::linalg_vector_norm(x.flatten(2), power_, {2});
    // Not amax, which would share the gradient between ties; PyTorch's pooling picks one.
    if (Kind == Pooling::max && x.dim() == 4)
      return std::get<0>(at::adaptive_max_pool2d(x, {1, 1})).flatten(1);
    if (Kind == Pooling::max) return std::get<0>(x.flatten(2).max(2));
    // Through a flattened view, the gradient would be copied once more.
    c10::SmallVector<std::int64_t, 3> spatial(x.dim() - 2);
    std::iota(spatial.begin(), spatial.end(), 2);
    return x.mean(c10::IntArrayRef{spatial});
  }

  double power_ = 2;
};

}  // namespace detail

/// Pools (B, channels, ...) to the given spatial size, whatever the input's.
using AdaptiveMaxPool1d = detail::AdaptivePool<detail::Pooling::max, 1>;
using AdaptiveMaxPool2d = detail::AdaptivePool<detail::Pooling::max, 2>;
using AdaptiveMaxPool3d = detail::AdaptivePool<detail::Pooling::max, 3>;
using AdaptiveAvgPool1d = detail::AdaptivePool<detail::Pooling::average, 1>;
using AdaptiveAvgPool2d = detail::AdaptivePool<detail::Pooling::average, 2>;
using AdaptiveAvgPool3d = detail::AdaptivePool<detail::Pooling::average, 3>;

/// One value for each channel, over any number of spatial axes: (B, channels, ...) to (B,
/// channels).
using GlobalMaxPool = detail::GlobalPool<detail::Pooling::max>;
using GlobalAvgPool = detail::GlobalPool<detail::Pooling::average>;
using GlobalLpPool = detail::GlobalPool<detail::Pooling::lp>;

}  // namespace sconce

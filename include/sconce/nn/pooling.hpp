#pragma once

#include <ATen/ops/avg_pool2d.h>
#include <ATen/ops/avg_pool3d.h>
#include <ATen/ops/max_pool1d.h>
#include <ATen/ops/max_pool2d.h>
#include <ATen/ops/max_pool3d.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/extent.hpp>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/channel_step.hpp>
#include <type_traits>

namespace sconce {

template <std::size_t Rank>
struct PoolOptions {
  Extent<Rank> kernel = 0;
  /// 0 means the kernel's size.
  Extent<Rank> stride = 0;
  Extent<Rank> padding = 0;
  /// Keeps a last window that overhangs the input.
  bool ceil_mode = false;
  /// Whether an average counts the padding.
  bool count_padding = true;
  /// The p of Lp pooling.
  double power = 2;
};

namespace detail {

enum class Pooling : std::uint8_t { max, average, lp };

template <Pooling Kind, std::size_t Rank>
class Pool : public Layer<Pool<Kind, Rank>> {
 public:
  using LoweredType = std::conditional_t<Kind == Pooling::max && Rank == 2, Pool, void>;

  explicit Pool(std::int64_t kernel) : Pool{PoolOptions<Rank>{.kernel = kernel}} {}
  explicit Pool(const PoolOptions<Rank>& options) : Base{name}, options_{options} {
    if (options.stride.sizes() == Extent<Rank>{0}.sizes()) options_.stride = options.kernel;
    const auto check = this->check();
    check.positive("power", options.power);
    options_.kernel.check(check, "kernel", 1);
    options_.stride.check(check, "stride", 1);
    options_.padding.check(check, "padding", 0);
    for (std::size_t axis = 0; axis < Rank; ++axis) {
      check.require(options.padding[axis] <= options.kernel[axis] / 2, "padding",
                    "at most half the kernel", Shape{options.padding.sizes()});
    }
  }

  template <Device D>
  void lower(const Pass& pass, plan::Operations& operations) const {
    const auto& o = options_;
    const plan::MaxPool meaning{
        plan::window_of(o.kernel.sizes(), o.stride.sizes(), o.padding.sizes(), 1), o.ceil_mode};
    operations.push_back(this->described(meaning, &plan::ChannelStep::take, pass));
  }

 private:
  using Base = Layer<Pool>;
  friend Base;
  static constexpr std::string_view name =
      std::array{
          "MaxPool1d", "MaxPool2d", "MaxPool3d", "AvgPool1d", "AvgPool2d",
          "AvgPool3d", "LpPool1d",  "LpPool2d",  "LpPool3d"}[3 * static_cast<std::size_t>(Kind) +
                                                             Rank - 1];

  /// The sum of each window over `divisor`, or by default its mean.
  [[nodiscard]] at::Tensor average(const at::Tensor& x,
                                   std::optional<std::int64_t> divisor = {}) const {
    const auto& o = options_;
    if constexpr (Rank == 1) {
      // LibTorch's own does this too, but takes no divisor.
      return at::avg_pool2d(x.unsqueeze(2), {1, o.kernel[0]}, {1, o.stride[0]}, {0, o.padding[0]},
                            o.ceil_mode, o.count_padding, divisor)
          .squeeze(2);
    } else {
      constexpr auto pool = Rank == 2 ? &at::avg_pool2d : &at::avg_pool3d;
      return pool(x, o.kernel.sizes(), o.stride.sizes(), o.padding.sizes(), o.ceil_mode,
                  o.count_padding, divisor);
    }
  }

  [[nodiscard]] at::Tensor compute(const at::Tensor& x, const Pass& /*pass*/) const {
    if (x.dim() != Rank + 2) this->expected(x, spatial_layout<Rank>);
    const auto& o = options_;
    if constexpr (Kind == Pooling::max) {
      constexpr auto pool = std::array{&at::max_pool1d, &at::max_pool2d, &at::max_pool3d}[Rank - 1];
      return pool(x, o.kernel.sizes(), o.stride.sizes(), o.padding.sizes(), Extent<Rank>{1}.sizes(),
                  o.ceil_mode);
    } else if constexpr (Kind == Pooling::lp) {
      // The ReLU gives a window of zeros a gradient of 0, where the root's would be infinite.
      return average((o.power == 2 ? x : x.abs()).pow(o.power), 1).relu().pow(1 / o.power);
    } else {
      return average(x);
    }
  }

  PoolOptions<Rank> options_;
};

}  // namespace detail

/// The largest value in each window of (B, channels, ...).
using MaxPool1d = detail::Pool<detail::Pooling::max, 1>;
using MaxPool2d = detail::Pool<detail::Pooling::max, 2>;
using MaxPool3d = detail::Pool<detail::Pooling::max, 3>;

/// The mean of each window of (B, channels, ...).
using AvgPool1d = detail::Pool<detail::Pooling::average, 1>;
using AvgPool2d = detail::Pool<detail::Pooling::average, 2>;
using AvgPool3d = detail::Pool<detail::Pooling::average, 3>;

/// (sum |x|^power)^(1 / power) over each window of (B, channels, ...).
using LpPool1d = detail::Pool<detail::Pooling::lp, 1>;
using LpPool2d = detail::Pool<detail::Pooling::lp, 2>;
using LpPool3d = detail::Pool<detail::Pooling::lp, 3>;

}  // namespace sconce

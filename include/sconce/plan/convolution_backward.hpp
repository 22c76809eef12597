#pragma once

#include <ATen/ops/convolution_backward.h>

#include <cstdint>
#include <sconce/plan/packed_filters.hpp>
#include <sconce/plan/reference.hpp>
#include <string>
#include <tuple>
#include <utility>

namespace sconce::plan {

/// The gradients of a convolution whose inputs are the images, the weight and the bias.
class ConvolutionBackward final : public FusedNode {
 public:
  ConvolutionBackward(const Convolution& conv, detail::BufferPool pool)
      : window_{conv.window}, groups_{conv.groups}, pool_{std::move(pool)} {}
  [[nodiscard]] std::string name() const override { return "sconce::ConvolutionBackward"; }

 private:
  enum Saved : std::uint8_t { input, weight, bias };

  at::Tensor reference(const TensorList& saved) override {
    return plan::reference(Convolution{saved[weight], saved[bias], window_, groups_}, saved[input]);
  }

  TensorList backward(const at::Tensor& gradient, const TensorList& saved) override {
    const at::Tensor slope = gradient.contiguous(c10::MemoryFormat::ChannelsLast);
    const auto& [down, across] = window_;
    const bool own_input = is_reversible(down) && is_reversible(across);
    const bool own_weight = groups_ == 1;
    TensorList result(num_outputs());
    if ((wanted(input) && !own_input) || (wanted(weight) && !own_weight)) {
      std::tie(result[input], result[weight], std::ignore) = at::convolution_backward(
          slope, saved[input], saved[weight], std::nullopt, {down.stride, across.stride},
          {down.padding, across.padding}, {down.dilation, across.dilation}, false, {0, 0}, groups_,
          {wanted(input) && !own_input, wanted(weight) && !own_weight, false});
    }
    if (wanted(bias)) result[bias] = bias_gradient(slope);
    if (wanted(weight) && own_weight)
      result[weight] = weight_gradient(slope, saved[input], saved[weight]);
    if (wanted(input) && own_input)
      result[input] = input_gradient(slope, saved[input], saved[weight]);
    return result;
  }

  static kernels::WindowAxis reversed(kernels::WindowAxis axis) {
    axis.padding = axis.dilation * (axis.kernel - 1) - axis.padding;
    return axis;
  }

  /// Whether the input's gradient is itself a convolution.
  static bool is_reversible(const kernels::WindowAxis& axis) {
    return axis.stride == 1 && reversed(axis).padding >= 0;
  }

  [[nodiscard]] at::Tensor input_gradient(const at::Tensor& slope, const at::Tensor& x,
                                          const at::Tensor& filters) const {
    kernels::Planes turned = planes_of(filters);
    turned.data +=
        (turned.height - 1) * turned.row_stride + (turned.width - 1) * turned.pixel_stride;
    turned.row_stride = -turned.row_stride;
    turned.pixel_stride = -turned.pixel_stride;
    if (groups_ == 1) {
      std::swap(turned.count, turned.channels);
      std::swap(turned.image_stride, turned.channel_stride);
    }
    at::Tensor out = empty_images(pool_, x.sizes());
    convolve(sweep_of(planes_of(slope), {reversed(window_.down), reversed(window_.across)}),
             {.weight = turned, .depthwise = groups_ > 1}, {}, out, pool_);
    return out;
  }

  [[nodiscard]] at::Tensor weight_gradient(const at::Tensor& slope, const at::Tensor& x,
                                           const at::Tensor& filters) const {
    const kernels::FilterGradient gradient{sweep_of(planes_of(x), window_), read(slope),
                                           slope.size(1)};
    const at::Tensor sums = pool_.empty({kernels::gradient_slices(gradient), filters.numel()});
    at::Tensor out = pool_.empty(filters.sizes());
    kernels::filter_gradient(gradient, write(sums), write(out));
    return out;
  }

  [[nodiscard]] at::Tensor bias_gradient(const at::Tensor& slope) const {
    // Any centre will do, as only the plain sums are used.
    const std::vector<double> totals = channel_totals(slope, slope, read(slope), pool_);
    at::Tensor out = pool_.empty({slope.size(1)});
    float* sums = write(out);
    for (std::int64_t c = 0; c < slope.size(1); ++c) sums[c] = static_cast<float>(totals[2 * c]);
    return out;
  }

  kernels::Window window_;
  std::int64_t groups_;
  detail::BufferPool pool_;
};

}  // namespace sconce::plan

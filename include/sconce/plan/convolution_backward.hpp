#pragma once

#include <ATen/ops/convolution_backward.h>

#include <algorithm>
#include <cstdint>
#include <sconce/plan/layout.hpp>
#include <sconce/plan/packed_filters.hpp>
#include <sconce/plan/reference.hpp>
#include <string>
#include <utility>

namespace sconce::plan {

/// The gradients of a convolution whose inputs are the images, the weight and the bias. It keeps
/// the images as the kernel read them.
class ConvolutionBackward final : public FusedNode {
 public:
  ConvolutionBackward(const Convolution& conv, detail::BufferPool pool)
      : window_{conv.window}, groups_{conv.groups}, pool_{std::move(pool)} {}
  [[nodiscard]] std::string name() const override { return "sconce::ConvolutionBackward"; }

 private:
  enum Saved : std::uint8_t { input, weight, bias, as_read };

  at::Tensor reference(const TensorList& saved) override {
    return plan::reference(Convolution{saved[weight], saved[bias], window_, groups_}, saved[input]);
  }

  TensorList backward(const at::Tensor& gradient, const TensorList& saved) override {
    const at::Tensor slope = with_channels_last(gradient, pool_);
    TensorList result(num_outputs());
    if (wanted(bias)) result[bias] = bias_gradient(slope);
    if (wanted(weight)) result[weight] = weight_gradient(slope, saved[as_read], saved[weight]);
    if (wanted(input)) {
      result[input] = input_gradient(slope, saved[as_read], saved[weight]);
      if (!has_channels_last(saved[input]) && saved[input].is_contiguous())
        result[input] = contiguous(result[input], pool_);
    }
    return result;
  }

  [[nodiscard]] kernels::Sweep sweep_over(const at::Tensor& x) const {
    kernels::Sweep sweep = sweep_of(planes_of(x), window_);
    sweep.groups = groups_;
    return sweep;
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
    at::Tensor out = empty_images(pool_, x.sizes());
    const kernels::Sweep sweep = sweep_over(x);
    // Few channels would leave a convolution's vectors part empty, where whole windows fill them.
    const bool fills_vectors =
        x.size(1) >= kernels::least_vector_channels || filters.size(2) * filters.size(3) == 1;
    if (kernels::is_depthwise(sweep, slope.size(1))) {
      const PackedFilters packed{Filters::of(filters, groups_), kernels::Method::depthwise, pool_};
      const kernels::Spreading job{sweep, read(slope), read(packed.weights), write(out)};
      kernels::run_sweep(sweep, x.size(0) * x.size(2),
                         [&](auto isa, kernels::Range rows, kernels::Tap* taps) {
                           spread_depthwise(isa, job, rows, taps);
                         });
    } else if (is_reversible(window_.down) && is_reversible(window_.across) &&
               (fills_vectors || groups_ > 1)) {
      Filters backwards = Filters::of(filters, groups_);
      backwards.weight = turned(backwards.weight);
      convolve(sweep_of(planes_of(slope), {reversed(window_.down), reversed(window_.across)}),
               backwards, {}, out, pool_);
    } else if (groups_ > 1) {
      const auto& [down, across] = window_;
      return std::get<0>(
          at::convolution_backward(slope, x, filters, std::nullopt, {down.stride, across.stride},
                                   {down.padding, across.padding}, {down.dilation, across.dilation},
                                   false, {0, 0}, groups_, {true, false, false}));
    } else {
      spread_windows(sweep, slope, filters.contiguous(c10::MemoryFormat::ChannelsLast), write(out));
    }
    return out;
  }

  /// Upside down, back to front, and with channels for filters.
  static kernels::Planes turned(kernels::Planes filters) {
    filters.data +=
        (filters.height - 1) * filters.row_stride + (filters.width - 1) * filters.pixel_stride;
    filters.row_stride = -filters.row_stride;
    filters.pixel_stride = -filters.pixel_stride;
    std::swap(filters.count, filters.channels);
    std::swap(filters.image_stride, filters.channel_stride);
    return filters;
  }

  /// Finds the gradient of each window's values by a convolution, and adds up those that overlap.
  /// If it can, that convolution adds the windows' rows up already. `filters` has channels
  /// innermost.
  void spread_windows(kernels::Sweep sweep, const at::Tensor& slope, const at::Tensor& filters,
                      float* out) const {
    kernels::Planes values{.data = read(filters),
                           .count = filters.numel() / filters.size(0),
                           .channels = filters.size(0),
                           .height = 1,
                           .width = 1,
                           .image_stride = 1};
    values.channel_stride = values.count;
    kernels::Window window;
    if (is_reversible(window_.down)) {
      window.down = reversed(std::exchange(sweep.window.down, {}));
      sweep.height = sweep.in.height;
      values.height = window.down.kernel;
      values.count /= values.height;
      values.data += (values.height - 1) * values.count;
      values.row_stride = -values.count;
    }
    const PackedFilters packed{{.weight = values}, kernels::Method::direct, pool_};

    // As many images at a time as stay in the cache.
    constexpr std::int64_t cached_floats = 1 << 18;
    const std::int64_t each = sweep.height * sweep.width * values.count;
    const std::int64_t batch = kernels::even_batch(
        {0, slope.size(0)}, kernels::divide_up(std::max(cached_floats, filters.numel()), each));
    const at::Tensor windows = pool_.empty({batch, each});
    kernels::Planes slopes = planes_of(slope);
    for (std::int64_t first = 0; first < slope.size(0); first += batch) {
      slopes.data = read(slope) + first * slopes.image_stride;
      slopes.count = sweep.in.count = std::min(batch, slope.size(0) - first);
      kernels::convolve_directly({sweep_of(slopes, window),
                                  read(packed.weights),
                                  values.count,
                                  {write(windows), values.count}});
      const kernels::Spreading job{
          sweep, read(windows), nullptr,
          out + first * sweep.in.height * sweep.in.width * sweep.in.channels};
      kernels::run_sweep(sweep, sweep.in.count * sweep.in.height,
                         [&](auto isa, kernels::Range rows, kernels::Tap* taps) {
                           fold_windows(isa, job, rows, taps);
                         });
    }
  }

  [[nodiscard]] at::Tensor weight_gradient(const at::Tensor& slope, const at::Tensor& x,
                                           const at::Tensor& filters) const {
    const kernels::FilterGradient gradient{sweep_over(x), read(slope), slope.size(1)};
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

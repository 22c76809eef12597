#pragma once

// A norm, an addition, an activation and max pooling as one step, with its gradient.

#include <ATen/ops/tensor.h>

#include <cstdint>
#include <optional>
#include <sconce/kernels/sweep.hpp>
#include <sconce/plan/channel_statistics.hpp>
#include <sconce/plan/images.hpp>
#include <sconce/plan/layout.hpp>
#include <sconce/plan/reference.hpp>
#include <sconce/plan/run.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce::plan {

/// Takes an `Add` whose kept value has `sizes` and may be read by a kernel, and returns that value.
inline std::optional<Value> take_addend(Progress& progress, c10::IntArrayRef sizes,
                                        bool may_record) {
  if (progress.next<Add>() == nullptr) return std::nullopt;
  const Value& kept = progress.kept.back();
  const bool suits =
      kept.bytes || (suits_kernels(kept.tensor) && (may_record || !needs_gradient(kept.tensor)));
  if (!suits || kept.tensor.sizes() != sizes) return std::nullopt;
  progress.take();
  return progress.kept.pop_back_val();
}

/// The addend's part of a `Finish`. It is put in a layout that the kernels can read.
inline kernels::Finish adding(at::Tensor& addend) {
  if (!addend.defined()) return {};
  if (pixel_stride_of(addend) == 0) addend = addend.contiguous(c10::MemoryFormat::ChannelsLast);
  return {.addend = read(addend), .addend_stride = pixel_stride_of(addend)};
}

inline void map_channels(const kernels::ChannelMap& map, std::int64_t values) {
  kernels::run_rows(values / map.channels, map.channels,
                    [&](auto isa, kernels::Range pixels) { map_channels(isa, map, pixels); });
}

class ChannelStep {
 public:
  /// Takes those of the four that come next, in that order. An addition and pooling exclude each
  /// other.
  static void take(Progress& progress) {
    if (progress.values.size() != 1) return;
    const at::Tensor x = progress.values[0];
    if (!suits_image_kernels(x) || !has_channels_last(x)) return;
    const Operation* first = progress.rest.data();

    ChannelStep step;
    at::Tensor weight;
    at::Tensor bias;
    if (const Norm* norm = progress.next<Norm>()) {
      if (!suits_kernels(*norm, x.size(1)) || (norm->learning() && x.numel() == x.size(1))) return;
      step.normalize(*norm, x, progress.runtime.pool);
      weight = norm->weight;
      bias = norm->bias;
      progress.take();
    }
    at::Tensor addend = take_addend(progress, x.sizes(), true).value_or(Value{}).decode();
    kernels::Finish finish = adding(addend);
    const std::array inputs{x, weight, bias, addend};
    const bool recording = needs_gradient(inputs);
    // SiLU's gradient cannot be told from its output.
    if (const auto* next = progress.next<Activation>();
        next != nullptr && (!recording || *next != Activation::silu)) {
      step.activation_ = *next;
      progress.take();
    }
    if (!addend.defined() && step.activation_ != Activation::silu) step.take_pool(progress, x);
    if (progress.rest.data() == first) return;

    at::Tensor winners;
    at::Tensor output =
        step.forward(x, finish, recording ? &winners : nullptr, progress.runtime.pool);
    if (recording) {
      const at::Tensor gate =
          step.activation_ == Activation::none || step.pools_ ? at::Tensor{} : output;
      FusedNode::record<Backward>(output, inputs, {gate, winners}, std::move(step),
                                  progress.runtime.pool);
    }
    progress.finish({std::move(output)}, progress.method.empty() ? "one pass" : progress.method);
  }

 private:
  class Backward;

  void normalize(const Norm& norm, const at::Tensor& x, const detail::BufferPool& pool) {
    by_batch_ = norm.learning();
    epsilon_ = norm.epsilon;
    affine_ = by_batch_ ? ChannelAffine::by_batch(norm, x, pool) : ChannelAffine::by_history(norm);
  }

  [[nodiscard]] bool has_norm() const { return !affine_.scale.empty(); }

  void take_pool(Progress& progress, const at::Tensor& x) {
    const auto* pool = progress.next<MaxPool>();
    if (pool == nullptr) return;
    const auto suits = [](const kernels::WindowAxis& axis, std::int64_t size) {
      // It bounds the table of a window's taps.
      constexpr std::int64_t widest = 256;
      return axis.dilation == 1 && axis.kernel <= widest && axis.padding <= axis.kernel / 2 &&
             places_along(axis, size, false) > 0;
    };
    if (!suits(pool->window.down, x.size(2)) || !suits(pool->window.across, x.size(3))) return;
    pool_ = *pool;
    pools_ = true;
    progress.take();
  }

  [[nodiscard]] kernels::Sweep sweep_over(const at::Tensor& x) const {
    return sweep_of(planes_of(x), pool_.window, pool_.ceil_mode);
  }

  at::Tensor forward(const at::Tensor& x, kernels::Finish finish, at::Tensor* winners,
                     const detail::BufferPool& buffers) const {
    const float* scale = has_norm() ? affine_.scale.data() : nullptr;
    finish.bias = has_norm() ? affine_.shift.data() : nullptr;
    finish.activation = activation_;
    if (!pools_) {
      at::Tensor out = empty_images(buffers, x.sizes());
      map_channels({.in = read(x),
                    .channels = x.size(1),
                    .scale = scale,
                    .finish = finish,
                    .out = write(out)},
                   x.numel());
      return out;
    }
    const kernels::Sweep sweep = sweep_over(x);
    at::Tensor out = empty_images(buffers, output_sizes(sweep, x.size(1)));
    if (winners != nullptr) *winners = empty_images(buffers, out.sizes());
    const kernels::MaxPooling pooling{sweep,       scale,
                                      finish.bias, activation_,
                                      write(out),  winners == nullptr ? nullptr : write(*winners)};
    kernels::run_sweep(sweep, x.size(0) * sweep.height,
                       [&](auto isa, kernels::Range rows, kernels::Tap* taps) {
                         pool_rows(isa, pooling, rows, taps);
                       });
    return out;
  }

  ChannelAffine affine_;
  bool by_batch_ = false;
  double epsilon_ = 0;
  Activation activation_ = Activation::none;
  bool pools_ = false;
  MaxPool pool_;
};

class ChannelStep::Backward final : public FusedNode {
 public:
  Backward(ChannelStep step, detail::BufferPool buffers)
      : step_{std::move(step)}, buffers_{std::move(buffers)} {}
  [[nodiscard]] std::string name() const override { return "sconce::ChannelStepBackward"; }

 private:
  enum Saved : std::uint8_t { input, weight, bias, addend, output, winners };

  at::Tensor reference(const TensorList& saved) override {
    at::Tensor x = saved[input];
    if (step_.by_batch_) {
      x = at::batch_norm(x, saved[weight], saved[bias], {}, {}, true, 0, step_.epsilon_, false);
    } else if (step_.has_norm()) {
      const at::Tensor variance = at::tensor(step_.affine_.inverse_deviation).pow(-2);
      x = at::batch_norm(x, saved[weight], saved[bias], at::tensor(step_.affine_.mean),
                         variance.sub(step_.epsilon_), false, 0, step_.epsilon_, false);
    }
    x = plan::reference(step_.activation_, saved[addend].defined() ? x.add(saved[addend]) : x);
    return step_.pools_ ? plan::reference(step_.pool_, x) : x;
  }

  TensorList backward(const at::Tensor& gradient, const TensorList& saved) override {
    at::Tensor slope = with_channels_last(gradient, buffers_);
    if (saved[output].defined()) slope = gated(slope, saved[output]);
    if (step_.pools_) slope = unpooled(slope, saved[input], saved[winners]);
    TensorList result(num_outputs());
    if (wanted(addend)) result[addend] = slope;
    if (step_.has_norm()) {
      through_norm(slope, saved[input], !slope.is_alias_of(gradient) && !wanted(addend), result);
    } else {
      result[input] = slope;
    }
    return result;
  }

  [[nodiscard]] at::Tensor gated(const at::Tensor& slope, const at::Tensor& activated) const {
    at::Tensor out = empty_images(buffers_, slope.sizes());
    kernels::run_rows(slope.numel(), 1, [&](auto isa, kernels::Range values) {
      gate(isa, step_.activation_, read(slope), read(activated), write(out), values);
    });
    return out;
  }

  [[nodiscard]] at::Tensor unpooled(const at::Tensor& slope, const at::Tensor& x,
                                    const at::Tensor& places) const {
    at::Tensor out = empty_images(buffers_, x.sizes());
    const kernels::Spreading job{step_.sweep_over(x), read(slope), read(places), write(out)};
    kernels::run_sweep(job.sweep, x.size(0) * x.size(2),
                       [&](auto isa, kernels::Range rows, kernels::Tap* taps) {
                         unpool_rows(isa, job, rows, taps);
                       });
    return out;
  }

  void through_norm(const at::Tensor& slope, const at::Tensor& x, bool may_overwrite,
                    TensorList& result) const {
    const ChannelAffine& affine = step_.affine_;
    const std::int64_t channels = x.size(1);
    const double pixels = static_cast<double>(x.numel()) / static_cast<double>(channels);
    const std::vector<double> totals = channel_totals(slope, x, affine.mean.data(), buffers_);
    result[weight] = buffers_.empty({channels});
    result[bias] = buffers_.empty({channels});
    float* of_weight = write(result[weight]);
    float* of_bias = write(result[bias]);
    // The batch's statistics depend on x too, which adds a multiple of x and a constant.
    std::vector<float> of_x(channels);
    std::vector<float> constant(channels);
    for (std::int64_t c = 0; c < channels; ++c) {
      const double inverse = affine.inverse_deviation[c];
      of_bias[c] = static_cast<float>(totals[2 * c]);
      of_weight[c] = static_cast<float>(totals[2 * c + 1] * inverse);
      const double each = -affine.scale[c] / pixels;
      of_x[c] = static_cast<float>(each * totals[2 * c + 1] * inverse * inverse);
      constant[c] = static_cast<float>(each * totals[2 * c] - double{of_x[c]} * affine.mean[c]);
    }
    for (const Saved unwanted : {weight, bias}) {
      if (!wanted(unwanted)) result[unwanted].reset();
    }
    if (!wanted(input)) return;
    result[input] = may_overwrite ? slope : empty_images(buffers_, x.sizes());
    map_channels({.in = read(slope),
                  .channels = channels,
                  .scale = affine.scale.data(),
                  .other = step_.by_batch_ ? read(x) : nullptr,
                  .other_scale = of_x.data(),
                  .finish = {.bias = step_.by_batch_ ? constant.data() : nullptr},
                  .out = write(result[input])},
                 x.numel());
  }

  ChannelStep step_;
  detail::BufferPool buffers_;
};

}  // namespace sconce::plan

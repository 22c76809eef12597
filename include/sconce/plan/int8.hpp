#pragma once

// Convolutions in int8, with the ranges of their values taken from a sample.

#include <ATen/ops/aminmax.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <map>
#include <sconce/core/errors.hpp>
#include <sconce/plan/convolution_step.hpp>
#include <sconce/plan/onednn.hpp>
#include <utility>
#include <variant>

namespace sconce::plan {

/// The values that a place in the model has held. It includes 0, so that padding is exact.
struct SeenRange {
  double low = 0, high = 0;

  void widen(const at::Tensor& values) {
    const auto [least, most] = at::aminmax(values);
    if (!detail::is_finite(least.item<double>()) || !detail::is_finite(most.item<double>()))
      detail::reject("int8: expected finite values from the samples, got ", least.item<double>(),
                     " to ", most.item<double>());
    low = std::min(low, least.item<double>());
    high = std::max(high, most.item<double>());
  }

  [[nodiscard]] ByteScale scale() const {
    constexpr double finest = 1e-12;
    const double step = std::max((high - low) / 255, finest);
    return {step, std::lround(-low / step)};
  }
};

/// Watches convolutions until `finish_calibration`, and runs them in int8 from then on.
class CalibratedConvolutions final : public Int8Convolutions {
 public:
  void finish_calibration() { calibrating_ = false; }

  void observe(const FusedConvolution& step, const at::Tensor& input,
               const at::Tensor& output) override {
    if (!calibrating_ || !suits(step.conv)) return;
    Seen& seen = seen_[step.filters().identity];
    seen.input.widen(input);
    seen.output.widen(output);
    if (step.addend.tensor.defined()) seen.addend.widen(step.addend.tensor);
  }

  bool run(FusedConvolution& step, Progress& progress) override {
    const auto found = seen_.find(step.filters().identity);
    if (calibrating_ || found == seen_.end() || !gains(step.conv, progress.values[0].sizes()))
      return false;
    const Seen& seen = found->second;
    const detail::BufferPool& pool = progress.runtime.pool;
    const Value x = encoded({progress.values[0], progress.bytes}, seen.input, pool);
    if (!x.bytes) return false;
    const auto& conv =
        progress.runtime.prepared->once({found->first, form}, [&] { return quantized(step, x); });

    if (step.activation != Activation::silu && !step.adds_last &&
        feeds_int8(progress, step.sizes)) {
      const bool adds = step.addend.tensor.defined();
      if (adds) step.addend = encoded(std::move(step.addend), seen.addend, pool);
      if (!adds || step.addend.bytes) {
        if (adds && step.addend.tensor.use_count() > 1)
          step.addend.tensor = step.addend.tensor.clone();
        // The output's range ends at 6 or below if a ReLU6 made it.
        progress.finish(
            conv.run(x, step.addend, step.activation != Activation::none, seen.output.scale()),
            "int8");
        return true;
      }
    }
    const bool only_relu = step.activation == Activation::relu && !step.addend.tensor.defined();
    at::Tensor out =
        conv.run(x, {}, only_relu, {}).tensor.contiguous(c10::MemoryFormat::ChannelsLast);
    if (!only_relu && (step.activation != Activation::none || step.addend.tensor.defined()))
      map_channels(
          {.in = read(out), .channels = out.size(1), .finish = step.finish(), .out = write(out)},
          out.numel());
    progress.finish({std::move(out)}, "int8");
    return true;
  }

 private:
  struct Seen {
    SeenRange input, addend, output;
  };
  static constexpr std::int64_t form = -1;

  /// First layers and depthwise ones have little arithmetic to save, and lose most from rounding.
  static bool suits(const Convolution& conv) {
    return conv.groups == 1 && conv.weight.size(1) >= kernels::least_vector_channels &&
           onednn::has_int8();
  }

  /// Without VNNI, int8 does twice the multiplications of float32 in a given time, but Winograd's
  /// larger tile needs only a quarter of them.
  static bool gains(const Convolution& conv, c10::IntArrayRef input) {
    const kernels::Planes in{.count = input[0],
                             .channels = conv.weight.size(1),
                             .height = input[2],
                             .width = input[3],
                             .channel_stride = 1};
    return suits(conv) && (onednn::has_int8_instructions() ||
                           kernels::cheapest_method(sweep_of(in, conv.window), conv.weight.size(0),
                                                    true) != kernels::Method::winograd4);
  }

  /// A wrong guess costs only time, as any step can decode bytes.
  static bool feeds_int8(const Progress& progress, c10::IntArrayRef sizes) {
    for (const Operation& operation : progress.rest) {
      if (const auto* conv = std::get_if<Convolution>(&operation.meaning))
        return gains(*conv, sizes);
      if (!std::holds_alternative<Fork>(operation.meaning) &&
          !std::holds_alternative<Exchange>(operation.meaning))
        break;
    }
    return false;
  }

  /// Bytes cannot hold NaN, so a value with one stays as it is.
  static Value encoded(Value value, const SeenRange& range, const detail::BufferPool& pool) {
    if (value.bytes) return value;
    const at::Tensor floats = with_channels_last(value.tensor, pool);
    const Value bytes{empty_images(pool, floats.sizes(), at::kByte), range.scale()};
    const kernels::Rounding rounding{read(floats), static_cast<float>(1 / bytes.bytes.scale),
                                     static_cast<float>(bytes.bytes.zero),
                                     bytes.tensor.mutable_data_ptr<std::uint8_t>()};
    std::atomic<bool> all_numbers = true;
    kernels::run_rows(floats.numel(), 1, [&](auto isa, kernels::Range some) {
      if (!round_to_bytes(isa, rounding, some)) all_numbers = false;
    });
    return all_numbers ? bytes : value;
  }

  static onednn::ByteConvolution quantized(const FusedConvolution& step, const Value& example) {
    // Without VNNI, two products are added in 16 bits, which 2 * 255 * 63 fits.
    constexpr double largest_weight = 63;
    at::Tensor weight = step.conv.weight;
    at::Tensor bias =
        step.conv.bias.defined() ? step.conv.bias.detach() : weight.new_zeros(weight.size(0));
    if (step.norm != nullptr) {
      const ChannelAffine affine = ChannelAffine::by_history(*step.norm, read(bias));
      weight = weight.mul(at::tensor(affine.scale).view({-1, 1, 1, 1}));
      bias = at::tensor(affine.shift);
    }
    const at::Tensor scales = weight.abs().amax({1, 2, 3}).div(largest_weight).clamp_min(1e-20);
    return {step.conv, weight.div(scales.view({-1, 1, 1, 1})).round().to(at::kChar).contiguous(),
            scales, bias, example};
  }

  bool calibrating_ = true;
  std::map<Prepared::Identity, Seen> seen_;
};

}  // namespace sconce::plan

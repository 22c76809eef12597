#pragma once

// A convolution, a norm, an addition and an activation as one step.

#include <array>
#include <cstddef>
#include <optional>
#include <sconce/plan/channel_step.hpp>
#include <sconce/plan/convolution_backward.hpp>
#include <sconce/plan/packed_filters.hpp>
#include <sconce/plan/run.hpp>
#include <utility>

namespace sconce::plan {

/// A convolution with the operations that it has taken in.
struct FusedConvolution {
  const Convolution& conv;
  ImageSizes sizes;  ///< Of the output.
  const Norm* norm = nullptr;
  Value addend{};
  Activation activation = Activation::none;
  bool adds_last = false;

  [[nodiscard]] Filters filters() const {
    const auto id = [](const at::Tensor& tensor) { return tensor.unsafeGetTensorImpl(); };
    Filters made = Filters::of(conv.weight, conv.groups);
    made.bias = read(conv.bias);
    made.norm = norm;
    made.identity = {{id(conv.weight), id(conv.bias)}, 0};
    if (norm != nullptr) {
      made.identity = {{id(conv.weight), id(conv.bias), id(norm->weight), id(norm->bias),
                        id(norm->mean), id(norm->variance)},
                       norm->epsilon};
    }
    return made;
  }

  /// All but the bias. It borrows the addend.
  kernels::Finish finish() {
    addend.decode();
    kernels::Finish steps = adding(addend.tensor);
    steps.activation = activation;
    steps.adds_last = adds_last;
    return steps;
  }
};

/// What int8 inference does to convolutions. As an interface, it is compiled only where it is used.
class Int8Convolutions {
 public:
  virtual ~Int8Convolutions() = default;
  /// Finishes the step and returns true, or leaves it to float32.
  virtual bool run(FusedConvolution& step, Progress& progress) = 0;
  /// Sees each step that ran in float32.
  virtual void observe(const FusedConvolution& step, const at::Tensor& input,
                       const at::Tensor& output) = 0;
};

class ConvolutionStep {
 public:
  static void take(Progress& progress) {
    const Convolution& conv = *progress.next<Convolution>();
    if (progress.values.size() != 1) return;
    const at::Tensor& x = progress.values[0];
    if (!(progress.bytes || suits_image_kernels(x)) || !suits(conv, x.sizes())) return;

    FusedConvolution step{
        conv,
        {x.size(0), conv.weight.size(0), places_along(conv.window.down, x.size(2), false),
         places_along(conv.window.across, x.size(3), false)}};
    const bool recording = needs_gradient({x, conv.weight, conv.bias});
    progress.take();
    // As planes, or LibTorch would copy the weights to another layout and their gradient back.
    if (recording && is_wasteful(step, x.size(3)))
      return progress.finish({reference(conv, x.contiguous())}, {});
    if (!recording) take_followers(step, progress);
    Int8Convolutions* int8 = progress.runtime.int8;
    if (int8 == nullptr || !int8->run(step, progress)) run(step, recording, progress);
    if (recording) ChannelStep::take(progress);
  }

 private:
  /// Wide dilations are left to oneDNN, as their padded copy would be large.
  static bool suits(const Convolution& conv, c10::IntArrayRef sizes) {
    constexpr std::int64_t widest_dilation = 4;
    const at::Tensor& weight = conv.weight;
    if (!suits_image_kernels(weight) || !suits_channels(conv.bias, weight.size(0)) ||
        sizes[1] != weight.size(1) * conv.groups || weight.size(0) % conv.groups != 0) {
      return false;
    }
    const auto fits = [](const kernels::WindowAxis& axis, std::int64_t size) {
      return places_along(axis, size, false) > 0 && axis.dilation <= widest_dilation &&
             axis.padding <= axis.dilation * axis.kernel && axis.stride <= size + axis.kernel;
    };
    return fits(conv.window.down, sizes[2]) && fits(conv.window.across, sizes[3]);
  }

  /// Whether much of a large job would go on the padding beside narrow images, which oneDNN skips.
  static bool is_wasteful(const FusedConvolution& step, std::int64_t width) {
    constexpr std::int64_t large = 30'000'000;
    const kernels::WindowAxis across = step.conv.window.across;
    const auto [batch, filters, rows, places] = step.sizes;
    if (across.kernel < 5 || step.conv.groups > 1 ||
        batch * rows * places * step.conv.weight.numel() < large)
      return false;
    std::int64_t inside = 0;
    for (std::int64_t place = 0; place < places; ++place) {
      const kernels::Range taps = kernels::portable::taps_inside(across, place, width);
      inside += taps.end - taps.begin;
    }
    return 4 * inside < 3 * places * across.kernel;
  }

  static void take_followers(FusedConvolution& step, Progress& progress) {
    if (const Norm* norm = progress.next<Norm>()) {
      if (norm->learning() || !suits_kernels(*norm, step.sizes[1]) ||
          needs_gradient({norm->weight, norm->bias}))
        return;
      step.norm = norm;
      progress.take();
    }
    std::optional<Value> addend = take_addend(progress, step.sizes, false);
    if (const auto* activation = progress.next<Activation>()) {
      step.activation = *activation;
      progress.take();
      if (!addend) {
        addend = take_addend(progress, step.sizes, false);
        step.adds_last = addend.has_value();
      }
    }
    if (addend) step.addend = std::move(*addend);
  }

  /// The direct method reads any layout. That spares a copy of a few channels, or of an input that
  /// it reads but once.
  static bool needs_channels_last(const Convolution& conv, const at::Tensor& x) {
    if (x.size(1) == 1 || x.stride(1) == 1) return false;
    if (conv.groups > 1) return true;
    const bool is_read_once = conv.weight.numel() <= 8 * x.size(1);
    return x.size(1) >= kernels::least_vector_channels && !is_read_once;
  }

  static void run(FusedConvolution& step, bool recording, Progress& progress) {
    constexpr std::array methods{"direct", "Winograd 2x2", "Winograd 4x4", "depthwise"};
    const Runtime& runtime = progress.runtime;
    progress.decode();
    const at::Tensor input = progress.values[0];
    const at::Tensor x =
        needs_channels_last(step.conv, input) ? with_channels_last(input, runtime.pool) : input;
    at::Tensor out = empty_images(runtime.pool, step.sizes);
    const kernels::Method method =
        convolve(sweep_of(planes_of(x), step.conv.window), step.filters(), step.finish(), out,
                 runtime.pool, runtime.prepared);
    if (recording) {
      FusedNode::record<ConvolutionBackward>(out, {input, step.conv.weight, step.conv.bias}, x,
                                             step.conv, runtime.pool);
    }
    if (runtime.int8 != nullptr) runtime.int8->observe(step, x, out);
    progress.finish({std::move(out)}, methods.at(static_cast<std::size_t>(method)));
  }
};

}  // namespace sconce::plan

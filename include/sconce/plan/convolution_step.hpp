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
  const Norm* norm = nullptr;
  Value addend{};
  Activation activation = Activation::none;
  bool adds_last = false;

  [[nodiscard]] Filters filters() const {
    const auto id = [](const at::Tensor& tensor) { return tensor.unsafeGetTensorImpl(); };
    Prepared::Identity identity{{id(conv.weight), id(conv.bias)}, 0};
    if (norm != nullptr) {
      identity = {{id(conv.weight), id(conv.bias), id(norm->weight), id(norm->bias), id(norm->mean),
                   id(norm->variance)},
                  norm->epsilon};
    }
    return {planes_of(conv.weight), read(conv.bias), norm, conv.groups > 1, identity};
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
    if (!progress.runtime.fused || progress.values.size() != 1) return;
    const at::Tensor& x = progress.values[0];
    if (!(progress.bytes || suits_image_kernels(x)) || !suits(conv, x.sizes())) return;
    progress.take();

    FusedConvolution step{conv};
    const bool recording = needs_gradient({x, conv.weight, conv.bias});
    const ImageSizes sizes{x.size(0), conv.weight.size(0),
                           places_along(conv.window.down, x.size(2), false),
                           places_along(conv.window.across, x.size(3), false)};
    if (!recording) take_followers(step, sizes, progress);
    Int8Convolutions* int8 = progress.runtime.int8;
    if (int8 == nullptr || !int8->run(step, progress)) run(step, sizes, recording, progress);
    if (recording) ChannelStep::take(progress);
  }

 private:
  /// Other groups are left to oneDNN. So are wide dilations, whose padded copy would be large.
  static bool suits(const Convolution& conv, c10::IntArrayRef sizes) {
    constexpr std::int64_t widest_dilation = 4;
    const at::Tensor& weight = conv.weight;
    if (!suits_image_kernels(weight) || !suits_channels(conv.bias, weight.size(0)) ||
        sizes[1] != weight.size(1) * conv.groups) {
      return false;
    }
    const auto fits = [](const kernels::WindowAxis& axis, std::int64_t size) {
      return places_along(axis, size, false) > 0 && axis.dilation <= widest_dilation &&
             axis.padding <= axis.dilation * axis.kernel && axis.stride <= size + axis.kernel;
    };
    const bool depthwise = conv.groups == sizes[1] && conv.groups == weight.size(0);
    return (conv.groups == 1 || depthwise) && fits(conv.window.down, sizes[2]) &&
           fits(conv.window.across, sizes[3]);
  }

  static void take_followers(FusedConvolution& step, const ImageSizes& sizes, Progress& progress) {
    if (const Norm* norm = progress.next<Norm>()) {
      if (norm->learning() || !suits_kernels(*norm, sizes[1]) ||
          needs_gradient({norm->weight, norm->bias}))
        return;
      step.norm = norm;
      progress.take();
    }
    std::optional<Value> addend = take_addend(progress, sizes, false);
    if (const auto* activation = progress.next<Activation>()) {
      step.activation = *activation;
      progress.take();
      if (!addend) {
        addend = take_addend(progress, sizes, false);
        step.adds_last = addend.has_value();
      }
    }
    if (addend) step.addend = std::move(*addend);
  }

  static void run(FusedConvolution& step, const ImageSizes& sizes, bool recording,
                  Progress& progress) {
    constexpr std::array methods{"direct", "Winograd 2x2", "Winograd 4x4", "depthwise"};
    const Runtime& runtime = progress.runtime;
    progress.decode();
    at::Tensor x = progress.values[0];
    // The direct method reads a few channels in any layout, which spares images a copy.
    if ((x.size(1) >= kernels::least_vector_channels || step.conv.groups > 1) && x.stride(1) != 1)
      x = x.contiguous(c10::MemoryFormat::ChannelsLast);
    at::Tensor out = empty_images(runtime.pool, sizes);
    const kernels::Method method =
        convolve(sweep_of(planes_of(x), step.conv.window), step.filters(), step.finish(), out,
                 runtime.pool, runtime.prepared);
    if (recording) {
      FusedNode::record<ConvolutionBackward>(out, {x, step.conv.weight, step.conv.bias}, {},
                                             step.conv, runtime.pool);
    }
    if (runtime.int8 != nullptr) runtime.int8->observe(step, x, out);
    progress.finish({std::move(out)}, methods.at(static_cast<std::size_t>(method)));
  }
};

}  // namespace sconce::plan

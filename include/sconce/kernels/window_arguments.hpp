#pragma once

// What the kernels of convolutions, norms and pooling are given. All their outputs are contiguous
// with channels innermost. A pixel's number and a row's number count through the whole batch.

#include <cstdint>
#include <sconce/kernels/arguments.hpp>

namespace sconce::kernels {

enum class Activation : std::uint8_t { none, relu, relu6, silu };

/// What is done to each sum as it is stored.
struct Finish {
  const float* bias = nullptr;    ///< One for each channel.
  const float* addend = nullptr;  ///< One for each output, with pixels `addend_stride` apart.
  Index addend_stride = 0;
  Activation activation = Activation::none;
  bool adds_last = false;  ///< Whether the addend comes after the activation.
};

/// Where sums go: `stride` floats for each pixel.
struct Destination {
  float* out = nullptr;
  Index stride = 0;
  Finish finish{};
};

/// Images, or filters, in any layout.
struct Planes {
  const float* data = nullptr;
  Index count = 0, channels = 0, height = 0, width = 0;
  Index image_stride = 0, channel_stride = 0, row_stride = 0, pixel_stride = 0;
};

struct WindowAxis {
  Index kernel = 1, stride = 1, padding = 0, dilation = 1;
};

struct Window {
  WindowAxis down, across;
};

/// A window that stops at `height` x `width` places in each image.
struct Sweep {
  Planes in;
  Window window;
  Index height = 0, width = 0;
  Index groups = 1;  ///< A filter sees only its own group of the channels.
};

/// How a convolution is computed, which decides how its filters are packed. Winograd's methods
/// are named by the side of their output tile.
enum class Method : std::uint8_t { direct, winograd2, winograd4, depthwise };

struct Packing {
  Planes filters;                 ///< Those of one group.
  const float* scales = nullptr;  ///< If given, one for each filter.
  Method method = Method::direct;
  float* out = nullptr;
};

struct Convolution {
  Sweep sweep;
  const float* packed = nullptr;
  Index filters = 0;
  Destination to;
};

/// One value of a window: where it lies in memory, and its place in the window, counted by rows.
struct Tap {
  Index offset, place;
};

inline constexpr Index most_winograd_tiles = 66;

/// A thread's working memory, for `batch` rows or Winograd tiles at a time.
struct Workspace {
  Index batch = 0;
  float* values = nullptr;
  Index* offsets = nullptr;
  Range* ranges = nullptr;
};

/// The gradient of a convolution's filters, as (kernel rows, kernel columns, channels, filters).
struct FilterGradient {
  Sweep sweep;
  const float* slope = nullptr;  ///< The gradient of the output.
  Index filters = 0;
};

/// For each channel, the sums of `a` and of `a * (b - centre)`, in runs of `run` pixels. Without a
/// centre, `a` and `b` are both taken less the run's first pixel.
struct ChannelSums {
  const float* a = nullptr;
  const float* b = nullptr;
  const float* centre = nullptr;
  Index pixels = 0, channels = 0, run = 0;
  float* partial = nullptr;  ///< runs x 2 x `stride`
  Index stride = 0;
};

/// `out = in * scale + other * other_scale`, finished. A missing scale is 1, and `other` is
/// optional.
struct ChannelMap {
  const float* in = nullptr;
  Index channels = 0;
  const float* scale = nullptr;
  const float* other = nullptr;
  const float* other_scale = nullptr;
  Finish finish{};
  float* out = nullptr;
};

/// The largest `in * scale + bias` of each window, activated. Channels must be innermost.
struct MaxPooling {
  Sweep sweep;
  const float* scale = nullptr;  ///< Optional, and given with `bias`.
  const float* bias = nullptr;
  Activation activation = Activation::none;  ///< One that never falls.
  float* out = nullptr;
  /// If given, receives each winner's place in its window, or -1 if the activation stopped it.
  float* winners = nullptr;
};

/// Takes the `slope` of each window back to the pixels that it covers.
struct Spreading {
  Sweep sweep;
  const float* slope = nullptr;
  const float* factors = nullptr;  ///< A pooling's winners, or packed depthwise filters.
  float* out = nullptr;
};

/// Turns contiguous images with channels innermost into planes, or planes into those.
struct Transposition {
  const float* in = nullptr;
  float* out = nullptr;
  Index channels = 0, pixels = 0;
  bool to_planes = false;
};

/// The pixels of one image that are moved together.
inline constexpr Index transposed_pixels = 64;

}  // namespace sconce::kernels

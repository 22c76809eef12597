#pragma once

// What the image kernels take. A pixel is three bytes, and a plane is one channel as floats.

#include <cstdint>
#include <sconce/kernels/arguments.hpp>

namespace sconce::kernels {

/// Output i is the sum of `count` inputs from `firsts[i]`, weighted by row i of `weights`.
struct TapTable {
  const Index* firsts = nullptr;
  const float* weights = nullptr;
  Index count = 0;
  Index outputs = 0;
};

/// One row of a resized picture, from `row_count` rows of `width` pixels.
struct RowResample {
  const std::uint8_t* const* rows = nullptr;
  const float* row_weights = nullptr;
  Index row_count = 0;
  Index width = 0;
  TapTable across{};
  /// Room for the row before and after `across`, and one float more.
  float* blended = nullptr;
  float* resampled = nullptr;
  std::uint8_t* out = nullptr;
};

/// Pixel (x, y) of `out` is the one at `first + x * step_x + y * step_y`.
struct PixelCopy {
  const std::uint8_t* first = nullptr;
  Index step_x = 0;
  Index step_y = 0;
  Index width = 0;
  Index height = 0;
  std::uint8_t* out = nullptr;
};

struct PlaneScaling {
  float mean[3] = {0, 0, 0};
  float scale[3] = {1, 1, 1};
};

struct PlaneSplit {
  const std::uint8_t* pixels = nullptr;
  Index row_step = 0;
  Index width = 0;
  Index height = 0;
  PlaneScaling scaling{};
  float* planes = nullptr;
};

enum class ColorStep : std::uint8_t { brightness, contrast, saturation, hue };

}  // namespace sconce::kernels

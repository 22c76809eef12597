#pragma once

// Pixels are a uint8 tensor of (height, width, 3). Its rows may lie apart, as a crop's do.

#include <ATen/EmptyTensor.h>
#include <ATen/core/Tensor.h>

#include <cstdint>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/vision/geometry.hpp>

namespace sconce::detail {

inline at::Tensor empty_pixels(ImageSize size) {
  return at::detail::empty_cpu({size.height, size.width, 3}, at::kByte);
}
inline ImageSize size_of(const at::Tensor& pixels) { return {pixels.size(1), pixels.size(0)}; }

inline std::uint8_t* row_of(const at::Tensor& pixels, std::int64_t y) {
  return static_cast<std::uint8_t*>(pixels.mutable_data_ptr()) + y * pixels.stride(0);
}

inline at::Tensor cropped(const at::Tensor& pixels, const Region& region) {
  if (region.size() == size_of(pixels)) return pixels;
  return pixels.narrow(0, region.top, region.height).narrow(1, region.left, region.width);
}

/// Calls `kernel(isa)` on this thread.
void run_kernel(const auto& kernel) {
  kernels::run_parts(1, [&](auto isa, kernels::Index /*part*/) { kernel(isa); });
}

/// Refuses a file from its header, before anything is allocated for its pixels.
inline void check_declared_size(ImageSize size, std::int64_t most_pixels) {
  if (!is_within(size, most_pixels))
    fail("expected at most ", most_pixels, " pixels (most_pixels), got ", size);
}

/// What makes stored pixels upright: mirroring their own axes, and then exchanging the two.
struct Orientation {
  bool mirror_x = false;
  bool mirror_y = false;
  bool transpose = false;

  [[nodiscard]] ImageSize upright(ImageSize stored) const {
    return transpose ? ImageSize{stored.height, stored.width} : stored;
  }

  [[nodiscard]] at::Tensor upright(const at::Tensor& stored) const {
    if (!mirror_x && !mirror_y && !transpose) return stored;
    const ImageSize size = upright(size_of(stored));
    at::Tensor pixels = empty_pixels(size);
    const std::int64_t across = mirror_x ? -3 : 3;
    const std::int64_t down = mirror_y ? -stored.stride(0) : stored.stride(0);
    const kernels::PixelCopy job{.first = row_of(stored, mirror_y ? stored.size(0) - 1 : 0) +
                                          (mirror_x ? 3 * (stored.size(1) - 1) : 0),
                                 .step_x = transpose ? down : across,
                                 .step_y = transpose ? across : down,
                                 .width = size.width,
                                 .height = size.height,
                                 .out = row_of(pixels, 0)};
    run_kernel([&](auto isa) { copy_pixels(isa, job); });
    return pixels;
  }
};

/// float32 (3, height, width), with each value (byte / 255 - mean) * scale.
inline void to_planes(const at::Tensor& pixels, const at::Tensor& planes,
                      kernels::PlaneScaling scaling = {}) {
  const kernels::PlaneSplit job{.pixels = row_of(pixels, 0),
                                .row_step = pixels.stride(0),
                                .width = pixels.size(1),
                                .height = pixels.size(0),
                                .scaling = scaling,
                                .planes = planes.mutable_data_ptr<float>()};
  run_kernel([&](auto isa) { split_planes(isa, job); });
}

/// The nearest pixels to contiguous float32 planes in [0, 1].
inline at::Tensor from_planes(const at::Tensor& planes) {
  at::Tensor pixels = empty_pixels({planes.size(2), planes.size(1)});
  run_kernel([&](auto isa) {
    join_planes(isa, planes.const_data_ptr<float>(), pixels.numel() / 3, row_of(pixels, 0));
  });
  return pixels;
}

}  // namespace sconce::detail

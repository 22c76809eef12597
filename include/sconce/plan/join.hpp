#pragma once

#include <ATen/ops/cat.h>
#include <c10/util/SmallVector.h>

#include <algorithm>
#include <cstdint>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/plan/images.hpp>
#include <sconce/plan/runtime.hpp>

namespace sconce::plan {

/// `at::cat`, which for the channels of images keeps them innermost and reuses memory.
inline at::Tensor join(at::TensorList parts, std::int64_t axis, const Runtime& runtime) {
  const auto suits = [&](const at::Tensor& part) {
    return suits_image_kernels(part) && part.stride(1) == 1 && part.size(0) == parts[0].size(0) &&
           part.sizes().slice(2) == parts[0].sizes().slice(2);
  };
  if (!runtime.fused || axis != 1 || parts.empty() || needs_gradient(parts) ||
      !std::all_of(parts.begin(), parts.end(), suits)) {
    return at::cat(parts, axis);
  }
  ImageSizes sizes{parts[0].size(0), 0, parts[0].size(2), parts[0].size(3)};
  c10::SmallVector<kernels::Planes, 8> planes;
  for (const at::Tensor& part : parts) sizes[1] += planes.emplace_back(planes_of(part)).channels;
  at::Tensor out = empty_images(runtime.pool, sizes);
  kernels::run_rows(sizes[0] * sizes[2], sizes[1] * sizes[3], [&](auto isa, kernels::Range rows) {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      float* to = write(out);
      for (const kernels::Planes& part : planes) {
        copy_pixels(isa, part, row, to, sizes[1]);
        to += part.channels;
      }
    }
  });
  return out;
}

}  // namespace sconce::plan

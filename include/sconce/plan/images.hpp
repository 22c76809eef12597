#pragma once

// Tensors of shape (batch, channels, height, width) as the kernels see them.

#include <ATen/core/Tensor.h>

#include <array>
#include <cstdint>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/kernels/window_arguments.hpp>
#include <sconce/plan/fused_node.hpp>

namespace sconce::plan {

using ImageSizes = std::array<std::int64_t, 4>;

inline bool suits_image_kernels(const at::Tensor& x) { return x.dim() == 4 && suits_kernels(x); }

/// Whether `values` is missing, or has one plain number for each channel.
inline bool suits_channels(const at::Tensor& values, std::int64_t channels) {
  return !values.defined() || (suits_kernels(values) && values.dim() == 1 &&
                               values.size(0) == channels && values.is_contiguous());
}

inline bool has_channels_last(const at::Tensor& x) {
  return x.is_contiguous(c10::MemoryFormat::ChannelsLast);
}

inline kernels::Planes planes_of(const at::Tensor& x) {
  const auto sizes = x.sizes();
  const auto strides = x.strides();
  return {read(x),
          sizes[0],
          sizes[1],
          sizes[2],
          sizes[3],
          strides[0],
          sizes[1] == 1 ? 1 : strides[1],
          strides[2],
          strides[3]};
}

/// How far apart pixels are, if that is the same throughout and channels are innermost; else 0.
inline std::int64_t pixel_stride_of(const at::Tensor& x) {
  if (has_channels_last(x)) return x.size(1);
  const kernels::Planes in = planes_of(x);
  const bool even = in.channel_stride == 1 && in.row_stride == in.width * in.pixel_stride &&
                    (in.count == 1 || in.image_stride == in.height * in.row_stride);
  return even ? in.pixel_stride : 0;
}

/// Uninitialized, with channels innermost.
inline at::Tensor empty_images(const detail::BufferPool& pool, c10::IntArrayRef sizes,
                               c10::ScalarType type = c10::kFloat) {
  at::Tensor images = pool.empty(sizes, type);
  images.unsafeGetTensorImpl()->empty_tensor_restride(c10::MemoryFormat::ChannelsLast);
  return images;
}

/// How many times a window stops along `size` values; 0 if it does not fit.
inline std::int64_t places_along(const kernels::WindowAxis& axis, std::int64_t size,
                                 bool ceil_mode) {
  const std::int64_t room = size + 2 * axis.padding - axis.dilation * (axis.kernel - 1) - 1;
  if (room < 0) return 0;
  const std::int64_t places = (room + (ceil_mode ? axis.stride - 1 : 0)) / axis.stride + 1;
  const bool starts_in_padding = ceil_mode && (places - 1) * axis.stride >= size + axis.padding;
  return starts_in_padding ? places - 1 : places;
}

inline kernels::Sweep sweep_of(const kernels::Planes& in, const kernels::Window& window,
                               bool ceil_mode = false) {
  return {in, window, places_along(window.down, in.height, ceil_mode),
          places_along(window.across, in.width, ceil_mode)};
}

inline ImageSizes output_sizes(const kernels::Sweep& sweep, std::int64_t channels) {
  return {sweep.in.count, channels, sweep.height, sweep.width};
}

}  // namespace sconce::plan

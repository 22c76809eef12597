#pragma once

// Copies images from one layout to the other, into reused memory. Autograd does not see it.

#include <algorithm>
#include <cstdint>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/plan/images.hpp>

namespace sconce::plan {

/// `x` itself if it has that layout, which is `Contiguous` or `ChannelsLast`.
inline at::Tensor in_layout(const at::Tensor& x, c10::MemoryFormat layout,
                            const detail::BufferPool& pool) {
  if (x.is_contiguous(layout)) return x;
  const bool to_planes = layout == c10::MemoryFormat::Contiguous;
  if (!suits_image_kernels(x) || !(to_planes ? has_channels_last(x) : x.is_contiguous()))
    return x.detach().contiguous(layout);

  at::Tensor out = to_planes ? pool.empty(x.sizes()) : empty_images(pool, x.sizes());
  const kernels::Transposition job{read(x), write(out), x.size(1), x.size(2) * x.size(3),
                                   to_planes};
  const std::int64_t blocks =
      x.size(0) * kernels::divide_up(job.pixels, kernels::transposed_pixels);
  kernels::run_rows(blocks, x.numel() / blocks / 2,
                    [&](auto isa, kernels::Range some) { transpose_images(isa, job, some); });
  return out;
}

inline at::Tensor with_channels_last(const at::Tensor& x, const detail::BufferPool& pool) {
  return in_layout(x, c10::MemoryFormat::ChannelsLast, pool);
}

/// `x.contiguous()`, for any tensor.
inline at::Tensor contiguous(const at::Tensor& x, const detail::BufferPool& pool) {
  if (x.is_contiguous()) return x;
  return suits_image_kernels(x) && !needs_gradient(x)
             ? in_layout(x, c10::MemoryFormat::Contiguous, pool)
             : x.contiguous();
}

}  // namespace sconce::plan

#pragma once

// Runs a convolution's kernel on filters that it packs, or finds packed.

#include <cstdint>
#include <sconce/kernels/convolution.hpp>
#include <sconce/plan/channel_statistics.hpp>
#include <sconce/plan/images.hpp>
#include <sconce/plan/runtime.hpp>
#include <utility>
#include <vector>

namespace sconce::plan {

/// A convolution's weights, and the norm that is to be folded into them.
struct Filters {
  kernels::Planes weight;  ///< Of the first group.
  const float* bias = nullptr;
  const Norm* norm = nullptr;
  std::int64_t groups = 1;
  std::int64_t group_stride = 0;
  Prepared::Identity identity{};

  static Filters of(const at::Tensor& weight, std::int64_t groups) {
    kernels::Planes first = planes_of(weight);
    first.count /= groups;
    return {.weight = first, .groups = groups, .group_stride = first.count * first.image_stride};
  }
};

struct PackedFilters {
  at::Tensor weights;
  /// The bias, if a norm has changed it.
  std::vector<float> shift;

  PackedFilters(Filters filters, kernels::Method method, const detail::BufferPool& pool) {
    kernels::Planes& group = filters.weight;
    if (method == kernels::Method::depthwise) group.count = std::exchange(filters.groups, 1);
    ChannelAffine affine;
    if (filters.norm != nullptr) affine = ChannelAffine::by_history(*filters.norm, filters.bias);
    const std::int64_t size = kernels::packed_size(group, method);
    weights = pool.empty({filters.groups, size});
    for (std::int64_t i = 0; i < filters.groups; ++i, group.data += filters.group_stride) {
      const float* scales =
          filters.norm == nullptr ? nullptr : affine.scale.data() + i * group.count;
      kernels::pack({group, scales, method, write(weights) + i * size});
    }
    shift = std::move(affine.shift);
  }
};

/// Fills `out`, and returns the method that did.
inline kernels::Method convolve(kernels::Sweep sweep, const Filters& filters,
                                kernels::Finish finish, const at::Tensor& out,
                                const detail::BufferPool& pool, Prepared* prepared = nullptr) {
  sweep.groups = filters.groups;
  const std::int64_t count = out.size(1);
  const auto run = [&](kernels::Method method, const PackedFilters& packed) {
    finish.bias = filters.norm == nullptr ? filters.bias : packed.shift.data();
    return kernels::convolve({sweep, read(packed.weights), count, {write(out), count, finish}},
                             method);
  };
  const kernels::Method method = kernels::cheapest_method(sweep, count, prepared != nullptr);
  const auto pack_to_keep = [&] { return PackedFilters{filters, method, {}}; };
  const bool done =
      prepared == nullptr
          ? run(method, {filters, method, pool})
          : run(method, prepared->once({filters.identity, static_cast<std::int64_t>(method)},
                                       pack_to_keep));
  if (done) return method;
  run(kernels::Method::direct, {filters, kernels::Method::direct, pool});
  return kernels::Method::direct;
}

}  // namespace sconce::plan

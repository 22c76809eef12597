#pragma once

// Runs a convolution's kernel on filters that it packs, or finds packed.

#include <cstdint>
#include <sconce/kernels/convolution.hpp>
#include <sconce/plan/channel_statistics.hpp>
#include <sconce/plan/images.hpp>
#include <sconce/plan/runtime.hpp>
#include <vector>

namespace sconce::plan {

/// A convolution's weights, and the norm that is to be folded into them.
struct Filters {
  kernels::Planes weight;
  const float* bias = nullptr;
  const Norm* norm = nullptr;
  bool depthwise = false;
  Prepared::Identity identity{};
};

struct PackedFilters {
  at::Tensor weights;
  /// The bias, if a norm has changed it.
  std::vector<float> shift;

  PackedFilters(const Filters& filters, kernels::Method method, const detail::BufferPool& pool)
      : weights{pool.empty({kernels::packed_size(filters.weight, method)})} {
    ChannelAffine affine;
    if (filters.norm != nullptr) affine = ChannelAffine::by_history(*filters.norm, filters.bias);
    kernels::pack({filters.weight, filters.norm == nullptr ? nullptr : affine.scale.data(), method,
                   write(weights)});
    shift = std::move(affine.shift);
  }
};

/// Fills `out`, and returns the method that did.
inline kernels::Method convolve(const kernels::Sweep& sweep, const Filters& filters,
                                kernels::Finish finish, const at::Tensor& out,
                                const detail::BufferPool& pool, Prepared* prepared = nullptr) {
  const auto run = [&](kernels::Method method, const PackedFilters& packed) {
    finish.bias = filters.norm == nullptr ? filters.bias : packed.shift.data();
    return kernels::convolve({sweep,
                              read(packed.weights),
                              filters.weight.count,
                              {write(out), filters.weight.count, finish}},
                             method);
  };
  const kernels::Method method =
      filters.depthwise
          ? kernels::Method::depthwise
          : kernels::cheapest_method(sweep, filters.weight.count, prepared != nullptr);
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

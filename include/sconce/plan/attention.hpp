#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <sconce/kernels/product.hpp>
#include <sconce/plan/fused_node.hpp>
#include <sconce/plan/runtime.hpp>

namespace sconce::plan {

/// Scaled dot-product attention over (batch, steps, features), whose features the heads divide.
struct Attention {
  at::Tensor query, key, value;
  std::int64_t heads = 1;
  std::optional<at::Tensor> mask{};
  double dropout = 0;
  bool causal = false;
};

inline at::Tensor reference(const Attention& a) {
  const auto by_head = [&](const at::Tensor& x) {
    return x.unflatten(2, {a.heads, x.size(2) / a.heads}).transpose(1, 2);
  };
  return at::scaled_dot_product_attention(by_head(a.query), by_head(a.key), by_head(a.value),
                                          a.mask, a.dropout, a.causal)
      .transpose(1, 2)
      .flatten(2);
}

inline bool suits_kernels(const Attention& a) {
  // LibTorch's kernel also cuts the keys into blocks, which more than these would need.
  constexpr std::int64_t most_keys = 512;
  const auto suits = [](const at::Tensor& x) { return suits_kernels(x) && x.stride(2) == 1; };
  return !a.mask && a.dropout == 0 && !a.causal && suits(a.query) && suits(a.key) &&
         suits(a.value) && !needs_gradient({a.query, a.key, a.value}) &&
         a.key.size(1) <= most_keys &&
         kernels::beats_blas(a.query.size(1) * a.key.size(1) * a.key.size(2) / a.heads);
}

inline at::Tensor attend(const Attention& a, const Runtime& runtime) {
  if (!runtime.fused || !suits_kernels(a)) return reference(a);
  const auto steps_of = [](const at::Tensor& x) {
    return kernels::Steps{read(x), x.stride(0), x.stride(1)};
  };
  at::Tensor out = runtime.pool.empty(a.query.sizes());
  const std::int64_t width = out.size(2) / a.heads;
  const kernels::Attention job{.query = steps_of(a.query),
                               .key = steps_of(a.key),
                               .value = steps_of(a.value),
                               .out = write(out),
                               .queries = out.size(1),
                               .keys = a.key.size(1),
                               .heads = a.heads,
                               .width = width,
                               .scale = 1 / std::sqrt(static_cast<float>(width))};
  const std::int64_t tasks =
      out.size(0) * a.heads * kernels::divide_up(job.queries, kernels::query_block);
  constexpr std::int64_t least_multiplications = 40'000;
  const std::int64_t parts =
      std::min(kernels::part_count(out.numel() * job.keys, least_multiplications), tasks);
  kernels::run_parts(parts, [&](auto isa, kernels::Index part) {
    attend(isa, job, kernels::share(tasks, part, parts),
           kernels::thread_scratch<float>(attention_scratch(job)));
  });
  return out;
}

}  // namespace sconce::plan

#pragma once

#include <ATen/ops/_standard_gamma.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/normal.h>
#include <ATen/ops/poisson.h>
#include <ATen/ops/randint.h>
#include <ATen/ops/randperm.h>

#include <cmath>
#include <numbers>
#include <sconce/core/seed.hpp>
#include <sconce/ndarray/creation.hpp>

namespace sconce {

/// Samples from [low, high).
template <Device D = Cpu>
NDArray<D> random_uniform(double low, double high, const Shape& shape, D device = {},
                          DataType type = DataType::float32) {
  return detail::make(
      "random_uniform", shape, device, type, [&](auto sizes, auto to) -> at::Tensor {
        return at::empty(sizes, to).uniform_(low, high, random_generator(to.device()));
      });
}

/// Samples from a normal distribution.
template <Device D = Cpu>
NDArray<D> random_normal(double mean, double deviation, const Shape& shape, D device = {},
                         DataType type = DataType::float32) {
  return detail::make("random_normal", shape, device, type, [&](auto sizes, auto to) -> at::Tensor {
    return at::empty(sizes, to).normal_(mean, deviation, random_generator(to.device()));
  });
}

/// Samples from a normal distribution, cut off two deviations from its mean.
template <Device D = Cpu>
NDArray<D> truncated_normal(double mean, double deviation, const Shape& shape, D device = {},
                            DataType type = DataType::float32) {
  detail::OptionCheck{"truncated_normal"}.non_negative("deviation", deviation);
  // The inverse of the distribution function, over the share that lies within the cut.
  const double within = std::erf(std::numbers::sqrt2);
  const at::Tensor standard = random_uniform(-within, within, shape, device, type).tensor();
  standard.erfinv_().mul_(std::numbers::sqrt2).clamp_(-2, 2);
  return NDArray<D>{standard.mul_(deviation).add_(mean)};
}

/// Whole numbers from [low, high).
template <Device D = Cpu>
NDArray<D> random_integer(std::int64_t low, std::int64_t high, const Shape& shape, D device = {},
                          DataType type = DataType::int64) {
  return detail::make("random_integer", shape, device, type, [&](auto sizes, auto to) {
    return at::randint(low, high, sizes, random_generator(to.device()), to);
  });
}

/// The numbers from 0 to `count` - 1 in a random order, as int64.
template <Device D = Cpu>
NDArray<D> random_permutation(std::int64_t count, D device = {}) {
  return detail::make("random_permutation", device, DataType::int64, [&](auto to) {
    return at::randperm(count, random_generator(to.device()), to);
  });
}

/// How often each class comes up in `draws` draws, for `weights` of (classes) or (rows, classes).
template <Device D>
NDArray<D> random_multinomial(std::int64_t draws, const NDArray<D>& weights) {
  const auto count = [&](const at::Tensor& w) {
    const at::Tensor drawn =
        w.multinomial(draws, /*replacement=*/true, random_generator(w.device()));
    return drawn.new_zeros(w.sizes()).scatter_add(-1, drawn, drawn.new_ones(drawn.sizes()));
  };
  return NDArray<D>{detail::call<D>("random_multinomial", count, weights)};
}

/// One sample for each `mean` and `deviation`, which are broadcast.
template <Device D>
NDArray<D> sample_normal(const NDArray<D>& mean, const Operand auto& deviation) {
  const auto draw = [](auto& m, auto& d) { return at::normal(m, d, random_generator(m.device())); };
  return NDArray<D>{detail::call<D>("sample_normal", draw, mean, zeros_like(mean) + deviation)};
}

/// One sample for each `rate`.
template <Device D>
NDArray<D> sample_poisson(const NDArray<D>& rate) {
  return NDArray<D>{detail::call<D>(
      "sample_poisson", [](auto& r) { return at::poisson(r, random_generator(r.device())); },
      rate)};
}

/// One sample, of mean `alpha * scale`, for each `alpha` and `scale`, which are broadcast.
template <Device D>
NDArray<D> sample_gamma(const NDArray<D>& alpha, const Operand auto& scale) {
  const NDArray<D> scales = zeros_like(alpha) + scale;
  if (!alpha.minimum(scales).gt(0).all().template item<bool>()) {
    detail::reject("sample_gamma: expected a positive alpha and scale, got ",
                   alpha.minimum(scales).min().template item<double>());
  }
  const auto draw = [](auto& a, auto& s) {
    return at::_standard_gamma(a.expand_as(s), random_generator(s.device())).mul(s);
  };
  return NDArray<D>{detail::call<D>("sample_gamma", draw, alpha, scales)};
}

}  // namespace sconce

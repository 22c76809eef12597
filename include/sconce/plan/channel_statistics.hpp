#pragma once

// The numbers for each channel that BatchNorm works with.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/plan/images.hpp>
#include <sconce/plan/operations.hpp>
#include <vector>

namespace sconce::plan {

/// Two numbers for each channel of contiguous, channels-last images: as `kernels::join_runs`.
inline std::vector<double> channel_totals(const at::Tensor& a, const at::Tensor& b,
                                          const float* centre, const detail::BufferPool& pool) {
  constexpr std::int64_t run = 256;
  const std::int64_t channels = a.size(1);
  const std::int64_t pixels = a.numel() / channels;
  const std::int64_t runs = kernels::divide_up(pixels, run);
  const std::int64_t stride =
      kernels::divide_up(channels, kernels::cache_line) * kernels::cache_line;
  const at::Tensor partial = pool.empty({runs, 2, stride});
  const kernels::ChannelSums sums{read(a),  read(b), centre,         pixels,
                                  channels, run,     write(partial), stride};
  kernels::run_rows(runs, run * channels,
                    [&](auto isa, kernels::Range some) { sum_channels(isa, sums, some); });
  std::vector<double> totals(2 * channels);
  kernels::run_parts(
      1, [&](auto isa, kernels::Index /*part*/) { join_runs(isa, sums, totals.data()); });
  return totals;
}

inline bool suits_kernels(const Norm& norm, std::int64_t channels) {
  return suits_channels(norm.weight, channels) && suits_channels(norm.bias, channels) &&
         suits_channels(norm.mean, channels) && suits_channels(norm.variance, channels);
}

/// A norm as `x * scale + shift`.
struct ChannelAffine {
  std::vector<float> mean, inverse_deviation, scale, shift;

  /// By the running statistics, of an input to which `bias` is still to be added.
  static ChannelAffine by_history(const Norm& norm, const float* bias = nullptr) {
    ChannelAffine affine;
    const float* mean = read(norm.mean);
    const float* variance = read(norm.variance);
    for (std::int64_t c = 0; c < norm.mean.size(0); ++c)
      affine.add(mean[c] - (bias == nullptr ? 0 : bias[c]), variance[c] + norm.epsilon);
    affine.weigh(norm);
    return affine;
  }

  /// By the statistics of `x`, which the running ones learn from.
  static ChannelAffine by_batch(const Norm& norm, const at::Tensor& x,
                                const detail::BufferPool& pool) {
    const std::vector<double> totals = channel_totals(x, x, nullptr, pool);
    const std::int64_t channels = x.size(1);
    const double pixels = static_cast<double>(x.numel()) / static_cast<double>(channels);
    const auto learn = [&](float& running, double seen) {
      running = static_cast<float>(running * (1 - norm.momentum) + seen * norm.momentum);
    };
    ChannelAffine affine;
    float* mean = write(norm.mean);
    float* variance = write(norm.variance);
    for (std::int64_t c = 0; c < channels; ++c) {
      affine.add(totals[2 * c], totals[2 * c + 1] / pixels + norm.epsilon);
      learn(mean[c], totals[2 * c]);
      learn(variance[c], totals[2 * c + 1] / (pixels - 1));
    }
    norm.batches.add_(1);
    affine.weigh(norm);
    return affine;
  }

 private:
  void add(double centre, double variance) {
    mean.push_back(static_cast<float>(centre));
    inverse_deviation.push_back(static_cast<float>(1 / std::sqrt(variance)));
  }

  void weigh(const Norm& norm) {
    const float* weight = read(norm.weight);
    const float* bias = read(norm.bias);
    for (std::size_t c = 0; c < mean.size(); ++c) {
      scale.push_back(inverse_deviation[c] * (weight == nullptr ? 1 : weight[c]));
      shift.push_back((bias == nullptr ? 0 : bias[c]) - mean[c] * scale[c]);
    }
  }
};

}  // namespace sconce::plan

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <sconce/core/errors.hpp>

namespace sconce {

/// How long one step has taken, in seconds. The percentiles are within 7%.
struct Timing {
  std::int64_t count = 0;
  double mean = 0;
  double p50 = 0;
  double p90 = 0;
  double p99 = 0;

  friend std::ostream& operator<<(std::ostream& out, const Timing& timing) {
    return out << detail::text(timing.count, " calls, mean ", 1e3 * timing.mean, " ms, p50 ",
                               1e3 * timing.p50, " ms, p90 ", 1e3 * timing.p90, " ms, p99 ",
                               1e3 * timing.p99, " ms");
  }
};

/// A translator's steps count once for each input, and `inference` once for each batch.
struct PredictorMetrics {
  Timing preprocess, inference, postprocess;

  friend std::ostream& operator<<(std::ostream& out, const PredictorMetrics& metrics) {
    return out << "preprocess: " << metrics.preprocess << "\ninference: " << metrics.inference
               << "\npostprocess: " << metrics.postprocess;
  }
};

namespace detail {

/// Counts durations in bins, so that memory is flat and any thread may add one.
class Stopwatch {
 public:
  /// Gives what `step` gives. A step that throws is not counted.
  auto time(const auto& step) {
    const auto start = std::chrono::steady_clock::now();
    auto result = step();
    const auto taken = static_cast<std::uint64_t>(
        std::chrono::nanoseconds{std::chrono::steady_clock::now() - start}.count());
    const auto shift = static_cast<unsigned>(std::bit_width(taken / (2 * per_octave)));
    bins_[shift * per_octave + (taken >> shift)].fetch_add(1, std::memory_order_relaxed);
    nanoseconds_.fetch_add(taken, std::memory_order_relaxed);
    return result;
  }

  [[nodiscard]] Timing read() const {
    std::array<std::int64_t, bin_count> up_to{};
    Timing timing;
    for (std::size_t bin = 0; bin < bin_count; ++bin) up_to[bin] = timing.count += bins_[bin];
    if (timing.count == 0) return timing;
    const auto percentile = [&](std::int64_t percent) {
      const std::size_t bin =
          std::lower_bound(up_to.begin(), up_to.end(), (timing.count * percent + 99) / 100) -
          up_to.begin();
      const std::size_t shift = std::max<std::size_t>(bin / per_octave, 1) - 1;
      return 1e-9 * (static_cast<double>(bin - shift * per_octave) + 0.5) *
             static_cast<double>(std::uint64_t{1} << shift);
    };
    return {timing.count,
            1e-9 * static_cast<double>(nanoseconds_) / static_cast<double>(timing.count),
            percentile(50), percentile(90), percentile(99)};
  }

 private:
  static constexpr std::size_t per_octave = 8;
  static constexpr std::size_t bin_count = 62 * per_octave;

  std::array<std::atomic<std::int64_t>, bin_count> bins_{};
  std::atomic<std::uint64_t> nanoseconds_ = 0;
};

struct Stopwatches {
  Stopwatch preprocess, inference, postprocess;

  [[nodiscard]] PredictorMetrics read() const {
    return {preprocess.read(), inference.read(), postprocess.read()};
  }
};

}  // namespace detail
}  // namespace sconce

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <sconce/vision/pixels.hpp>
#include <vector>

namespace sconce {

/// How a resize weighs pixels. The first three are Pillow's and torchvision's, with antialiasing.
enum class ResizeFilter : std::uint8_t {
  bilinear,
  bicubic,
  nearest,
  aliased_bilinear,  ///< OpenCV's INTER_LINEAR, which looks at only two pixels however far it
                     ///< shrinks.
};

namespace detail {

struct Interval {
  std::int64_t begin = 0;
  std::int64_t size = 0;
};

/// Which pixels along one axis make each new one, and with what weights.
class Taps {
 public:
  /// The `wanted` part of `source` stretched to `size` pixels.
  Taps(Interval source, std::int64_t size, Interval wanted, ResizeFilter filter) {
    const double step = static_cast<double>(source.size) / static_cast<double>(size);
    const bool antialiased = filter == ResizeFilter::bilinear || filter == ResizeFilter::bicubic;
    const double spread = antialiased ? std::max(step, 1.0) : 1;
    const double reach = spread * (filter == ResizeFilter::bicubic ? 2 : 1);
    const auto centre = [&](std::int64_t i) {
      return (static_cast<double>(wanted.begin + i) + 0.5) * step;
    };
    const auto under = [&](std::int64_t i) -> Interval {
      if (filter == ResizeFilter::nearest || source.size == size)
        return {(2 * (wanted.begin + i) + 1) * source.size / (2 * size), 1};
      const auto edge = [&](double offset) {
        return std::clamp(static_cast<std::int64_t>(std::floor(centre(i) + offset + 0.5)),
                          std::int64_t{0}, source.size);
      };
      return {edge(-reach), edge(reach) - edge(-reach)};
    };

    const std::int64_t begin = under(0).begin;
    const Interval last = under(wanted.size - 1);
    used_ = {source.begin + begin, last.begin + last.size - begin};
    for (std::int64_t i = 0; i < wanted.size; ++i) count_ = std::max(count_, under(i).size);
    weights_.resize(wanted.size * count_);
    for (std::int64_t i = 0; i < wanted.size; ++i) {
      const Interval pixels = under(i);
      // Every new pixel has the same count of taps, some of weight 0.
      const std::int64_t first =
          firsts_.emplace_back(std::min(pixels.begin - begin, used_.size - count_));
      float* weight = weights_.data() + i * count_ + (pixels.begin - begin - first);
      double total = 0;
      for (std::int64_t k = 0; k < pixels.size; ++k) {
        const double distance =
            std::abs(static_cast<double>(pixels.begin + k) + 0.5 - centre(i)) / spread;
        total += weight[k] = pixels.size == 1 ? 1 : static_cast<float>(curve(filter, distance));
      }
      for (std::int64_t k = 0; k < pixels.size; ++k)
        weight[k] = static_cast<float>(weight[k] / total);
    }
  }

  /// Copies `size` pixels.
  explicit Taps(std::int64_t size) : Taps{{0, size}, size, {0, size}, ResizeFilter::nearest} {}

  /// Makes these the taps of the mirror image, whose axis has `length` pixels.
  void mirror(std::int64_t length) {
    used_.begin = length - used_.begin - used_.size;
    for (std::int64_t& first : firsts_) first = used_.size - first - count_;
    std::reverse(firsts_.begin(), firsts_.end());
    std::reverse(weights_.begin(), weights_.end());
  }

  /// The source's pixels that are read. Positions in `view` count from its start.
  [[nodiscard]] Interval used() const { return used_; }
  [[nodiscard]] kernels::TapTable view() const {
    return {.firsts = firsts_.data(),
            .weights = weights_.data(),
            .count = count_,
            .outputs = std::ssize(firsts_)};
  }

 private:
  static double curve(ResizeFilter filter, double x) {
    if (filter != ResizeFilter::bicubic) return std::max(1 - x, 0.0);
    // Keys's cubic with a = -0.5.
    if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
    return x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
  }

  Interval used_;
  std::int64_t count_ = 1;
  std::vector<std::int64_t> firsts_;
  std::vector<float> weights_;
};

/// Resamples the rows that `row_at(y)` gives. It asks from the top down, and looks back over no
/// more rows than it has taps. Rows are blended first, as that fills whole vectors.
at::Tensor resample_once(const auto& row_at, const Taps& across, const Taps& down) {
  const kernels::TapTable rows = down.view();
  at::Tensor pixels = empty_pixels({across.view().outputs, rows.outputs});
  std::vector<const std::uint8_t*> sources(rows.count);
  // The kernel moves pixels as four floats.
  std::vector<float> blended(3 * across.used().size + 1);
  std::vector<float> resampled(3 * pixels.size(1) + 1);
  kernels::RowResample job{.rows = sources.data(),
                           .row_count = rows.count,
                           .width = across.used().size,
                           .across = across.view(),
                           .blended = blended.data(),
                           .resampled = resampled.data()};
  for (std::int64_t y = 0; y < rows.outputs; ++y) {
    for (std::int64_t k = 0; k < rows.count; ++k) sources[k] = row_at(rows.firsts[y] + k);
    job.row_weights = rows.weights + y * rows.count;
    job.out = row_of(pixels, y);
    run_kernel([&](auto isa) { resample_row(isa, job); });
  }
  return pixels;
}

/// As `resample_once`, for rows that are stored `transposed` or not. A cubic overshoots, and Pillow
/// clips it between the upright picture's horizontal and vertical passes, so that takes two.
at::Tensor resample(const auto& row_at, const Taps& across, const Taps& down, ResizeFilter filter,
                    bool transposed) {
  if (filter != ResizeFilter::bicubic) return resample_once(row_at, across, down);
  const at::Tensor half = transposed ? resample_once(row_at, Taps{across.used().size}, down)
                                     : resample_once(row_at, across, Taps{down.used().size});
  const auto half_row = [&](std::int64_t y) { return row_of(half, y); };
  return transposed ? resample_once(half_row, across, Taps{half.size(0)})
                    : resample_once(half_row, Taps{half.size(1)}, down);
}

}  // namespace detail
}  // namespace sconce

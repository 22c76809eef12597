#pragma once

// Random crops and flips, with torchvision's distributions.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <sconce/core/seed.hpp>
#include <sconce/vision/transforms.hpp>

namespace sconce {
namespace detail {

template <class Flip>
class RandomFlip : public ImageTransform<RandomFlip<Flip>> {
 public:
  RandomFlip() = default;
  explicit RandomFlip(double probability) : probability_{probability} {
    OptionCheck{"RandomFlip"}.fraction("probability", probability);
  }

  void apply(Canvas& canvas) const {
    if (draw_uniform() < probability_) Flip::apply(canvas);
  }

 private:
  double probability_ = 0.5;
};

/// A region of `size`, anywhere inside `whole`.
inline Region random_region(ImageSize size, ImageSize whole) {
  return {draw_below(whole.width - size.width + 1), draw_below(whole.height - size.height + 1),
          size.width, size.height};
}

}  // namespace detail

/// Flips with a probability, by default one half.
using RandomFlipLeftRight = detail::RandomFlip<FlipLeftRight>;
using RandomFlipTopBottom = detail::RandomFlip<FlipTopBottom>;

/// Keeps a region of a size, from anywhere. A smaller picture is padded with black.
class RandomCrop : public detail::ImageTransform<RandomCrop> {
 public:
  explicit RandomCrop(ImageSize size) : size_{detail::checked_size("RandomCrop", size)} {}
  RandomCrop(std::int64_t width, std::int64_t height) : RandomCrop{ImageSize{width, height}} {}

  void apply(detail::Canvas& canvas) const {
    canvas.pad(detail::centring(canvas.size(), size_), {});
    canvas.crop(detail::random_region(size_, canvas.size()));
  }

 private:
  ImageSize size_;
};

struct RandomResizedCropOptions {
  ImageSize size{};
  /// The least and the most of the picture's area to keep.
  std::array<double, 2> scale{0.08, 1};
  /// The least and the most width over height.
  std::array<double, 2> ratio{3.0 / 4, 4.0 / 3};
  ResizeFilter filter = ResizeFilter::bilinear;
};

/// Stretches a region of random area and proportions to a size.
class RandomResizedCrop : public detail::ImageTransform<RandomResizedCrop> {
 public:
  explicit RandomResizedCrop(std::int64_t side)
      : RandomResizedCrop{RandomResizedCropOptions{.size = side}} {}
  explicit RandomResizedCrop(const RandomResizedCropOptions& options) : options_{options} {
    const detail::OptionCheck check{"RandomResizedCrop"};
    detail::checked_size("RandomResizedCrop", options.size);
    const auto [least_area, most_area] = options.scale;
    const auto [least_ratio, most_ratio] = options.ratio;
    check.require(least_area > 0 && least_area <= most_area && most_area <= 1, "scale",
                  "rising, within (0, 1]", detail::listed(options.scale));
    check.require(least_ratio >= 1e-6 && least_ratio <= most_ratio && most_ratio <= 1e6, "ratio",
                  "rising and positive", detail::listed(options.ratio));
  }

  void apply(detail::Canvas& canvas) const {
    canvas.crop(choose(canvas.size()));
    canvas.resize(options_.size, options_.filter);
  }

  /// Draws the region for a picture of that size.
  [[nodiscard]] Region choose(ImageSize whole) const {
    const auto width = static_cast<double>(whole.width);
    const auto height = static_cast<double>(whole.height);
    const auto [least_ratio, most_ratio] = options_.ratio;
    for (int attempt = 0; attempt < 10; ++attempt) {
      const double area =
          width * height * detail::draw_uniform(options_.scale[0], options_.scale[1]);
      const double ratio =
          std::exp(detail::draw_uniform(std::log(least_ratio), std::log(most_ratio)));
      const ImageSize size{detail::rounded(std::sqrt(area * ratio)),
                           detail::rounded(std::sqrt(area / ratio))};
      if (size.width > 0 && size.width <= whole.width && size.height > 0 &&
          size.height <= whole.height)
        return detail::random_region(size, whole);
    }
    // The largest middle of allowed proportions.
    const auto side = [](double length) {
      return std::max<std::int64_t>(detail::rounded(length), 1);
    };
    const ImageSize size{side(std::min(width, height * most_ratio)),
                         side(std::min(height, width / least_ratio))};
    return {(whole.width - size.width) / 2, (whole.height - size.height) / 2, size.width,
            size.height};
  }

 private:
  RandomResizedCropOptions options_;
};

}  // namespace sconce

#pragma once

// Transforms that give the same picture every time. Each is a function of an `Image`, and a step of
// a `Pipeline`.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <sconce/vision/canvas.hpp>

namespace sconce {
namespace detail {

/// Halves go to the even neighbour, as in Python, so that sizes and offsets equal torchvision's.
inline std::int64_t rounded(double value) {
  return static_cast<std::int64_t>(value - std::remainder(value, 1.0));
}

inline Margins checked_margins(std::string_view who, const Margins& margins) {
  for (const std::int64_t margin : {margins.left, margins.top, margins.right, margins.bottom})
    OptionCheck{who}.require(margin >= 0 && margin <= usual_most_pixels, "each margin",
                             "from 0 to 200,000,000", margin);
  return margins;
}

/// What makes `inner` at least as large as `outer`. An odd pixel goes to the right or the bottom.
inline Margins centring(ImageSize inner, ImageSize outer) {
  const std::int64_t across = std::max<std::int64_t>(outer.width - inner.width, 0);
  const std::int64_t down = std::max<std::int64_t>(outer.height - inner.height, 0);
  return {across / 2, down / 2, across - across / 2, down - down / 2};
}

}  // namespace detail

/// Stretches to a size.
class Resize : public detail::ImageTransform<Resize> {
 public:
  explicit Resize(ImageSize size, ResizeFilter filter = ResizeFilter::bilinear)
      : size_{detail::checked_size("Resize", size)}, filter_{filter} {}
  Resize(std::int64_t width, std::int64_t height) : Resize{ImageSize{width, height}} {}
  void apply(detail::Canvas& canvas) const { canvas.resize(size_, filter_); }

 private:
  ImageSize size_;
  ResizeFilter filter_;
};

/// Scales so that the shorter side has `side` pixels. The longer is rounded down.
class ResizeShort : public detail::ImageTransform<ResizeShort> {
 public:
  explicit ResizeShort(std::int64_t side, ResizeFilter filter = ResizeFilter::bilinear)
      : side_{detail::checked_size("ResizeShort", side).width}, filter_{filter} {}

  void apply(detail::Canvas& canvas) const {
    const auto [width, height] = canvas.size();
    const std::int64_t shorter = std::min(width, height);
    canvas.resize({side_ * width / shorter, side_ * height / shorter}, filter_);
  }

 private:
  std::int64_t side_;
  ResizeFilter filter_;
};

/// Keeps a region, which must lie inside the picture.
class Crop : public detail::ImageTransform<Crop> {
 public:
  explicit Crop(const Region& region) : region_{region} {
    detail::checked_margins("Crop", {region.left, region.top});
    detail::checked_size("Crop", region.size());
  }

  void apply(detail::Canvas& canvas) const {
    const ImageSize least{region_.left + region_.width, region_.top + region_.height};
    if (least.width > canvas.size().width || least.height > canvas.size().height)
      detail::reject("Crop: expected a picture of at least ", least, ", got ", canvas.size());
    canvas.crop(region_);
  }

 private:
  Region region_;
};

/// Keeps the middle. A smaller picture is padded with black.
class CenterCrop : public detail::ImageTransform<CenterCrop> {
 public:
  explicit CenterCrop(ImageSize size) : size_{detail::checked_size("CenterCrop", size)} {}
  CenterCrop(std::int64_t width, std::int64_t height) : CenterCrop{ImageSize{width, height}} {}

  void apply(detail::Canvas& canvas) const {
    const ImageSize old = canvas.size();
    const ImageSize kept{std::min(old.width, size_.width), std::min(old.height, size_.height)};
    const auto half = [](std::int64_t spare) {
      return detail::rounded(static_cast<double>(spare) / 2);
    };
    canvas.crop(
        {half(old.width - kept.width), half(old.height - kept.height), kept.width, kept.height});
    canvas.pad(detail::centring(kept, size_), {});
  }

 private:
  ImageSize size_;
};

/// Adds a border.
class Pad : public detail::ImageTransform<Pad> {
 public:
  explicit Pad(const Margins& margins, Color color = {})
      : margins_{detail::checked_margins("Pad", margins)}, color_{color} {}
  explicit Pad(std::int64_t margin, Color color = {})
      : Pad{Margins{margin, margin, margin, margin}, color} {}
  void apply(detail::Canvas& canvas) const { canvas.pad(margins_, color_); }

 private:
  Margins margins_;
  Color color_;
};

/// Scales to fit inside a size, keeping the proportions, and pads the rest evenly.
class Letterbox : public detail::ImageTransform<Letterbox> {
 public:
  /// YOLO's grey.
  static constexpr Color usual_color{114, 114, 114};

  explicit Letterbox(ImageSize size, Color color = usual_color,
                     ResizeFilter filter = ResizeFilter::bilinear)
      : size_{detail::checked_size("Letterbox", size)}, color_{color}, filter_{filter} {}
  Letterbox(std::int64_t width, std::int64_t height) : Letterbox{ImageSize{width, height}} {}

  void apply(detail::Canvas& canvas) const {
    canvas.resize(fitted(canvas.size()), filter_);
    canvas.pad(detail::centring(canvas.size(), size_), color_);
  }

  /// Where `box`, found in the letterboxed picture, lies in one of the `original` size.
  [[nodiscard]] BoundingBox restore(const BoundingBox& box, ImageSize original) const {
    const double factor = 1 / scale(detail::checked_size("Letterbox", original));
    const Margins margins = detail::centring(fitted(original), size_);
    return detail::clipped(
        detail::moved(box, factor, factor, -factor * static_cast<double>(margins.left),
                      -factor * static_cast<double>(margins.top)),
        original);
  }

 private:
  [[nodiscard]] double scale(ImageSize original) const {
    return std::min(static_cast<double>(size_.width) / static_cast<double>(original.width),
                    static_cast<double>(size_.height) / static_cast<double>(original.height));
  }

  [[nodiscard]] ImageSize fitted(ImageSize original) const {
    const auto side = [&](std::int64_t length) {
      return std::max<std::int64_t>(detail::rounded(static_cast<double>(length) * scale(original)),
                                    1);
    };
    return {side(original.width), side(original.height)};
  }

  ImageSize size_;
  Color color_;
  ResizeFilter filter_;
};

struct FlipLeftRight : detail::ImageTransform<FlipLeftRight> {
  static void apply(detail::Canvas& canvas) { canvas.flip({.mirror_x = true}); }
};

struct FlipTopBottom : detail::ImageTransform<FlipTopBottom> {
  static void apply(detail::Canvas& canvas) { canvas.flip({.mirror_y = true}); }
};

}  // namespace sconce

#pragma once

#include <algorithm>
#include <cstdint>
#include <ostream>
#include <sconce/core/errors.hpp>
#include <string_view>

namespace sconce {

/// In pixels. One number gives a square.
struct ImageSize {
  std::int64_t width = 0;
  std::int64_t height = 0;

  ImageSize() = default;
  ImageSize(std::int64_t side) : width{side}, height{side} {}
  ImageSize(std::int64_t across, std::int64_t down) : width{across}, height{down} {}

  friend bool operator==(const ImageSize&, const ImageSize&) = default;
  friend std::ostream& operator<<(std::ostream& out, const ImageSize& size) {
    return out << size.width << 'x' << size.height;
  }
};

/// Whole pixels, counted from the top left.
struct Region {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t width = 0;
  std::int64_t height = 0;

  [[nodiscard]] ImageSize size() const { return {width, height}; }
};

/// The corners of a rectangle.
struct BoundingBox {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  friend bool operator==(const BoundingBox&, const BoundingBox&) = default;
};

/// An object in a picture, and its class.
struct LabelledBox {
  std::int64_t label = 0;
  BoundingBox box;

  friend bool operator==(const LabelledBox&, const LabelledBox&) = default;
};

namespace detail {

inline constexpr std::int64_t usual_most_pixels = 200'000'000;

inline bool is_within(ImageSize size, std::int64_t most_pixels) {
  return size.width > 0 && size.height > 0 && size.width <= most_pixels / size.height;
}

inline ImageSize checked_size(std::string_view who, ImageSize size) {
  OptionCheck{who}.require(is_within(size, usual_most_pixels), "the size",
                           "positive and at most 200 megapixels", size);
  return size;
}

/// Scales each coordinate, and then shifts it. A negative scale mirrors the box.
inline BoundingBox moved(const BoundingBox& box, double scale_x, double scale_y, double shift_x = 0,
                         double shift_y = 0) {
  const auto x = [&](float value) { return static_cast<float>(value * scale_x + shift_x); };
  const auto y = [&](float value) { return static_cast<float>(value * scale_y + shift_y); };
  return {std::min(x(box.left), x(box.right)), std::min(y(box.top), y(box.bottom)),
          std::max(x(box.left), x(box.right)), std::max(y(box.top), y(box.bottom))};
}

inline BoundingBox clipped(const BoundingBox& box, ImageSize size) {
  const auto x = [&](float value) {
    return std::clamp(value, 0.0F, static_cast<float>(size.width));
  };
  const auto y = [&](float value) {
    return std::clamp(value, 0.0F, static_cast<float>(size.height));
  };
  return {x(box.left), y(box.top), x(box.right), y(box.bottom)};
}

}  // namespace detail
}  // namespace sconce

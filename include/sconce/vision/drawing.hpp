#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <iomanip>
#include <optional>
#include <sconce/vision/detected_objects.hpp>
#include <sconce/vision/font.hpp>
#include <sconce/vision/pixels.hpp>
#include <string>
#include <vector>

namespace sconce::detail {

/// Draws on pixels that nothing else shares.
class BoxPainter {
 public:
  explicit BoxPainter(at::Tensor pixels) : pixels_{std::move(pixels)}, size_{size_of(pixels_)} {}

  /// All outlines first, so that none crosses a label.
  void draw(const DetectedObjects& found) {
    for (const DetectedObject& item : found) outline(item);
    for (const DetectedObject& item : found) label(item);
  }

 private:
  using Ink = std::array<std::uint8_t, 3>;

  /// Each is dark enough for white letters.
  static Ink ink_of(std::int64_t index) {
    constexpr std::array<Ink, 10> inks{{{200, 30, 30},
                                        {20, 90, 200},
                                        {20, 130, 50},
                                        {140, 50, 180},
                                        {190, 85, 0},
                                        {0, 125, 135},
                                        {190, 30, 125},
                                        {105, 110, 0},
                                        {70, 70, 150},
                                        {120, 75, 45}}};
    return inks[static_cast<std::uint64_t>(index) % inks.size()];
  }

  /// Letters and lines grow with the picture, so that they stay readable when it is shown whole.
  [[nodiscard]] std::int64_t scale() const {
    return std::max<std::int64_t>((std::max(size_.width, size_.height) + 350) / 700, 1);
  }

  [[nodiscard]] Region region_of(const DetectedObject& item) const {
    const auto [left, top, right, bottom] = clipped(moved(item.box, 1, 1), size_);
    return {std::lround(left), std::lround(top), std::lround(right) - std::lround(left),
            std::lround(bottom) - std::lround(top)};
  }

  void fill(const Region& region, Ink ink) const {
    for (std::int64_t y = std::max<std::int64_t>(region.top, 0);
         y < std::min(region.top + region.height, size_.height); ++y) {
      std::uint8_t* row = row_of(pixels_, y);
      for (std::int64_t x = std::max<std::int64_t>(region.left, 0);
           x < std::min(region.left + region.width, size_.width); ++x)
        std::copy(ink.begin(), ink.end(), row + 3 * x);
    }
  }

  void outline(const DetectedObject& item) const {
    const auto [left, top, width, height] = region_of(item);
    const std::int64_t line = std::min({scale() + 1, width, height});
    for (const Region& side : {Region{left, top, width, line},
                               {left, top + height - line, width, line},
                               {left, top, line, height},
                               {left + width - line, top, line, height}})
      fill(side, ink_of(item.index));
  }

  /// Above the box, or else the first place down it that hides no likelier object's label.
  [[nodiscard]] std::optional<Region> free_place(const Region& box, ImageSize size) const {
    Region place{std::max<std::int64_t>(std::min(box.left, size_.width - size.width), 0),
                 std::max<std::int64_t>(box.top - size.height, 0), size.width, size.height};
    const auto is_hit = [&](const Region& other) {
      return place.left < other.left + other.width && other.left < place.left + place.width &&
             place.top < other.top + other.height && other.top < place.top + place.height;
    };
    for (; place.top <= box.top + box.height; place.top += size.height) {
      if (std::none_of(plates_.begin(), plates_.end(), is_hit)) return place;
    }
    return std::nullopt;
  }

  void label(const DetectedObject& item) {
    constexpr std::size_t longest = 40;
    // The class's number says more than a row of empty squares would.
    std::u32string letters =
        font::letters(item.class_name).value_or(font::letters(text('#', item.index)).value_or(U""));
    if (letters.size() > longest) letters.replace(longest - 3, letters.size(), U"...");
    letters +=
        font::letters(text(' ', std::fixed, std::setprecision(2), item.probability)).value_or(U"");

    const std::int64_t dot = scale();
    const ImageSize plate{dot * (font::width * std::ssize(letters) + 4), dot * (font::height + 2)};
    const auto place = free_place(region_of(item), plate);
    if (!place) return;
    fill(plates_.emplace_back(*place), ink_of(item.index));
    const std::int64_t top = place->top;
    for (std::int64_t left = place->left + 2 * dot; const char32_t letter : letters) {
      for (std::int64_t i = 0; i < font::width * font::height; ++i) {
        const std::int64_t x = i % font::width;
        const std::int64_t y = i / font::width;
        if (font::is_inked(letter, x, y))
          fill({left + dot * x, top + dot * (y + 1), dot, dot}, {255, 255, 255});
      }
      left += dot * font::width;
    }
  }

  at::Tensor pixels_;
  ImageSize size_;
  std::vector<Region> plates_;
};

}  // namespace sconce::detail

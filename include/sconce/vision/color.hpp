#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <sconce/core/seed.hpp>
#include <sconce/vision/canvas.hpp>
#include <utility>

namespace sconce {

/// For `AdjustColor`, the factors, and a turn of the hue from -0.5 to 0.5.
struct ColorChange {
  double brightness = 1;
  double contrast = 1;
  double saturation = 1;
  double hue = 0;
};

/// For `ColorJitter`, how far each factor may be from 1, and the hue's turn from 0.
struct ColorJitterOptions {
  double brightness = 0;
  double contrast = 0;
  double saturation = 0;
  double hue = 0;
};

namespace detail {

using kernels::ColorStep;
using ColorOrder = std::array<ColorStep, 4>;
inline constexpr ColorOrder usual_color_order{ColorStep::brightness, ColorStep::contrast,
                                              ColorStep::saturation, ColorStep::hue};

/// In floats throughout, so that the steps' roundings do not add up.
inline void change_color(Canvas& canvas, const ColorChange& change, const ColorOrder& order) {
  const at::Tensor pixels = canvas.pixels();
  const at::Tensor planes = at::detail::empty_cpu({3, pixels.size(0), pixels.size(1)}, at::kFloat);
  to_planes(pixels, planes);
  for (const ColorStep step : order) {
    const double amount = std::array{change.brightness, change.contrast, change.saturation,
                                     change.hue}[static_cast<std::size_t>(step)];
    if (amount == (step == ColorStep::hue ? 0 : 1)) continue;
    run_kernel([&](auto isa) {
      change_color(isa, planes.mutable_data_ptr<float>(), planes.numel() / 3, step,
                   static_cast<float>(amount));
    });
  }
  canvas.replace(from_planes(planes));
}

inline void check_color(std::string_view who, const auto& amounts, double least_hue) {
  const OptionCheck check{who};
  check.non_negative("brightness", amounts.brightness);
  check.non_negative("contrast", amounts.contrast);
  check.non_negative("saturation", amounts.saturation);
  check.require(amounts.hue >= least_hue && amounts.hue <= 0.5, "hue",
                text("from ", least_hue, " to 0.5"), amounts.hue);
}

}  // namespace detail

/// Changes brightness, contrast, saturation and hue, in that order, by torchvision's formulas.
class AdjustColor : public detail::ImageTransform<AdjustColor> {
 public:
  explicit AdjustColor(const ColorChange& change) : change_{change} {
    detail::check_color("AdjustColor", change, -0.5);
  }
  void apply(detail::Canvas& canvas) const {
    detail::change_color(canvas, change_, detail::usual_color_order);
  }

 private:
  ColorChange change_;
};

/// As `AdjustColor`, by random amounts and in a random order.
class ColorJitter : public detail::ImageTransform<ColorJitter> {
 public:
  explicit ColorJitter(const ColorJitterOptions& options) : options_{options} {
    detail::check_color("ColorJitter", options, 0);
  }

  void apply(detail::Canvas& canvas) const {
    const auto factor = [](double spread) {
      return detail::draw_uniform(std::max(1 - spread, 0.0), 1 + spread);
    };
    const ColorChange change{factor(options_.brightness), factor(options_.contrast),
                             factor(options_.saturation),
                             detail::draw_uniform(-options_.hue, options_.hue)};
    detail::ColorOrder order = detail::usual_color_order;
    for (std::int64_t last = 3; last > 0; --last)
      std::swap(order[last], order[detail::draw_below(last + 1)]);
    detail::change_color(canvas, change, order);
  }

 private:
  ColorJitterOptions options_;
};

}  // namespace sconce

#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/activations.hpp>
#include <sconce/nn/adaptive_pooling.hpp>
#include <sconce/nn/dropout.hpp>
#include <sconce/zoo/parts.hpp>
#include <string>
#include <vector>

namespace sconce::zoo {

struct MobileNetOptions {
  /// With 0 there is no head, and the model gives its features.
  std::int64_t classes = 1000;
  /// Multiplies every count of channels.
  double width = 1;
  double dropout = 0.2;
};

/// torchvision's MobileNetV2: (B, 3, height, width) to logits. The head is "classifier.1".
class MobileNetV2 {
 public:
  using LoweredType = MobileNetV2;

  explicit MobileNetV2(const MobileNetOptions& options)
      : stem_{scaled(32, options.width), 3, 2},
        last_{scaled(1280, std::max(options.width, 1.0)), 1},
        dropout_{options.dropout},
        head_{detail::head_for("MobileNetV2", options.classes)} {
    constexpr std::array<std::array<std::int64_t, 4>, 7> stages{{{1, 16, 1, 1},
                                                                 {6, 24, 2, 2},
                                                                 {6, 32, 3, 2},
                                                                 {6, 64, 4, 2},
                                                                 {6, 96, 3, 1},
                                                                 {6, 160, 3, 2},
                                                                 {6, 320, 1, 1}}};
    std::int64_t inputs = scaled(32, options.width);
    for (const auto& [expansion, channels, count, first_stride] : stages) {
      const std::int64_t outputs = scaled(channels, options.width);
      for (std::int64_t i = 0; i < count; ++i, inputs = outputs) {
        const std::int64_t stride = i == 0 ? first_stride : 1;
        const std::int64_t wide = expansion * inputs;
        Unit& unit = units_.emplace_back(Unit{{}, {outputs, 1}, stride == 1 && inputs == outputs});
        if (expansion > 1) unit.steps.emplace_back(wide, 1);
        unit.steps.emplace_back(wide, 3, stride, wide);
      }
    }
  }

  void visit(Visitor& visitor) {
    visitor("features.0", stem_);
    for (std::size_t i = 0; i < units_.size(); ++i)
      visitor(detail::text("features.", i + 1, ".conv"), units_[i]);
    visitor(detail::text("features.", units_.size() + 1), last_);
    visitor("avgpool", average_);
    visitor("classifier.0", dropout_);
    visitor("classifier.1", head_);
  }

  template <Device D>
  NDArray<D> forward(const NDArray<D>& images, Context<D>& ctx) const {
    return detail::run_lowered<D>(*this, label_, images, ctx.pass());
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    constexpr auto relu6 = plan::Activation::relu6;
    const detail::Steps<D> steps{label_, pass, operations};
    steps.then(stem_, relu6);
    for (const Unit& unit : units_) {
      const auto body = [&] {
        for (const detail::ConvNorm& step : unit.steps) steps.then(step, relu6);
        steps.then(unit.projection);
      };
      unit.adds_input ? steps.residual(body, [] {}) : body();
    }
    steps.then(last_, relu6, average_);
    if (head_) steps.then(dropout_, *head_);
  }

 private:
  struct Unit {
    std::vector<detail::ConvNorm> steps;
    detail::ConvNorm projection;
    bool adds_input;

    void visit(Visitor& visitor) {
      visitor("", steps);
      projection.visit_as(visitor, std::to_string(steps.size()), std::to_string(steps.size() + 1));
    }
  };

  /// The nearest multiple of 8 that loses no more than a tenth.
  static std::int64_t scaled(std::int64_t channels, double width) {
    detail::OptionCheck{"MobileNetV2"}.require(width > 0 && width <= 100, "width", "in (0, 100]",
                                               width);
    const double exact = static_cast<double>(channels) * width;
    const std::int64_t nearest =
        std::max<std::int64_t>(static_cast<std::int64_t>(exact + 4) / 8 * 8, 8);
    return static_cast<double>(nearest) < 0.9 * exact ? nearest + 8 : nearest;
  }

  detail::BlockLabel label_{"MobileNetV2"};
  detail::ConvNorm stem_;
  std::vector<Unit> units_;
  detail::ConvNorm last_;
  GlobalAvgPool average_;
  Dropout dropout_;
  std::optional<Linear> head_;
};

inline MobileNetV2 mobilenet_v2(const MobileNetOptions& options = {}) {
  return MobileNetV2{options};
}

}  // namespace sconce::zoo

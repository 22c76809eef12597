#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/activations.hpp>
#include <sconce/nn/adaptive_pooling.hpp>
#include <sconce/nn/pooling.hpp>
#include <sconce/zoo/parts.hpp>
#include <vector>

namespace sconce::zoo {

struct ResNetOptions {
  /// With 0 there is no head, and the model gives its features.
  std::int64_t classes = 1000;
};

/// torchvision's ResNet: (B, 3, height, width) to logits. The head is "fc".
class ResNet {
 public:
  using LoweredType = ResNet;

  /// `depth` is 18, 34, 50, 101 or 152.
  ResNet(std::int64_t depth, const ResNetOptions& options)
      : head_{detail::head_for("ResNet", options.classes)} {
    const std::array<std::int64_t, 4> counts = units_of(depth);
    const bool bottleneck = depth >= 50;
    for (std::size_t stage = 0; stage < counts.size(); ++stage) {
      const std::int64_t width = std::array{64, 128, 256, 512}[stage];
      for (std::int64_t i = 0; i < counts[stage]; ++i) {
        const std::int64_t stride = i == 0 && stage > 0 ? 2 : 1;
        Unit& unit = stages_[stage].emplace_back();
        unit.steps = bottleneck ? Steps{{width, 1}, {width, 3, stride}, {4 * width, 1}}
                                : Steps{{width, 3, stride}, {width, 3}};
        if (i == 0 && (stage > 0 || bottleneck))
          unit.downsample.emplace(bottleneck ? 4 * width : width, 1, stride);
      }
    }
  }

  void visit(Visitor& visitor) {
    stem_.visit_as(visitor, "conv1", "bn1");
    visitor("maxpool", pool_);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage)
      visitor(detail::text("layer", stage + 1), stages_[stage]);
    visitor("avgpool", average_);
    visitor("fc", head_);
  }

  template <Device D>
  NDArray<D> forward(const NDArray<D>& images, Context<D>& ctx) const {
    return detail::run_lowered<D>(*this, label_, images, ctx.pass());
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    constexpr auto relu = plan::Activation::relu;
    const detail::Steps<D> steps{label_, pass, operations};
    steps.then(stem_, relu, pool_);
    for (const std::vector<Unit>& stage : stages_) {
      for (const Unit& unit : stage) {
        const auto body = [&] {
          steps.then(unit.steps[0]);
          for (std::size_t i = 1; i < unit.steps.size(); ++i) steps.then(relu, unit.steps[i]);
        };
        steps.residual(body, [&] { steps.then(unit.downsample); });
        steps.then(relu);
      }
    }
    steps.then(average_, head_);
  }

 private:
  using Steps = std::vector<detail::ConvNorm>;

  struct Unit {
    Steps steps;
    std::optional<detail::ConvNorm> downsample;

    void visit(Visitor& visitor) {
      for (std::size_t i = 0; i < steps.size(); ++i)
        steps[i].visit_as(visitor, detail::text("conv", i + 1), detail::text("bn", i + 1));
      visitor("downsample", downsample);
    }
  };

  static std::array<std::int64_t, 4> units_of(std::int64_t depth) {
    switch (depth) {
      case 18: return {2, 2, 2, 2};
      case 34:
      case 50: return {3, 4, 6, 3};
      case 101: return {3, 4, 23, 3};
      case 152: return {3, 8, 36, 3};
      default: detail::reject("ResNet: expected a depth of 18, 34, 50, 101 or 152, got ", depth);
    }
  }

  detail::BlockLabel label_{"ResNet"};
  detail::ConvNorm stem_{64, 7, 2};
  MaxPool2d pool_{{.kernel = 3, .stride = 2, .padding = 1}};
  std::array<std::vector<Unit>, 4> stages_;
  GlobalAvgPool average_;
  std::optional<Linear> head_;
};

inline ResNet resnet18(const ResNetOptions& options = {}) { return {18, options}; }
inline ResNet resnet34(const ResNetOptions& options = {}) { return {34, options}; }
inline ResNet resnet50(const ResNetOptions& options = {}) { return {50, options}; }
inline ResNet resnet101(const ResNetOptions& options = {}) { return {101, options}; }
inline ResNet resnet152(const ResNetOptions& options = {}) { return {152, options}; }

}  // namespace sconce::zoo

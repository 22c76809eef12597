#pragma once

#include <ATen/ops/group_norm.h>
#include <ATen/ops/rms_norm.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <sconce/nn/affine.hpp>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/layer_norm.hpp>
#include <vector>

namespace sconce {

struct LayerNormOptions {
  /// How many of the last axes are normalized together.
  std::int64_t axes = 1;
  double epsilon = 1e-5;
  /// Whether it learns a scale and, with `bias`, a shift.
  bool affine = true;
  bool bias = true;
};

/// Gives the last axes mean 0 and variance 1.
class LayerNorm : public detail::Layer<LayerNorm> {
 public:
  LayerNorm() : LayerNorm{LayerNormOptions{}} {}
  explicit LayerNorm(const LayerNormOptions& options)
      : Layer{"LayerNorm"},
        options_{options},
        affine_{check(),
                {.axes = options.axes,
                 .scale = options.affine,
                 .shift = options.affine && options.bias}} {
    check().positive("epsilon", options.epsilon);
  }
  void visit(Visitor& visitor) { affine_.visit(visitor); }

  /// For layers made of layers: the norm of the sum of two arrays of one shape.
  [[nodiscard]] at::Tensor run_on_sum(const at::Tensor& input, const at::Tensor& addend,
                                      const detail::Pass& pass) const {
    return observed(input, pass, [&] { return compute(input, pass, addend); });
  }

 private:
  friend Layer;

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass,
                                   const at::Tensor& addend = {}) const {
    const auto [sizes, weight, bias] = affine_.values(label(), input, -options_.axes, pass);
    return plan::normalize({input, addend, weight, bias, sizes, options_.epsilon}, pass.runtime);
  }

  LayerNormOptions options_;
  detail::Affine affine_;
};

struct RmsNormOptions {
  /// How many of the last axes are normalized together.
  std::int64_t axes = 1;
  double epsilon = std::numeric_limits<float>::epsilon();
  /// Whether it learns a scale.
  bool affine = true;
};

/// Divides the last axes by their root mean square.
class RmsNorm : public detail::Layer<RmsNorm> {
 public:
  RmsNorm() : RmsNorm{RmsNormOptions{}} {}
  explicit RmsNorm(const RmsNormOptions& options)
      : Layer{"RmsNorm"},
        options_{options},
        affine_{check(), {.axes = options.axes, .scale = options.affine, .shift = false}} {
    check().positive("epsilon", options.epsilon);
  }
  void visit(Visitor& visitor) { affine_.visit(visitor); }

 private:
  friend Layer;

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    const auto [sizes, weight, bias] = affine_.values(label(), input, -options_.axes, pass);
    return at::rms_norm(input, sizes, weight.defined() ? std::optional{weight} : std::nullopt,
                        options_.epsilon);
  }

  RmsNormOptions options_;
  detail::Affine affine_;
};

struct GroupNormOptions {
  std::int64_t groups = 0;
  double epsilon = 1e-5;
  /// Whether it learns a scale and a shift for each channel.
  bool affine = true;
};

/// Gives each group of channels, in each record of (B, channels, ...), mean 0 and variance 1.
class GroupNorm : public detail::Layer<GroupNorm> {
 public:
  explicit GroupNorm(std::int64_t groups) : GroupNorm{GroupNormOptions{.groups = groups}} {}
  explicit GroupNorm(const GroupNormOptions& options)
      : Layer{"GroupNorm"},
        options_{options},
        affine_{check(), {.scale = options.affine, .shift = options.affine}} {
    check().positive("groups", static_cast<double>(options.groups));
    check().positive("epsilon", options.epsilon);
  }
  void visit(Visitor& visitor) { affine_.visit(visitor); }

 private:
  friend Layer;

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    if (input.dim() < 2 || input.size(1) % options_.groups != 0) {
      expected(input, "(batch, channels, ...) with channels that divide into ", options_.groups,
               " groups");
    }
    const auto [sizes, weight, bias] = affine_.values(label(), input, 1, pass);
    return at::group_norm(input, options_.groups, weight, bias, options_.epsilon);
  }

  GroupNormOptions options_;
  detail::Affine affine_;
};

}  // namespace sconce

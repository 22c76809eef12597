#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/context.hpp>
#include <sconce/nn/visitor.hpp>
#include <vector>

namespace sconce::detail {

/// The values of a parameter that has one for each position of some axes of `input`.
inline const at::Tensor& values_over(const BlockLabel& label, const Parameter& parameter,
                                     c10::IntArrayRef sizes, const at::Tensor& input,
                                     const Pass& pass) {
  const at::Tensor& values = pass.values(parameter, Shape{sizes}, &label);
  if (values.sizes() != sizes) {
    reject_in(label, "expected ",
              values.dim() == 1 ? text(values.size(0), " channels")
                                : text("features of shape ", shape_of(values)),
              ", got shape ", shape_of(input));
  }
  // Norms keep float32 weights under mixed precision, but need floats all the same.
  check_precision(label, input, values);
  return values;
}

/// A normalization's learned scale and shift, either of which may be absent.
class Affine {
 public:
  struct Options {
    std::int64_t axes = 1;
    bool scale = true;
    bool shift = true;
  };
  struct Values {
    c10::IntArrayRef sizes;
    at::Tensor weight, bias;
  };

  Affine(const OptionCheck& check, Options options) : axes_{options.axes} {
    check.require(axes_ >= 1 && axes_ <= 64, "axes", "from 1 to 64", axes_);
    const Shape shape{std::vector<std::int64_t>(static_cast<std::size_t>(axes_), Shape::unknown)};
    if (options.scale) weight_.emplace(ParameterType::gamma, shape);
    if (options.shift) bias_.emplace(ParameterType::beta, shape);
  }

  void visit(Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

  [[nodiscard]] const std::optional<Parameter>& weight() const { return weight_; }
  [[nodiscard]] const std::optional<Parameter>& bias() const { return bias_; }

  /// For the axes of `input` that start at `first`.
  [[nodiscard]] Values values(const BlockLabel& label, const at::Tensor& input, std::int64_t first,
                              const Pass& pass) const {
    if (first < 0) first += input.dim();
    if (first < 0 || first + axes_ > input.dim()) {
      reject_in(label, "expected ", std::max(first, std::int64_t{0}) + axes_,
                " or more axes, got shape ", shape_of(input));
    }
    const auto sizes =
        input.sizes().slice(static_cast<std::size_t>(first), static_cast<std::size_t>(axes_));
    const auto of = [&](const std::optional<Parameter>& parameter) {
      return parameter ? values_over(label, *parameter, sizes, input, pass) : at::Tensor{};
    };
    return {sizes, of(weight_), of(bias_)};
  }

 private:
  std::int64_t axes_;
  std::optional<Parameter> weight_;
  std::optional<Parameter> bias_;
};

}  // namespace sconce::detail

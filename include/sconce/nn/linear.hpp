#pragma once

#include <cstdint>
#include <optional>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/dense_chain.hpp>
#include <utility>

namespace sconce {

struct LinearOptions {
  std::int64_t units = 0;
  bool bias = true;
};

/// `x W^T + b` over the last axis: (..., features) to (..., units). The weight is (units,
/// features).
class Linear : public detail::Layer<Linear> {
 public:
  using LoweredType = Linear;

  explicit Linear(std::int64_t units) : Linear{LinearOptions{.units = units}} {}
  explicit Linear(const LinearOptions& options)
      : Layer{"Linear"},
        units_{options.units},
        weight_{ParameterType::weight, {units_, Shape::unknown}} {
    check().positive("units", static_cast<double>(units_));
    if (options.bias) bias_.emplace(ParameterType::bias, Shape{units_});
  }

  void visit(Visitor& visitor) {
    visitor("weight", weight_);
    visitor("bias", bias_);
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    operations.push_back(described(operation(pass, Shape::unknown), &plan::DenseChain::take, pass));
  }

 private:
  friend Layer;

  [[nodiscard]] plan::Linear operation(const detail::Pass& pass, std::int64_t features) const {
    return {pass.values(weight_, {units_, features}, &label()), pass.values(bias_), &label()};
  }

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    if (input.dim() == 0) expected(input, "an axis of features");
    plan::DenseChain chain;
    chain.add(operation(pass, input.size(-1)));
    return std::move(chain).run({input}, pass.runtime);
  }

  std::int64_t units_;
  Parameter weight_;
  std::optional<Parameter> bias_;
};

}  // namespace sconce

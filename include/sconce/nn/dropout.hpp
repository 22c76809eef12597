#pragma once

#include <ATen/ops/dropout.h>

#include <sconce/nn/layer.hpp>

namespace sconce {

/// In training, sets each element to 0 with probability `rate`, and scales the rest to keep the
/// mean.
class Dropout : public detail::Layer<Dropout> {
 public:
  using LoweredType = Dropout;

  Dropout() : Dropout{0.5} {}
  explicit Dropout(double rate) : Layer{"Dropout"}, rate_{rate} { check().fraction("rate", rate); }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    if (pass.training() && rate_ > 0)
      operations.push_back(described(plan::Opaque{}, nullptr, pass));
  }

 private:
  friend Layer;

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    return pass.training() && rate_ > 0 ? at::dropout(input, rate_, true) : input;
  }

  double rate_;
};

}  // namespace sconce

#pragma once

#include <ATen/ops/elu.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/hardsigmoid.h>
#include <ATen/ops/hardswish.h>
#include <ATen/ops/leaky_relu.h>
#include <ATen/ops/mish.h>
#include <ATen/ops/relu6.h>
#include <ATen/ops/selu.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>

#include <cstdint>
#include <sconce/nn/block.hpp>
#include <sconce/plan/reference.hpp>

// Each activation is a function, for use in `forward`, and a block that calls it. All have the
// values of PyTorch's function of the same name.

namespace sconce {
namespace detail {

template <Device D>
NDArray<D> activate(std::string_view who, const NDArray<D>& x, const auto& function) {
  return NDArray<D>{call<D>(who, function, x)};
}

/// Gives a block `forward`, from its call operator.
template <class Derived>
struct Activation {
  template <Device D, Device Weights>
  NDArray<D> forward(const NDArray<D>& x, Context<Weights>& /*context*/) const {
    require_same_device<D, Weights>();
    return static_cast<const Derived&>(*this)(x);
  }
};

/// One that kernels can apply as they store a result.
template <class Derived, plan::Activation Kind>
struct FusableActivation : Activation<Derived> {
  using LoweredType = Derived;
  template <Device D>
  void lower(const Pass& /*pass*/, plan::Operations& operations) const {
    operations.push_back(plan::operation_of(Kind));
  }
};

}  // namespace detail

/// Whether `gelu` uses the error function or its tanh approximation.
enum class GeluForm : std::uint8_t { exact, tanh };

/// max(x, 0)
template <Device D>
NDArray<D> relu(const NDArray<D>& x) {
  return detail::activate("relu", x, &at::Tensor::relu);
}
/// min(max(x, 0), 6)
template <Device D>
NDArray<D> relu6(const NDArray<D>& x) {
  return detail::activate("relu6", x, &at::relu6);
}
/// x above 0, and slope * x below.
template <Device D>
NDArray<D> leaky_relu(const NDArray<D>& x, double slope = 0.01) {
  return detail::activate("leaky_relu", x, [&](auto& a) { return at::leaky_relu(a, slope); });
}
/// x above 0, and alpha * (e^x - 1) below.
template <Device D>
NDArray<D> elu(const NDArray<D>& x, double alpha = 1) {
  return detail::activate("elu", x, [&](auto& a) { return at::elu(a, alpha); });
}
/// `elu`, scaled to keep unit variance.
template <Device D>
NDArray<D> selu(const NDArray<D>& x) {
  return detail::activate("selu", x, &at::selu);
}
/// x times the normal distribution function of x.
template <Device D>
NDArray<D> gelu(const NDArray<D>& x, GeluForm form = GeluForm::exact) {
  return detail::activate(
      "gelu", x, [&](auto& a) { return at::gelu(a, form == GeluForm::tanh ? "tanh" : "none"); });
}
/// 1 / (1 + e^-x)
template <Device D>
NDArray<D> sigmoid(const NDArray<D>& x) {
  return detail::activate("sigmoid", x, &at::Tensor::sigmoid);
}
/// The hyperbolic tangent.
template <Device D>
NDArray<D> tanh(const NDArray<D>& x) {
  return detail::activate("tanh", x, &at::Tensor::tanh);
}
/// x * sigmoid(x), which DJL calls swish.
template <Device D>
NDArray<D> silu(const NDArray<D>& x) {
  return detail::activate("silu", x, &at::silu);
}
/// x * tanh(softplus(x))
template <Device D>
NDArray<D> mish(const NDArray<D>& x) {
  return detail::activate("mish", x, &at::mish);
}
/// ln(1 + e^x)
template <Device D>
NDArray<D> softplus(const NDArray<D>& x) {
  return detail::activate("softplus", x, [](auto& a) { return at::softplus(a); });
}
/// x / (1 + |x|)
template <Device D>
NDArray<D> softsign(const NDArray<D>& x) {
  return x / (x.abs() + 1);
}
/// relu6(x + 3) / 6
template <Device D>
NDArray<D> hard_sigmoid(const NDArray<D>& x) {
  return detail::activate("hard_sigmoid", x, &at::hardsigmoid);
}
/// x * hard_sigmoid(x)
template <Device D>
NDArray<D> hard_swish(const NDArray<D>& x) {
  return detail::activate("hard_swish", x, &at::hardswish);
}

struct Relu : detail::FusableActivation<Relu, plan::Activation::relu> {
  auto operator()(const Array auto& x) const { return relu(x); }
};
struct Relu6 : detail::FusableActivation<Relu6, plan::Activation::relu6> {
  auto operator()(const Array auto& x) const { return relu6(x); }
};
struct Selu : detail::Activation<Selu> {
  auto operator()(const Array auto& x) const { return selu(x); }
};
struct Sigmoid : detail::Activation<Sigmoid> {
  auto operator()(const Array auto& x) const { return sigmoid(x); }
};
struct Tanh : detail::Activation<Tanh> {
  auto operator()(const Array auto& x) const { return tanh(x); }
};
struct Silu : detail::FusableActivation<Silu, plan::Activation::silu> {
  auto operator()(const Array auto& x) const { return silu(x); }
};
struct Mish : detail::Activation<Mish> {
  auto operator()(const Array auto& x) const { return mish(x); }
};
struct Softplus : detail::Activation<Softplus> {
  auto operator()(const Array auto& x) const { return softplus(x); }
};
struct Softsign : detail::Activation<Softsign> {
  auto operator()(const Array auto& x) const { return softsign(x); }
};
struct HardSigmoid : detail::Activation<HardSigmoid> {
  auto operator()(const Array auto& x) const { return hard_sigmoid(x); }
};
struct HardSwish : detail::Activation<HardSwish> {
  auto operator()(const Array auto& x) const { return hard_swish(x); }
};

class LeakyRelu : public detail::Activation<LeakyRelu> {
 public:
  LeakyRelu() = default;
  explicit LeakyRelu(double slope) : slope_{slope} {
    detail::OptionCheck{"LeakyRelu"}.non_negative("slope", slope);
  }
  auto operator()(const Array auto& x) const { return leaky_relu(x, slope_); }

 private:
  double slope_ = 0.01;
};

class Elu : public detail::Activation<Elu> {
 public:
  Elu() = default;
  explicit Elu(double alpha) : alpha_{alpha} {
    detail::OptionCheck{"Elu"}.non_negative("alpha", alpha);
  }
  auto operator()(const Array auto& x) const { return elu(x, alpha_); }

 private:
  double alpha_ = 1;
};

class Gelu : public detail::Activation<Gelu> {
 public:
  Gelu() = default;
  explicit Gelu(GeluForm form) : form_{form} {}
  auto operator()(const Array auto& x) const { return gelu(x, form_); }

 private:
  GeluForm form_ = GeluForm::exact;
};

class Softmax : public detail::Activation<Softmax> {
 public:
  Softmax() = default;
  explicit Softmax(std::int64_t axis) : axis_{axis} {}
  auto operator()(const Array auto& x) const { return x.softmax(axis_); }

 private:
  std::int64_t axis_ = -1;
};

}  // namespace sconce

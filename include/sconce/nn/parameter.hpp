#pragma once

#include <ATen/core/Tensor.h>
#include <c10/core/InferenceMode.h>

#include <cstdint>
#include <sconce/core/shape.hpp>
#include <sconce/ndarray/ndarray.hpp>
#include <sconce/nn/initializers.hpp>
#include <string>
#include <utility>

namespace sconce {

/// A parameter's role, which gives its default initializer and says whether it is trained.
enum class ParameterType : std::uint8_t {
  weight,        ///< Trained; starts from `HeInitializer`.
  bias,          ///< Trained; starts at 0.
  gamma,         ///< A scale. Trained; starts at 1.
  beta,          ///< A shift. Trained; starts at 0.
  other,         ///< Trained; starts at 0.
  running_mean,  ///< Saved but not trained; starts at 0.
  running_var,   ///< Saved but not trained; starts at 1.
  buffer,        ///< Saved but not trained; starts at 0.
  counter,       ///< As `buffer`, but int64. The others are float32.
};

namespace detail {
class ForeignWeights;
class ParameterTable;
class Pass;
}  // namespace detail

/// An array that belongs to a block and is saved with it. It is a value: a copy has its own memory.
class Parameter {
 public:
  /// Sizes that depend on the input are `Shape::unknown`. An `initializer` replaces the type's.
  Parameter(ParameterType type, Shape shape, AnyInitializer initializer = {})
      : type_{type}, declared_{std::move(shape)}, initializer_{std::move(initializer)} {}

  Parameter(const Parameter& other) : Parameter{other.type_, other.declared_, other.initializer_} {
    const c10::InferenceMode trainable_copy{false};
    frozen_ = other.frozen_;
    if (other.tensor_.defined()) adopt(other.tensor_.detach().clone());
  }
  Parameter& operator=(const Parameter& other) { return *this = Parameter{other}; }
  Parameter(Parameter&&) = default;
  Parameter& operator=(Parameter&&) = default;
  ~Parameter() = default;

  /// The dotted name within its model, as PyTorch would give it.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] ParameterType type() const { return type_; }
  [[nodiscard]] DataType data_type() const {
    if (initialized()) return detail::type_of(tensor());
    return type_ == ParameterType::counter ? DataType::int64 : DataType::float32;
  }
  [[nodiscard]] bool initialized() const { return holder().tensor_.defined(); }
  /// Whether its type is one that optimizers update, unlike running statistics.
  [[nodiscard]] bool learned() const { return type_ < ParameterType::running_mean; }
  /// Whether `Model::freeze` keeps it as it is.
  [[nodiscard]] bool frozen() const { return holder().frozen_; }
  [[nodiscard]] bool trainable() const { return learned() && !frozen(); }
  /// The shape, with unknown sizes until it is initialized.
  [[nodiscard]] Shape shape() const {
    return initialized() ? detail::shape_of(tensor()) : declared_;
  }

  /// The values themselves, as a LibTorch tensor. Throws before initialization.
  [[nodiscard]] const at::Tensor& tensor() const {
    if (!initialized()) {
      detail::reject("Parameter \"", name_,
                     "\" has no values yet; call initialize(shape) or load(path) first");
    }
    return holder().tensor_;
  }

  /// The values themselves, with their gradient. Throws if they are not on a `D`.
  template <Device D = Cpu>
  [[nodiscard]] NDArray<D> array() const {
    return NDArray<D>{tensor()};
  }

 private:
  friend detail::ForeignWeights;
  friend detail::ParameterTable;
  friend detail::Pass;

  /// A parameter whose values are a module's own tensor.
  static Parameter around(ParameterType type, at::Tensor tensor) {
    Parameter parameter{type, detail::shape_of(tensor)};
    parameter.frozen_ = parameter.learned() && !tensor.requires_grad();
    parameter.tensor_ = std::move(tensor);
    return parameter;
  }

  void freeze_as(const Parameter& other) {
    frozen_ = other.frozen();
    adopt(tensor_);
  }

  /// The parameter that has the values: this one, unless it is tied to another.
  [[nodiscard]] const Parameter& holder() const { return leader_ == nullptr ? *this : *leader_; }

  void adopt(at::Tensor values) const {
    tensor_ = std::move(values);
    tensor_.requires_grad_(trainable());
  }

  ParameterType type_;
  Shape declared_;
  AnyInitializer initializer_;
  bool frozen_ = false;
  std::string name_;
  const detail::ParameterTable* owner_ = nullptr;
  const Parameter* leader_ = nullptr;
  // Filled through a const block by the one dry run that infers its size.
  mutable at::Tensor tensor_;
};

}  // namespace sconce

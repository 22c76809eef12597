#pragma once

#include <c10/core/Device.h>

#include <cstdint>
#include <sconce/core/block_label.hpp>
#include <sconce/nn/parameter.hpp>
#include <sconce/nn/parameter_filter.hpp>
#include <sconce/nn/trace.hpp>
#include <sconce/plan/runtime.hpp>
#include <span>

namespace sconce {
namespace detail {

enum class Mode : std::uint8_t { inference, training, initializing };

/// One forward pass, without its device tag.
class Pass {
 public:
  Mode mode;
  c10::Device device;
  const ParameterTable* owner;
  const plan::Runtime& runtime;
  std::span<const InitializerRule> initializers{};
  Trace* trace = nullptr;

  [[nodiscard]] bool training() const { return mode == Mode::training; }
  [[nodiscard]] bool initializing() const { return mode == Mode::initializing; }

  /// An operation's name, which only a log needs.
  template <class... Parts>
  [[nodiscard]] std::string logged(const Parts&... name) const {
    return runtime.log == nullptr ? std::string{} : text(name...);
  }

  /// The values of `parameter`, for `user`. The dry run makes them with the shape `inferred`.
  [[nodiscard]] const at::Tensor& values(const Parameter& parameter, const Shape& inferred,
                                         const BlockLabel* user = nullptr) const {
    if (parameter.owner_ != owner) {
      const std::string problem = text(
          "a parameter of shape ", parameter.shape(),
          " was used but is not part of the model, so it would never be trained or saved; list "
          "it, and each block that holds it, in void visit(Visitor& v)");
      if (user == nullptr) reject(problem);
      reject_in(*user, problem);
    }
    if (initializing() && !parameter.initialized()) create(parameter.holder(), inferred);
    if (parameter.leader_ != nullptr && !parameter.declared_.admits(parameter.tensor().sizes())) {
      reject_in({"Parameter", parameter.name()}, "expected to be tied to shape ",
                parameter.declared_, ", got \"", parameter.leader_->name(), "\" of ",
                parameter.shape());
    }
    return parameter.tensor();
  }

  [[nodiscard]] const at::Tensor& values(const Parameter& parameter,
                                         const BlockLabel* user = nullptr) const {
    return values(parameter, parameter.declared_, user);
  }

  /// The values of a parameter that the block may lack, or an undefined tensor.
  [[nodiscard]] at::Tensor values(const std::optional<Parameter>& parameter) const {
    return parameter ? values(*parameter) : at::Tensor{};
  }

 private:
  [[nodiscard]] NDArray<Cpu> first_values(const Parameter& parameter, const Shape& shape) const {
    for (auto rule = initializers.rbegin(); rule != initializers.rend(); ++rule) {
      if (rule->filter(parameter) && is_configurable(parameter, *rule))
        return rule->initializer(shape);
    }
    if (parameter.initializer_) return parameter.initializer_(shape);
    if (parameter.type() == ParameterType::weight) return HeInitializer{}(shape);
    const bool scales =
        parameter.type() == ParameterType::gamma || parameter.type() == ParameterType::running_var;
    return full(shape, scales ? 1 : 0);
  }

  /// A rule for a whole block must not randomize its running statistics.
  static bool is_configurable(const Parameter& parameter, const InitializerRule& rule) {
    return parameter.learned() || rule.filter.path().empty() ||
           rule.filter.path() == parameter.name();
  }

  void create(const Parameter& parameter, const Shape& shape) const {
    const BlockLabel label{"Parameter", parameter.name()};
    if (shape.elements() <= 0 || !parameter.declared_.admits(shape.sizes())) {
      reject_in(label, "expected known, positive sizes that fit ", parameter.declared_, ", got ",
                shape);
    }
    at::Tensor values;
    try {
      values = first_values(parameter, shape).tensor();
    } catch (const std::invalid_argument& error) {
      reject_in(label, error.what());
    }
    if (shape_of(values) != shape) {
      reject_in(label, "expected shape ", shape, " from its initializer, got ", describe(values));
    }
    // Always a copy: an initializer may hand out one array many times.
    parameter.adopt(values.detach().to(device, to_torch(parameter.data_type()), false, true,
                                       c10::MemoryFormat::Contiguous));
  }
};

}  // namespace detail

/// Passed through a model's `forward` calls. It carries the mode and hands out weights, so inputs
/// and weights cannot be on different kinds of device.
template <Device D>
class Context {
 public:
  explicit Context(const detail::Pass& pass) : pass_{&pass} {}

  /// True under `Trainer::forward`, where dropout and batch statistics apply.
  [[nodiscard]] bool training() const { return pass_->training(); }

  [[nodiscard]] D device() const { return detail::tag_of<D>(pass_->device); }

  /// The values of a parameter whose whole shape was declared.
  [[nodiscard]] NDArray<D> weight(const Parameter& parameter) const {
    return NDArray<D>{pass_->values(parameter)};
  }

  /// The values of a parameter that must have `shape`. The first call, in `initialize`, sizes it.
  [[nodiscard]] NDArray<D> weight(const Parameter& parameter, const Shape& shape) const {
    const at::Tensor& values = pass_->values(parameter, shape);
    if (values.sizes() != shape.sizes()) {
      detail::reject_in({"Parameter", parameter.name()}, "expected an input that needs shape ",
                        parameter.shape(), ", got one that needs ", shape);
    }
    return NDArray<D>{values};
  }

  /// For the library's own blocks.
  [[nodiscard]] const detail::Pass& pass() const { return *pass_; }

 private:
  const detail::Pass* pass_;
};

}  // namespace sconce

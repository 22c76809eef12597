#pragma once

// Not part of <sconce/sconce.hpp>, because LibTorch's module header is slow to compile.

#include <c10/util/ScopeExit.h>
#include <torch/nn/module.h>

#include <concepts>
#include <functional>
#include <memory>
#include <sconce/nn/foreign_weights.hpp>
#include <sconce/nn/layer.hpp>
#include <string>
#include <utility>

namespace sconce {

/// An existing `torch::nn` module as a block, with its own names and weights. Its `forward` takes
/// and gives one tensor.
class TorchModule : public detail::Layer<TorchModule> {
 public:
  /// From a copy of a module that can `clone()`, as all of LibTorch's own can.
  template <class Holder>
    requires requires { typename Holder::ContainedType; }
  explicit TorchModule(const Holder& module)
      : TorchModule{[original = module.ptr()->clone()] {
          return std::dynamic_pointer_cast<typename Holder::ContainedType>(original->clone());
        }} {}

  /// From a function that makes a new module each time, as a holder or a `shared_ptr`.
  template <class Factory>
    requires(!requires { typename Factory::ContainedType; }) && std::invocable<const Factory&>
  explicit TorchModule(Factory factory)
      : Layer{"TorchModule"},
        make_{[factory = std::move(factory)] { return instance_of(factory()); }} {
    bind();
  }

  TorchModule(const TorchModule& other) : Layer{other}, make_{other.make_} {
    const c10::InferenceMode trainable_copy{false};
    bind();
    if (instance_.module == other.instance_.module) {
      detail::reject(
          "TorchModule: expected a function that makes a new module, got the same one twice");
    }
    weights_.copy_values(other.weights_);
    weights_.freeze_as(other.weights_);
  }
  TorchModule& operator=(const TorchModule& other) { return *this = TorchModule{other}; }
  TorchModule(TorchModule&&) = default;
  TorchModule& operator=(TorchModule&&) = default;
  ~TorchModule() = default;

  void visit(Visitor& visitor) { weights_.visit(visitor); }

 private:
  friend Layer;

  struct Instance {
    std::shared_ptr<torch::nn::Module> module;
    std::function<at::Tensor(const at::Tensor&)> forward;
  };

  static Instance instance_of(const auto& made) {
    if constexpr (requires { made.ptr(); }) {
      return instance_of(made.ptr());
    } else {
      return {made, [made](const at::Tensor& input) -> at::Tensor { return made->forward(input); }};
    }
  }

  void bind() {
    instance_ = make_();
    instance_.module->eval();
    weights_.bind(*instance_.module,
                  [](const auto& item) { return std::pair{item.key(), item.value()}; });
  }

  /// Leaves the module in inference mode, so that threads which predict write nothing.
  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    weights_.require_listed(pass, label());
    if (!pass.training()) return instance_.forward(input);
    const auto restore = c10::make_scope_exit([&] { instance_.module->eval(); });
    instance_.module->train();
    for (const std::string& norm : weights_.frozen_norms())
      instance_.module->named_modules()[norm]->eval();
    return instance_.forward(input);
  }

  std::function<Instance()> make_;
  Instance instance_;
  detail::ForeignWeights weights_;
};

}  // namespace sconce

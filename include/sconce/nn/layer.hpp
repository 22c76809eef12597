#pragma once

#include <cstdint>
#include <sconce/nn/block.hpp>
#include <sconce/nn/lowering.hpp>
#include <string_view>

namespace sconce::detail {

/// What the library's layers share. Their logic is `Derived::compute(input, pass)` on tensors, so
/// it compiles once for all devices.
class LayerBase : public Labelled {
 protected:
  using Labelled::Labelled;

  template <class... Parts>
  [[noreturn]] void expected(const at::Tensor& input, const Parts&... what) const {
    reject_in(label(), "expected ", what..., ", got shape ", shape_of(input));
  }

  [[nodiscard]] OptionCheck check() const { return OptionCheck{label().kind}; }

  /// Runs `compute` with this layer's name in its errors and its row in a summary.
  template <class Input>
  auto observed(const Input& input, const Pass& pass, const auto& compute) const {
    try {
      if (pass.trace == nullptr) return compute();
      return pass.trace->record(label(), compute);
    } catch (const std::exception&) {
      rethrow_in(label(), Tensors{input});
    }
  }
};

/// The base of layers with one input and one output.
template <class Derived>
class Layer : public LayerBase {
 public:
  template <Device D, Device Weights>
  NDArray<D> forward(const NDArray<D>& input, Context<Weights>& context) const {
    require_same_device<D, Weights>();
    return NDArray<D>{run(input.tensor(), context.pass())};
  }

  /// For layers made of layers.
  [[nodiscard]] at::Tensor run(const at::Tensor& input, const Pass& pass) const {
    if (!Lowerable<Derived> || pass.initializing()) return run_plainly(input, pass);
    plan::Operations operations;
    append_to(operations, pass);
    return plan::run(operations, {input}, pass.runtime).front();
  }

  /// For layers that run several layers as one plan.
  void append_to(plan::Operations& operations, const Pass& pass) const {
    if constexpr (Lowerable<Derived>) {
      // The dry run has no weights to describe yet.
      if (!pass.initializing())
        return static_cast<const Derived&>(*this).template lower<Cpu>(pass, operations);
    }
    operations.push_back(described(plan::Opaque{}, nullptr, pass));
  }

 private:
  friend Derived;
  explicit Layer(std::string_view kind) : LayerBase{kind} {}

  [[nodiscard]] at::Tensor run_plainly(const at::Tensor& input, const Pass& pass) const {
    return observed(input, pass,
                    [&] { return static_cast<const Derived&>(*this).compute(input, pass); });
  }

  /// This layer as an operation, which falls back on `compute`.
  [[nodiscard]] plan::Operation described(plan::Meaning meaning, void (*step)(plan::Progress&),
                                          const Pass& pass) const {
    const auto plain = [this, &pass](const Tensors& inputs) {
      return Tensors{run_plainly(sole_input(label(), inputs), pass)};
    };
    return {std::move(meaning), plain, step, pass.logged(label())};
  }
};

/// The base of layers with any number of inputs and outputs.
template <class Derived>
class ListLayer : public LayerBase {
 public:
  static constexpr bool takes_lists = true;

  /// Gives an `NDArray` for an `NDArray`, and an `NDList` for an `NDList`.
  template <Arrays Input, Device D>
  Input forward(const Input& input, Context<D>& context) const {
    return tagged<Input>(run(untagged<D>(input), context.pass()), label());
  }

  /// For layers made of layers.
  [[nodiscard]] Tensors run(const Tensors& inputs, const Pass& pass) const {
    return observed(inputs, pass,
                    [&] { return static_cast<const Derived&>(*this).compute(inputs, pass); });
  }

 private:
  friend Derived;
  explicit ListLayer(std::string_view kind) : LayerBase{kind} {}
};

}  // namespace sconce::detail

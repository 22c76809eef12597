#pragma once

// Reads the nodes of a TorchScript graph as the plan's operations.

#include <torch/csrc/jit/ir/ir.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/model/script_attributes.hpp>
#include <sconce/plan/convolution_step.hpp>
#include <sconce/plan/dense_chain.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

/// A node whose arguments, but for the first, are constants or attributes of a given `module`.
class ScriptCall {
 public:
  static std::optional<plan::Operation> operation_of(const torch::jit::Node& node,
                                                     const torch::jit::Module* module) {
    if (!node.kind().is_aten() || node.inputs().empty() || node.outputs().size() != 1) return {};
    ScriptCall call;
    for (const torch::jit::Value* input : node.inputs().slice(1)) {
      std::optional<c10::IValue> known =
          module == nullptr ? torch::jit::toIValue(input) : known_value(input, *module);
      // A list among the attributes may be changed in place.
      if (!known || (known->isList() && input->node()->kind() != c10::prim::Constant)) return {};
      call.arguments_.push_back(std::move(*known));
    }
    const std::string_view name = node.kind().toUnqualString();
    if (name == "conv2d") return call.convolution(6);
    if (name == "_convolution" && !call.arguments_.at(6).toBool()) return call.convolution(8);
    if (name == "batch_norm") return call.norm();
    if (name == "max_pool2d") return call.max_pool();
    if (name == "linear") return call.linear();
    return call.activation(name.ends_with('_') ? name.substr(0, name.size() - 1) : name);
  }

 private:
  using Result = std::optional<plan::Operation>;

  static plan::Operation described(const auto& meaning, void (*step)(plan::Progress&),
                                   const char* name) {
    const auto plain = [meaning](const Tensors& inputs) {
      return Tensors{plan::reference(meaning, inputs.front())};
    };
    return {meaning, plain, step, name};
  }

  [[nodiscard]] at::Tensor tensor(std::size_t i) const {
    return arguments_.at(i).isTensor() ? arguments_[i].toTensor() : at::Tensor{};
  }

  /// Empty unless it is one or two sizes of `least` or more.
  [[nodiscard]] std::vector<std::int64_t> sizes(std::size_t i, std::int64_t least) const {
    if (!arguments_.at(i).isIntList()) return {};
    std::vector<std::int64_t> all = arguments_[i].toIntVector();
    if (all.size() > 2 ||
        std::any_of(all.begin(), all.end(), [&](auto size) { return size < least; }))
      all.clear();
    return all;
  }

  /// The stride, the padding and the dilation follow one another from `first`.
  [[nodiscard]] std::optional<kernels::Window> window(c10::IntArrayRef kernel,
                                                      std::size_t first) const {
    const auto stride = sizes(first, 1);
    const auto padding = sizes(first + 1, 0);
    const auto dilation = sizes(first + 2, 1);
    if (kernel.empty() || stride.empty() || padding.empty() || dilation.empty()) return {};
    return plan::window_of(kernel, stride, padding, dilation);
  }

  [[nodiscard]] Result convolution(std::size_t groups) const {
    if (tensor(1).dim() != 4) return {};
    const auto found = window(tensor(1).sizes().slice(2), 3);
    if (!found) return {};
    return described(plan::Convolution{tensor(1), tensor(2), *found, arguments_.at(groups).toInt()},
                     &plan::ConvolutionStep::take, "Conv2d");
  }

  [[nodiscard]] Result norm() const {
    if (!tensor(3).defined() || !tensor(4).defined()) return {};
    plan::Norm meaning{tensor(1),
                       tensor(2),
                       tensor(3),
                       tensor(4),
                       arguments_.at(7).toDouble(),
                       arguments_.at(6).toDouble()};
    // A count of its own, as the module's code keeps the real one.
    if (arguments_.at(5).toBool()) meaning.batches = meaning.mean.new_zeros({}, at::kLong);
    return described(meaning, &plan::ChannelStep::take, "BatchNorm");
  }

  [[nodiscard]] Result max_pool() {
    if (arguments_.at(2).toListRef().empty()) arguments_[2] = arguments_[1];
    const auto found = window(sizes(1, 1), 2);
    if (!found) return {};
    return described(plan::MaxPool{*found, arguments_.at(5).toBool()}, &plan::ChannelStep::take,
                     "MaxPool2d");
  }

  [[nodiscard]] Result linear() const {
    static const BlockLabel label{"Linear"};
    if (tensor(1).dim() != 2 || !plan::suits_channels(tensor(2), tensor(1).size(0))) return {};
    return plan::Operation{
        plan::Linear{tensor(1), tensor(2), &label}, {}, &plan::DenseChain::take, "Linear"};
  }

  [[nodiscard]] Result activation(std::string_view name) const {
    const auto is = [&](std::size_t i, double value) {
      return arguments_.at(i).toScalar().equal(value);
    };
    if (name == "relu") return plan::operation_of(plan::Activation::relu);
    if (name == "silu") return plan::operation_of(plan::Activation::silu);
    if (name == "relu6" || (name == "hardtanh" && is(1, 0) && is(2, 6)))
      return plan::operation_of(plan::Activation::relu6);
    return {};
  }

  std::vector<c10::IValue> arguments_{c10::IValue{}};
};

}  // namespace sconce::detail

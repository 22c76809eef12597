#pragma once

// Looks up what a TorchScript graph reads from its module. Unlike freezing, this leaves the weights
// free to learn.

#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/constants.h>
#include <torch/csrc/jit/passes/constant_propagation.h>
#include <torch/csrc/jit/passes/inliner.h>

#include <memory>
#include <optional>

namespace sconce::detail {

/// What `value` is in a method of `module`, if it is a constant or an attribute.
inline std::optional<c10::IValue> known_value(const torch::jit::Value* value,
                                              const torch::jit::Module& module) {
  if (value == value->owningGraph()->inputs().front()) return module._ivalue();
  const torch::jit::Node* node = value->node();
  if (node->kind() != c10::prim::GetAttr) return torch::jit::toIValue(value);
  const std::optional<c10::IValue> owner = known_value(node->input(), module);
  if (!owner) return {};
  return owner->toObjectRef().getAttr(node->s(c10::attr::name));
}

/// Makes constants of attributes such as `training`. Returns false if the code assigns to any.
inline bool settle_flags(torch::jit::Block& block, const torch::jit::Module& module) {
  for (torch::jit::Node* node : block.nodes()) {
    if (node->kind() == c10::prim::SetAttr) return false;
    for (torch::jit::Block* inner : node->blocks()) {
      if (!settle_flags(*inner, module)) return false;
    }
    if (node->kind() != c10::prim::GetAttr) continue;
    if (const auto flag = known_value(node->output(), module); flag && flag->isBool()) {
      const torch::jit::WithInsertPoint place{node};
      node->output()->replaceAllUsesWith(node->owningGraph()->insertConstant(*flag));
    }
  }
  return true;
}

/// A copy of `forward` without calls, for the modes that the module's parts are in now. Null if its
/// attributes can change.
inline std::shared_ptr<torch::jit::Graph> graph_for_modes(const torch::jit::Module& module) {
  std::shared_ptr<torch::jit::Graph> graph = module.get_method("forward").graph()->copy();
  torch::jit::Inline(*graph);
  if (!settle_flags(*graph->block(), module)) return nullptr;
  torch::jit::ConstantPropagation(graph, /*ignore_custom_classes=*/true);
  return graph;
}

}  // namespace sconce::detail

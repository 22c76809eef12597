#pragma once

// A TorchScript module in which runs of nodes have become calls of the plan.

#include <c10/util/ScopeExit.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/ir/alias_analysis.h>
#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/python/update_graph_executor_opt.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <sconce/model/script_operations.hpp>
#include <sconce/plan/join.hpp>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce::detail {

/// Turns TorchScript's optimizer on or off for this thread, until the result goes out of scope.
inline auto script_optimizer(bool on) {
  const bool before = torch::jit::getGraphExecutorOptimize();
  torch::jit::setGraphExecutorOptimize(on);
  return c10::make_scope_exit([before] { torch::jit::setGraphExecutorOptimize(before); });
}

class ScriptPlan {
 public:
  /// Fixed weights are frozen, which leaves less to do at each call. Live ones may learn.
  enum class Weights : bool { fixed, live };

  /// For the modes that the module's parts are in now. Null if it has nothing to fuse, or if its
  /// code could tell the difference.
  static std::unique_ptr<const ScriptPlan> of(const torch::jit::Module& module, Weights weights) {
    [[maybe_unused]] static const bool registered = register_operators();
    const auto inlining = script_optimizer(true);  // Without it, nested calls stay.
    auto made = std::make_unique<ScriptPlan>();
    std::shared_ptr<torch::jit::Graph> graph;
    try {
      made->module_ = weights == Weights::fixed ? torch::jit::freeze_module(module) : module;
      graph = weights == Weights::fixed ? made->module_.get_method("forward").graph()
                                        : graph_for_modes(module);
    } catch (const std::exception&) {
      return nullptr;
    }
    if (graph == nullptr) return nullptr;
    if (weights == Weights::live) made->attributes_ = &made->module_;
    made->rewrite(*graph->block());
    if (made->chains_.empty()) return nullptr;
    const torch::jit::AliasDb aliases{graph};
    std::vector<Node*> views;
    if (!ignores_layout(*graph->block(), aliases, views)) return nullptr;
    const auto is_written = [&](const Value* value) { return aliases.hasWriters(value); };
    if (weights == Weights::live &&
        std::any_of(made->saved_.begin(), made->saved_.end(), is_written))
      return nullptr;
    for (Node* view : views) {
      view->replaceWithNewSymbol(view->kind() == c10::aten::view ? c10::aten::reshape
                                                                 : c10::aten::reshape_as);
      view->destroy();
    }
    made->forward_ = std::make_unique<torch::jit::GraphFunction>("forward", graph, nullptr);
    made->forward_->setSchema(made->module_.get_method("forward").function().getSchema());
    return made;
  }

  [[nodiscard]] c10::IValue run(torch::jit::Stack inputs, const plan::Runtime& runtime) const {
    const Call outer = std::exchange(current(), {this, &runtime});
    const auto restore = c10::make_scope_exit([&] { current() = outer; });
    inputs.insert(inputs.begin(), module_._ivalue());
    return (*forward_)(std::move(inputs));
  }

 private:
  using Node = torch::jit::Node;
  using Value = torch::jit::Value;

  /// How the operators find their chains: the interpreter passes them only its own values.
  struct Call {
    const ScriptPlan* plan;
    const plan::Runtime* runtime;
  };
  static Call& current() {
    thread_local Call call{};
    return call;
  }
  static const Call& running() {
    if (current().plan == nullptr) reject("a call of Sconce's operators from outside Sconce");
    return current();
  }

  static c10::Symbol steps_symbol() { return c10::Symbol::fromQualString("sconce::steps"); }

  static bool register_operators() {
    const auto add = [](const char* schema, void (*function)(torch::jit::Stack&)) {
      torch::jit::registerOperator(
          {schema, torch::jit::Operation{function}, c10::AliasAnalysisKind::FROM_SCHEMA});
    };
    add("sconce::steps(Tensor input, Tensor? addend, int chain) -> Tensor",
        [](torch::jit::Stack& stack) {
          const plan::Operations& chain =
              running().plan->chains_.at(torch::jit::pop(stack).toInt());
          const at::Tensor addend =
              torch::jit::pop(stack).toOptional<at::Tensor>().value_or(at::Tensor{});
          stack.back() =
              plan::run(chain, {std::move(stack.back()).toTensor()}, *running().runtime, addend)
                  .front();
        });
    add("sconce::join(Tensor[] parts, int axis) -> Tensor", [](torch::jit::Stack& stack) {
      const std::int64_t axis = torch::jit::pop(stack).toInt();
      stack.back() = plan::join(stack.back().toTensorVector(), axis, *running().runtime);
    });
    return true;
  }

  static Node* after(Node* node) {
    do node = node->next();
    while (node->kind() == c10::prim::Constant || node->kind() == c10::prim::GetAttr);
    return node;
  }

  /// The other term, if `node` adds one to `value` in a way that a chain can.
  static Value* addend_of(Node& node, const Value* value) {
    const bool in_place = node.kind() == c10::aten::add_;
    if ((!in_place && node.kind() != c10::aten::add) || node.inputs().size() != 3) return nullptr;
    Value* other = node.input(node.input(0) == value ? 1 : 0);
    const auto alpha = torch::jit::toIValue(node.input(2));
    if (!alpha || !alpha->toScalar().equal(1) || other->type()->kind() != c10::TypeKind::TensorType)
      return nullptr;
    // A fused addition leaves its terms as they are, so nothing else may see the one that was to
    // change.
    const bool is_private = other->uses().size() == 1 && other->node()->kind() == steps_symbol() &&
                            other->node()->owningBlock() == node.owningBlock();
    return in_place && other == node.input(0) && !is_private ? nullptr : other;
  }

  static plan::Operation addition(const Node& node, const Value* addend) {
    const auto plain = [in_place = node.kind() == c10::aten::add_,
                        swapped = node.input(0) == addend](Tensors terms) {
      if (swapped) std::swap(terms[0], terms[1]);
      return Tensors{in_place ? terms[0].add_(terms[1]) : terms[0].add(terms[1])};
    };
    return {plan::Add{}, plain, nullptr, "Add"};
  }

  /// Replaces `first`, and the adjacent nodes that alone use each other's results, by one call.
  Node* fuse_from(Node* first, plan::Operation operation) {
    plan::Operations chain{std::move(operation)};
    std::vector<Node*> nodes{first};
    Value* addend = nullptr;
    while (true) {
      const Value* value = nodes.back()->output();
      Node* next = after(nodes.back());
      if (value->uses().size() != 1 || value->uses()[0].user != next) break;
      if (auto known = ScriptCall::operation_of(*next, attributes_)) {
        chain.push_back(std::move(*known));
      } else if (Value* other = addend == nullptr ? addend_of(*next, value) : nullptr) {
        addend = other;
        chain.push_back(addition(*next, other));
      } else {
        break;
      }
      nodes.push_back(next);
    }
    torch::jit::Graph& graph = *first->owningGraph();
    const torch::jit::WithInsertPoint place{nodes.back()};
    Node* call = graph.insertNode(graph.create(
        steps_symbol(), {first->input(0), addend != nullptr ? addend : graph.insertConstant({}),
                         graph.insertConstant(static_cast<std::int64_t>(chains_.size()))}));
    const auto is_activation = [](const plan::Operation& part) {
      return std::holds_alternative<plan::Activation>(part.meaning);
    };
    if (std::any_of(chain.begin(), chain.end(), is_activation)) saved_.push_back(call->output());
    if (addend != nullptr) saved_.push_back(addend);
    chains_.push_back(std::move(chain));
    nodes.back()->output()->replaceAllUsesWith(call->output());
    std::for_each(nodes.rbegin(), nodes.rend(), [](Node* node) { node->destroy(); });
    return call;
  }

  void rewrite(torch::jit::Block& block) {
    for (Node* node = block.nodes().front(); node != block.return_node(); node = node->next()) {
      for (torch::jit::Block* inner : node->blocks()) rewrite(*inner);
      // An activation cannot start a chain: it may be meant to change its input.
      if (auto operation = ScriptCall::operation_of(*node, attributes_);
          operation && operation->step != nullptr) {
        node = fuse_from(node, std::move(*operation));
      } else if (node->matches("aten::cat(Tensor[] tensors, int dim) -> Tensor")) {
        Node* join = node->replaceWithNewSymbol(c10::Symbol::fromQualString("sconce::join"));
        std::exchange(node, join)->destroy();
      }
    }
  }

  /// Also lists the views that must become reshapes, which copy when the layout calls for it.
  static bool ignores_layout(torch::jit::Block& block, const torch::jit::AliasDb& aliases,
                             std::vector<Node*>& views) {
    // Calls hide their nodes, and after a wait another thread may go on.
    constexpr std::array unsafe{
        "as_strided",     "as_strided_", "as_strided_copy", "as_strided_scatter",
        "is_contiguous",  "resize_",     "resize_as_",      "set_",
        "storage_offset", "stride",      "view_as_complex", "fork",
        "wait",           "awaitable",   "CallMethod",      "CallFunction"};
    constexpr std::array may_copy{"view",    "view_as", "reshape",   "reshape_as",
                                  "flatten", "ravel",   "contiguous"};
    for (Node* node : block.nodes()) {
      const std::string_view name = node->kind().toUnqualString();
      const auto is_in = [&](const auto& names) {
        return std::find(names.begin(), names.end(), name) != names.end();
      };
      if (is_in(unsafe) || (is_in(may_copy) && aliases.hasWriters(node->output()))) return false;
      if (name == "view" && node->input(1)->type()->kind() != c10::TypeKind::ListType) return false;
      if (name == "view" || name == "view_as") views.push_back(node);
      for (torch::jit::Block* inner : node->blocks()) {
        if (!ignores_layout(*inner, aliases, views)) return false;
      }
    }
    return true;
  }

  torch::jit::Module module_;
  /// Null once frozen, as the attributes that freezing leaves are those that change.
  const torch::jit::Module* attributes_ = nullptr;
  std::unique_ptr<torch::jit::Function> forward_;
  std::vector<plan::Operations> chains_;
  /// What the steps, unlike LibTorch, may keep for a backward pass, so that nothing may change it.
  std::vector<const Value*> saved_;
};

}  // namespace sconce::detail

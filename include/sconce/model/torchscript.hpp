#pragma once

// All use of TorchScript, which PyTorch has deprecated, stands here and in the script_ headers
// that only this one includes.

#include <c10/util/ScopeExit.h>
#include <torch/csrc/jit/api/module.h>
#include <torch/csrc/jit/serialization/import.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <sconce/io/file_kind.hpp>
#include <sconce/model/script_plan.hpp>
#include <sconce/nn/foreign_weights.hpp>
#include <sconce/nn/layer.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {

/// A saved TorchScript module as a block, with its own names and weights. **The file is code**, and
/// runs with this program's rights. Its outputs are all the tensors that `forward` returns.
class TorchScript : public detail::ListLayer<TorchScript> {
 public:
  /// `device` must be the model's. Whichever the file was saved on does not matter.
  template <Device D = Cpu>
  explicit TorchScript(const std::filesystem::path& file, D device = {})
      : ListLayer{"TorchScript"}, module_{load(file, to_torch(device))} {
    bind();
  }

  TorchScript(const TorchScript& other) : ListLayer{other}, module_{copy_of(other.module_)} {
    const c10::InferenceMode trainable_copy{false};
    bind();
    weights_.freeze_as(other.weights_);
  }
  TorchScript& operator=(const TorchScript& other) { return *this = TorchScript{other}; }
  TorchScript(TorchScript&&) = default;
  TorchScript& operator=(TorchScript&&) = default;
  ~TorchScript() = default;

  void visit(Visitor& visitor) { weights_.visit(visitor); }

 private:
  friend ListLayer;
  using Module = torch::jit::Module;

  static Module load(const std::filesystem::path& file, c10::Device device) {
    const detail::FileKind kind = detail::kind_of(file);
    if (kind.format != detail::FileFormat::torchscript)
      detail::fail(file.string(), ": expected TorchScript, got ", kind.description);
    const c10::InferenceMode trainable{false};
    try {
      const Module module = torch::jit::load(file.string(), device);
      if (!module.find_method("forward")) detail::fail("a module without a forward");
      for (const Module& part : module.modules()) {
        for (const auto& method : part.get_methods()) leave_gpu(*method.graph()->block(), device);
      }
      return module;
    } catch (const std::exception& error) {
      const std::string message{detail::trimmed(message_of(error))};
      detail::fail(file.string(), ": expected TorchScript that this LibTorch can load, got: ",
                   message.substr(0, message.find('\n')),
                   message.starts_with("Unknown builtin op")
                       ? " Link the library that has it, or export without it."
                       : "");
    }
  }

  /// Tracing writes the GPU that it ran on into the code.
  static void leave_gpu(torch::jit::Block& block, c10::Device device) {
    for (torch::jit::Node* node : block.nodes()) {
      for (torch::jit::Block* inner : node->blocks()) leave_gpu(*inner, device);
      const bool from_text = node->kind() == c10::aten::device && node->inputs().size() == 1;
      torch::jit::Node* constant = from_text ? node->input()->node() : node;
      const bool is_device =
          from_text || (node->outputs().size() == 1 &&
                        node->output()->type()->kind() == c10::TypeKind::DeviceObjType);
      if (is_device && constant->kind() == c10::prim::Constant &&
          constant->s(c10::attr::value) != "cpu")
        constant->s_(c10::attr::value, device.str());
    }
  }

  static std::string message_of(const std::exception& error) {
    const auto* own = dynamic_cast<const c10::Error*>(&error);
    return own != nullptr ? own->what_without_backtrace() : error.what();
  }

  static Module copy_of(const Module& module) {
    const c10::InferenceMode trainable{false};
    const c10::AutoGradMode unrecorded{false};
    return module.deepcopy();
  }

  void bind() {
    set_training(false);
    weights_.bind(module_, [](const auto& item) { return std::pair{item.name, item.value}; });
  }

  /// A frozen module has no mode.
  void set_training(bool on) const {
    const std::vector<std::string> held = weights_.frozen_norms();
    for (auto [name, part] : module_.named_modules()) {
      if (part.hasattr("training"))
        part.setattr("training", on && std::find(held.begin(), held.end(), name) == held.end());
    }
  }

  static void collect(const c10::IValue& value, detail::Tensors& outputs) {
    if (value.isTensor()) {
      outputs.push_back(value.toTensor());
    } else if (value.isTuple() || value.isList()) {
      for (const c10::IValue& item :
           value.isTuple() ? value.toTupleRef().elements().asArrayRef() : value.toListRef())
        collect(item, outputs);
    } else if (value.isGenericDict()) {
      for (const auto& item : value.toGenericDict()) collect(item.value(), outputs);
    }
  }

  [[nodiscard]] const detail::ScriptPlan* plan_for(const detail::Pass& pass) const {
    using Plan = detail::ScriptPlan;
    const plan::Runtime& runtime = pass.runtime;
    if (!runtime.fused || !pass.device.is_cpu() || pass.initializing()) return nullptr;
    if (runtime.prepared != nullptr) {
      return runtime.prepared
          ->once({{{this}, 0}, 0}, [&] { return Plan::of(module_, Plan::Weights::fixed); })
          .get();
    }
    const std::scoped_lock lock{live_->mutex};
    const auto [entry, is_new] =
        live_->plans.try_emplace({pass.training(), weights_.frozen_norms()});
    if (is_new) entry->second = Plan::of(module_, Plan::Weights::live);
    return entry->second.get();
  }

  [[nodiscard]] detail::Tensors call(const detail::Tensors& inputs,
                                     const detail::Pass& pass) const {
    const torch::jit::Stack stack(inputs.begin(), inputs.end());
    const detail::ScriptPlan* fused = plan_for(pass);
    detail::Tensors outputs;
    collect(
        fused == nullptr ? module_.get_method("forward")(stack) : fused->run(stack, pass.runtime),
        outputs);
    if (fused == nullptr) return outputs;
    for (at::Tensor& output : outputs) {
      if (output.requires_grad()) continue;
      // It may be a constant that was worked out once, and the caller is free to change it.
      if (output.use_count() > 1 || (output.has_storage() && output.storage().use_count() > 1))
        output = output.clone();
    }
    return outputs;
  }

  [[nodiscard]] detail::Tensors compute(const detail::Tensors& inputs,
                                        const detail::Pass& pass) const {
    weights_.require_listed(pass, label());
    if (pass.training()) set_training(true);
    // Back to inference mode, so that threads which predict write nothing.
    const auto restore = c10::make_scope_exit([&] {
      if (pass.training()) set_training(false);
    });
    // The optimizer profiles and recompiles for each new shape, which makes those calls slow.
    const auto unoptimized = detail::script_optimizer(false);
    try {
      return call(inputs, pass);
    } catch (const c10::Error&) {
      throw;
    } catch (const std::runtime_error& error) {
      // The cause is the last line of a Python traceback.
      const std::string_view message = detail::trimmed(error.what());
      detail::reject_in(label(), message.substr(message.rfind('\n') + 1), "; got ",
                        detail::describe(inputs));
    }
  }

  /// One for each way that the parts' modes can be set: whether it trains, and the frozen norms.
  struct LivePlans {
    std::mutex mutex;
    std::map<std::pair<bool, std::vector<std::string>>, std::unique_ptr<const detail::ScriptPlan>>
        plans;
  };

  Module module_;
  detail::ForeignWeights weights_;
  std::unique_ptr<LivePlans> live_ = std::make_unique<LivePlans>();
};

}  // namespace sconce

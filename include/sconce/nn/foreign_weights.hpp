#pragma once

#include <algorithm>
#include <cstddef>
#include <sconce/nn/context.hpp>
#include <sconce/nn/visitor.hpp>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sconce::detail {

/// The tensors of one of LibTorch's modules, as parameters that share them with it.
class ForeignWeights {
 public:
  /// `module` has `named_parameters()` and `named_buffers()`; `split` gives an item's name and
  /// tensor.
  void bind(const auto& module, const auto& split) {
    std::unordered_map<const c10::TensorImpl*, std::string> names;
    const auto add = [&](const std::string& name, ParameterType type, const at::Tensor& tensor) {
      if (const auto [first, is_new] = names.emplace(tensor.unsafeGetTensorImpl(), name); !is_new)
        ties_.emplace_back(name, first->second);
      parameters_.emplace_back(name, Parameter::around(type, tensor));
    };
    for (const auto& item : module.named_parameters()) {
      const auto [name, tensor] = split(item);
      const ParameterType type = tensor.dim() > 1 ? ParameterType::weight : ParameterType::other;
      add(name, name.ends_with("bias") ? ParameterType::bias : type, tensor);
    }
    for (const auto& item : module.named_buffers()) {
      const auto [name, tensor] = split(item);
      add(name, ParameterType::buffer, tensor);
    }
  }

  /// Takes the values of those of a module of the same kind, in the tensors that it has.
  void copy_values(const ForeignWeights& other) {
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      parameters_[i].second.tensor().set_data(
          other.parameters_.at(i).second.tensor().detach().clone());
  }

  void freeze_as(const ForeignWeights& other) {
    for (std::size_t i = 0; i < parameters_.size(); ++i)
      parameters_[i].second.freeze_as(other.parameters_.at(i).second);
  }

  void visit(Visitor& visitor) {
    for (auto& [name, parameter] : parameters_) visitor(name, parameter);
    for (const auto& [follower, leader] : ties_) visitor.tie(follower, leader);
  }

  /// Throws if the block was left out of its parent's `visit`.
  void require_listed(const Pass& pass, const BlockLabel& label) const {
    if (!parameters_.empty()) static_cast<void>(pass.values(parameters_.front().second, &label));
  }

  /// The names of the submodules whose running statistics must stay as they are.
  [[nodiscard]] std::vector<std::string> frozen_norms() const {
    constexpr std::string_view statistic = "running_mean";
    std::vector<std::string> owners;
    for (const auto& [name, parameter] : parameters_) {
      if (parameter.frozen() && name.ends_with(statistic))
        owners.push_back(
            name.substr(0, std::max(name.size(), statistic.size() + 1) - statistic.size() - 1));
    }
    return owners;
  }

 private:
  std::vector<std::pair<std::string, Parameter>> parameters_;
  std::vector<std::pair<std::string, std::string>> ties_;
};

}  // namespace sconce::detail

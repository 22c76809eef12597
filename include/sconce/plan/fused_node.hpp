#pragma once

#include <ATen/TracerMode.h>
#include <ATen/core/Tensor.h>
#include <c10/core/GradMode.h>
#include <c10/core/impl/LocalDispatchKeySet.h>
#include <torch/csrc/autograd/autograd.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/saved_variable.h>
#include <torch/csrc/autograd/variable.h>

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <sconce/core/tensors.hpp>
#include <sconce/core/torch_versions.hpp>
#include <sconce/kernels/dispatch.hpp>
#include <utility>
#include <vector>

namespace sconce::plan {

using TensorList = std::vector<at::Tensor>;

/// Whether a kernel may stand in for ATen on `tensor`. Tracing, autocast and forward-mode
/// differentiation all work by watching ATen's calls.
inline bool suits_kernels(const at::Tensor& tensor) {
  return kernels::are_optimized() && detail::is_plain_cpu(tensor) && tensor.numel() > 0 &&
         !tensor._fw_grad(0).defined() && !at::tracer::impl::is_dispatch_enabled() &&
         c10::impl::tls_is_dispatch_key_excluded(c10::DispatchKey::AutocastCPU);
}

/// A float32 tensor's memory; none if it is undefined.
inline const float* read(const at::Tensor& tensor) {
  return tensor.defined() ? tensor.const_data_ptr<float>() : nullptr;
}
inline float* write(const at::Tensor& tensor) { return tensor.mutable_data_ptr<float>(); }

inline bool needs_gradient(c10::ArrayRef<at::Tensor> inputs) {
  return c10::GradMode::is_enabled() &&
         std::any_of(inputs.begin(), inputs.end(), [](const at::Tensor& input) {
           return input.defined() && input.requires_grad();
         });
}

/// A fused step in LibTorch's autograd graph. It derives from `Node` because
/// `torch::autograd::Function` costs more, both to call and to compile.
class FusedNode : public torch::autograd::Node {
 public:
  /// Makes a `Step` the origin of `output`. Backward gets `inputs`, then `kept`, as `saved`.
  template <class Step, class... Arguments>
  static void record(const at::Tensor& output, c10::ArrayRef<at::Tensor> inputs,
                     c10::ArrayRef<at::Tensor> kept, Arguments&&... arguments) {
    auto node = detail::make_node<Step>(std::forward<Arguments>(arguments)...);
    node->next_edges_.reserve(inputs.size());
    node->saved_.reserve(inputs.size() + kept.size());
    for (const at::Tensor& input : inputs) {
      node->add_next_edge(input.defined() ? torch::autograd::impl::gradient_edge(input)
                                          : torch::autograd::Edge{});
      node->saved_.emplace_back(input, /*is_output=*/false);
    }
    for (const at::Tensor& tensor : kept) {
      // An alias of the output notices changes in place, without owning this node in a cycle.
      node->saved_.emplace_back(tensor.is_same(output) ? output.tensor_data() : tensor, false);
    }
    const auto slot = node->add_input_metadata(output);
    torch::autograd::impl::set_gradient_edge(output, {std::move(node), slot});
  }

  void release_variables() override {
    const std::scoped_lock lock{mutex_};
    for (auto& variable : saved_) variable.reset_data();
  }

 protected:
  /// One gradient for each input; those that are not `wanted` may be undefined.
  virtual TensorList backward(const at::Tensor& gradient, const TensorList& saved) = 0;

  /// The same step in plain ATen, from the inputs at the front of `saved`.
  virtual at::Tensor reference(const TensorList& saved) = 0;

  [[nodiscard]] bool wanted(std::size_t input) const { return task_should_compute_output(input); }

  TensorList apply(TensorList&& gradients) final {
    const std::scoped_lock lock{mutex_};
    if (!gradients[0].defined()) return TensorList(num_outputs());
    TensorList saved;
    saved.reserve(saved_.size());
    for (const auto& variable : saved_) saved.push_back(variable.unpack());
    if (c10::GradMode::is_enabled() || !detail::is_plain_cpu(gradients[0])) {
      return reference_backward(gradients[0], std::move(saved));
    }
    return backward(gradients[0], saved);
  }

 private:
  /// Gradients of gradients need a backward pass that autograd can follow.
  TensorList reference_backward(const at::Tensor& gradient, TensorList saved) {
    const bool create_graph = c10::GradMode::is_enabled();
    const c10::AutoGradMode recording{true};
    TensorList sources;
    for (std::size_t input = 0; input < num_outputs(); ++input) {
      if (!wanted(input)) continue;
      // A view for each use, or a weight used twice would get its whole gradient both times.
      saved[input] = saved[input].view_as(saved[input]);
      sources.push_back(saved[input]);
    }
    TensorList result(num_outputs());
    if (sources.empty()) return result;
    const TensorList found =
        torch::autograd::grad({reference(saved)}, sources, {gradient}, true, create_graph);
    auto next = found.begin();
    for (std::size_t input = 0; input < num_outputs(); ++input) {
      if (wanted(input)) result[input] = *next++;
    }
    return result;
  }

  std::vector<torch::autograd::SavedVariable> saved_;
};

}  // namespace sconce::plan

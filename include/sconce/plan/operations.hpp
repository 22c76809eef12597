#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <sconce/core/block_label.hpp>
#include <sconce/core/tensors.hpp>
#include <sconce/kernels/window_arguments.hpp>
#include <string>
#include <variant>
#include <vector>

/// What blocks lower themselves to. An operation borrows from its block. A bias or a scale that a
/// block lacks is an undefined tensor.
namespace sconce::plan {

/// A block that the plan cannot look into.
struct Opaque {};

struct Linear {
  at::Tensor weight, bias;
  const detail::BlockLabel* label;
};

using kernels::Activation;

/// Over two spatial axes.
struct Convolution {
  at::Tensor weight, bias;
  kernels::Window window;
  std::int64_t groups = 1;
};

struct Norm {
  at::Tensor weight, bias, mean, variance;
  double epsilon = 0;
  double momentum = 0;
  /// Counts the batches, if their statistics are used and learned.
  at::Tensor batches{};

  [[nodiscard]] bool learning() const { return batches.defined(); }
};

struct MaxPool {
  kernels::Window window;
  bool ceil_mode = false;
};

/// Keeps the value for an `Add`.
struct Fork {};
/// Goes on with the value that was kept last, and keeps the current one in its place.
struct Exchange {};
/// Adds the value that was kept last. Its `plain` gets the current value, and then that one.
struct Add {};

using Meaning =
    std::variant<Opaque, Linear, Activation, Convolution, Norm, MaxPool, Fork, Exchange, Add>;

class Progress;

struct Operation {
  Meaning meaning;
  /// The operation alone, on LibTorch's operators. It reports an input that does not fit.
  std::function<detail::Tensors(const detail::Tensors&)> plain{};
  /// Takes a fused step that starts here, if it can. As a pointer, it lets a program compile only
  /// the kernels of the layers that it uses.
  void (*step)(Progress&) = nullptr;
  /// Needed only by a run that keeps a log.
  std::string name{};
};

using Operations = std::vector<Operation>;

inline kernels::Window window_of(c10::IntArrayRef kernel, c10::IntArrayRef stride,
                                 c10::IntArrayRef padding, c10::IntArrayRef dilation) {
  return {{kernel.front(), stride.front(), padding.front(), dilation.front()},
          {kernel.back(), stride.back(), padding.back(), dilation.back()}};
}

/// Throws if the weights of consecutive linear operations cannot be multiplied.
inline void check_sizes(const Operations& operations) {
  const Linear* previous = nullptr;
  for (const Operation& operation : operations) {
    if (std::holds_alternative<Activation>(operation.meaning)) continue;
    const auto* linear = std::get_if<Linear>(&operation.meaning);
    if (linear != nullptr && previous != nullptr &&
        linear->weight.size(1) != previous->weight.size(0)) {
      detail::reject_in(*linear->label, "expected weights for the ", previous->weight.size(0),
                        " outputs of ", *previous->label, ", got shape ",
                        detail::shape_of(linear->weight));
    }
    previous = linear;
  }
}

}  // namespace sconce::plan

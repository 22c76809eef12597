#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/threshold_backward.h>
#include <c10/util/SmallVector.h>

#include <cstddef>
#include <cstdint>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/kernels/product.hpp>
#include <sconce/plan/fused_node.hpp>
#include <sconce/plan/run.hpp>
#include <string>
#include <utility>

namespace sconce::plan {

/// Consecutive linear operations, each with an optional ReLU, as one step.
class DenseChain {
 public:
  /// Appends a layer.
  void add(const Linear& linear) {
    operands_.push_back(linear.weight);
    operands_.push_back(linear.bias);
    labels_.push_back(linear.label);
    relus_.push_back(false);
  }

  /// Takes the longest run of linear operations and ReLUs that comes next.
  static void take(Progress& progress) {
    DenseChain chain;
    for (;; progress.take()) {
      const auto* activation = progress.next<Activation>();
      if (const auto* linear = progress.next<Linear>()) {
        chain.add(*linear);
      } else if (activation != nullptr && *activation == Activation::relu) {
        chain.relus_.back() = true;
      } else {
        break;
      }
    }
    at::Tensor output = std::move(chain).run(progress.values, progress.runtime);
    progress.finish({std::move(output)}, {});
  }

  /// Runs the layers over the last axis of the one input.
  [[nodiscard]] at::Tensor run(const detail::Tensors& inputs, const Runtime& runtime) && {
    check(inputs);
    const at::Tensor& input = inputs.front();
    operands_.front() = input;
    if (!runtime.fused || !is_fusable()) return reference(operands_, relus_);

    const bool is_matrix = input.dim() == 2;
    operands_.front() = (is_matrix ? input : input.reshape({-1, input.size(-1)})).contiguous();
    at::Tensor output = run_kernels(runtime);
    if (is_matrix) return output;
    auto sizes = input.sizes().vec();
    sizes.back() = output.size(1);
    return output.view(sizes);
  }

 private:
  using Relus = c10::SmallVector<bool, 8>;
  using Operands = c10::SmallVector<at::Tensor, 9>;

  // The operands are the input, then a weight and a bias for each layer.
  static std::size_t weight_of(std::size_t layer) { return 1 + 2 * layer; }
  static std::size_t bias_of(std::size_t layer) { return 2 + 2 * layer; }

  static at::Tensor reference(c10::ArrayRef<at::Tensor> operands, const Relus& relus) {
    at::Tensor x = operands.front();
    for (std::size_t layer = 0; layer < relus.size(); ++layer) {
      x = at::linear(x, operands[weight_of(layer)], operands[bias_of(layer)]);
      if (relus[layer]) x = x.relu();
    }
    return x;
  }

  class Backward final : public FusedNode {
   public:
    Backward(Relus relus, detail::BufferPool pool)
        : relus_{std::move(relus)}, pool_{std::move(pool)} {}
    [[nodiscard]] std::string name() const override { return "sconce::DenseChainBackward"; }

   private:
    at::Tensor reference(const TensorList& saved) override {
      return DenseChain::reference(saved, relus_);
    }

    TensorList backward(const at::Tensor& gradient, const TensorList& saved) override {
      const std::size_t operands = num_outputs();
      std::size_t first_wanted = 0;
      while (first_wanted < operands && !wanted(first_wanted)) ++first_wanted;

      TensorList result(operands);
      at::Tensor slope =
          (relus_.back() ? at::threshold_backward(gradient, saved.back(), 0) : gradient)
              .contiguous();
      for (std::size_t layer = relus_.size(); layer-- > 0;) {
        const at::Tensor& input = layer == 0 ? saved.front() : saved[operands + layer - 1];
        if (wanted(weight_of(layer))) result[weight_of(layer)] = weight_gradient(slope, input);
        if (wanted(bias_of(layer))) result[bias_of(layer)] = bias_gradient(slope);
        if (first_wanted >= weight_of(layer)) return result;
        const bool gated = layer > 0 && relus_[layer - 1];
        slope = input_gradient(slope, saved[weight_of(layer)], gated ? read(input) : nullptr);
      }
      result.front() = std::move(slope);
      return result;
    }

    [[nodiscard]] at::Tensor weight_gradient(const at::Tensor& slope,
                                             const at::Tensor& input) const {
      at::Tensor out = pool_.empty({slope.size(1), input.size(1)});
      kernels::multiply({.left = {read(slope), 1, slope.size(1)},
                         .right = {read(input), input.size(1), 1},
                         .out = write(out),
                         .rows = slope.size(1),
                         .columns = input.size(1),
                         .depth = slope.size(0)});
      return out;
    }

    [[nodiscard]] at::Tensor bias_gradient(const at::Tensor& slope) const {
      constexpr float one = 1;  // A row of ones times the slope is its column sums.
      at::Tensor out = pool_.empty({slope.size(1)});
      kernels::multiply({.left = {&one, 0, 0},
                         .right = {read(slope), slope.size(1), 1},
                         .out = write(out),
                         .rows = 1,
                         .columns = slope.size(1),
                         .depth = slope.size(0)});
      return out;
    }

    [[nodiscard]] at::Tensor input_gradient(const at::Tensor& slope, const at::Tensor& weight,
                                            const float* gate) const {
      at::Tensor out = pool_.empty({slope.size(0), weight.size(1)});
      kernels::multiply({.left = {read(slope), slope.size(1), 1},
                         .right = {read(weight), weight.size(1), 1},
                         .out = write(out),
                         .rows = slope.size(0),
                         .columns = weight.size(1),
                         .depth = slope.size(1),
                         .gate = gate});
      return out;
    }

    Relus relus_;
    detail::BufferPool pool_;
  };

  void check(const detail::Tensors& inputs) const {
    const at::Tensor& input = detail::sole_input(*labels_.front(), inputs);
    detail::check_precision(*labels_.front(), input, operands_[weight_of(0)]);
    c10::SmallVector<std::int64_t, 6> sizes{input.sizes().begin(), input.sizes().end()};
    for (std::size_t layer = 0; layer < relus_.size(); ++layer) {
      const at::Tensor& weight = operands_[weight_of(layer)];
      if (sizes.empty() || sizes.back() != weight.size(1)) {
        detail::reject_in(*labels_[layer], "expected ", weight.size(1),
                          " input features, got shape ", Shape{c10::IntArrayRef{sizes}});
      }
      sizes.back() = weight.size(0);
    }
  }

  [[nodiscard]] bool is_fusable() const {
    const at::Tensor& input = operands_.front();
    if (!suits_kernels(input)) return false;
    const std::int64_t rows = input.numel() / input.size(-1);
    for (std::size_t i = 1; i < operands_.size(); ++i) {
      const at::Tensor& operand = operands_[i];
      if (!operand.defined()) continue;
      if (!suits_kernels(operand) || !operand.is_contiguous() ||
          !kernels::beats_blas(rows * operand.numel())) {
        return false;
      }
    }
    return true;
  }

  /// Packing at each call would show beside the few rows of a served batch. Large weights are not
  /// kept packed, as that would double a model's memory.
  static const float* packed_once(const kernels::Product& product, Prepared* prepared) {
    constexpr std::int64_t most_weights = 1 << 18;
    if (prepared == nullptr || product.rows <= 4 || product.columns * product.depth > most_weights)
      return nullptr;
    return read(prepared->once(
        {{{product.right.data}, static_cast<double>(product.depth)}, product.columns}, [&] {
          using kernels::portable::packed_depth;
          at::Tensor packed = detail::BufferPool{}.empty(
              {packed_depth(product.columns), packed_depth(product.depth)});
          kernels::run_parts(1, [&](auto isa, kernels::Index /*part*/) {
            pack_right(isa, product, write(packed));
          });
          return packed;
        }));
  }

  [[nodiscard]] at::Tensor run_kernels(const Runtime& runtime) const {
    const bool recording = needs_gradient(operands_);
    const std::int64_t rows = operands_.front().size(0);
    // Making a tensor takes as long as a small layer does.
    constexpr std::int64_t small = 1024;
    float hidden[2][small];
    Operands kept;
    at::Tensor x;
    const float* in = read(operands_.front());
    for (std::size_t layer = 0; layer < relus_.size(); ++layer) {
      const at::Tensor& weight = operands_[weight_of(layer)];
      const bool is_last = layer + 1 == relus_.size();
      at::Tensor out;
      if (recording || is_last || rows * weight.size(0) > small)
        out = runtime.pool.empty({rows, weight.size(0)});
      kernels::Product product{.left = {in, weight.size(1), 1},
                               .right = {read(weight), 1, weight.size(1)},
                               .out = out.defined() ? write(out) : hidden[layer % 2],
                               .rows = rows,
                               .columns = weight.size(0),
                               .depth = weight.size(1),
                               .bias = read(operands_[bias_of(layer)]),
                               .relu = relus_[layer]};
      product.packed = packed_once(product, runtime.prepared);
      kernels::multiply(product);
      in = product.out;
      x = std::move(out);
      // A last output without a ReLU is not needed again, so the caller may change it in place.
      if (recording && (!is_last || relus_[layer])) kept.push_back(x);
    }
    if (recording) FusedNode::record<Backward>(x, operands_, kept, relus_, runtime.pool);
    return x;
  }

  Operands operands_{at::Tensor{}};
  c10::SmallVector<const detail::BlockLabel*, 8> labels_;
  Relus relus_;
};

}  // namespace sconce::plan

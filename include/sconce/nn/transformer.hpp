#pragma once

#include <ATen/ops/gelu.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/attention.hpp>
#include <sconce/nn/dropout.hpp>
#include <sconce/nn/linear.hpp>
#include <sconce/nn/normalization.hpp>
#include <sconce/plan/reference.hpp>
#include <utility>
#include <vector>

namespace sconce {

enum class TransformerActivation : bool { relu, gelu };

struct TransformerOptions {
  /// The number of features, in and out.
  std::int64_t size = 0;
  std::int64_t heads = 0;
  /// The width of the feed-forward part.
  std::int64_t feed_forward = 2048;
  double dropout = 0.1;
  TransformerActivation activation = TransformerActivation::relu;
  /// Normalizes before each part, instead of after it.
  bool norm_first = false;
  double epsilon = 1e-5;
  /// Whether self-attention sees only earlier steps. By default a decoder's does.
  std::optional<bool> causal{};
  /// For a stack: the number of layers, and whether a LayerNorm follows them.
  std::int64_t layers = 1;
  bool final_norm = false;
};

namespace detail {

enum class Side : bool { encoder, decoder };

template <Side Kind>
class TransformerLayer : public ListLayer<TransformerLayer<Kind>> {
 public:
  explicit TransformerLayer(const TransformerOptions& o)
      : Base{decodes ? "TransformerDecoderLayer" : "TransformerEncoderLayer"},
        options_{o},
        self_attention_{{.size = o.size,
                         .heads = o.heads,
                         .dropout = o.dropout,
                         .causal = o.causal.value_or(decodes)}},
        expand_{o.feed_forward},
        contract_{o.size},
        norms_(decodes ? 3 : 2, LayerNorm{{.epsilon = o.epsilon}}),
        dropout_{o.dropout} {
    this->check().require(o.layers == 1 && !o.final_norm, "layers and final_norm",
                          "left to a stack", o.layers);
    if (decodes)
      cross_attention_.emplace(
          AttentionOptions{.size = o.size, .heads = o.heads, .dropout = o.dropout});
  }

  void visit(Visitor& visitor) {
    visitor("self_attn", self_attention_);
    visitor("multihead_attn", cross_attention_);
    visitor("linear1", expand_);
    visitor("linear2", contract_);
    for (std::size_t i = 0; i < norms_.size(); ++i) visitor(text("norm", i + 1), norms_[i]);
    visitor("dropout", dropout_);
  }

 private:
  using Base = ListLayer<TransformerLayer>;
  friend Base;
  static constexpr bool decodes = Kind == Side::decoder;

  [[nodiscard]] at::Tensor feed_forward(const at::Tensor& x, const Pass& pass) const {
    const auto gelu = [](const Tensors& wide) { return Tensors{at::gelu(wide.front())}; };
    plan::Operations operations;
    expand_.append_to(operations, pass);
    operations.push_back(options_.activation == TransformerActivation::relu
                             ? plan::operation_of(plan::Activation::relu)
                             : plan::Operation{plan::Opaque{}, gelu, nullptr, "Gelu"});
    dropout_.append_to(operations, pass);
    contract_.append_to(operations, pass);
    return plan::run(operations, {x}, pass.runtime).front();
  }

  [[nodiscard]] Tensors compute(const Tensors& inputs, const Pass& pass) const {
    const std::size_t required = decodes ? 2 : 1;
    if (inputs.size() < required || inputs.size() > 2 * required) {
      reject_in(this->label(), "expected ",
                decodes ? "target, memory, and optional masks for memory and target"
                        : "x and an optional mask",
                ", got ", describe(inputs));
    }
    const auto attend = [&](const MultiHeadAttention& attention, Tensors sources,
                            std::size_t mask) {
      if (mask < inputs.size()) sources.push_back(inputs[mask]);
      return attention.run(sources, pass).front();
    };
    at::Tensor x = inputs[0];
    auto norm = norms_.begin();
    const auto residual = [&](const auto& part) {
      x = options_.norm_first ? x.add(dropout_.run(part(norm->run(x, pass)), pass))
                              : norm->run_on_sum(x, dropout_.run(part(x), pass), pass);
      ++norm;
    };

    residual([&](const at::Tensor& y) { return attend(self_attention_, {y}, decodes ? 3 : 1); });
    if (cross_attention_) {
      residual([&, &cross = *cross_attention_](const at::Tensor& y) {
        return attend(cross, {y, inputs[1], inputs[1]}, 2);
      });
    }
    residual([&](const at::Tensor& y) { return feed_forward(y, pass); });
    return {x};
  }

  TransformerOptions options_;
  MultiHeadAttention self_attention_;
  std::optional<MultiHeadAttention> cross_attention_;
  Linear expand_;
  Linear contract_;
  std::vector<LayerNorm> norms_;
  Dropout dropout_;
};

template <Side Kind>
class TransformerStack : public ListLayer<TransformerStack<Kind>> {
 public:
  explicit TransformerStack(TransformerOptions options)
      : Base{Kind == Side::decoder ? "TransformerDecoder" : "TransformerEncoder"} {
    this->check().positive("layers", static_cast<double>(options.layers));
    if (std::exchange(options.final_norm, false))
      norm_.emplace(LayerNormOptions{.epsilon = options.epsilon});
    const auto count = static_cast<std::size_t>(std::exchange(options.layers, 1));
    layers_.assign(count, TransformerLayer<Kind>{options});
  }

  void visit(Visitor& visitor) {
    visitor("layers", layers_);
    visitor("norm", norm_);
  }

 private:
  using Base = ListLayer<TransformerStack>;
  friend Base;

  [[nodiscard]] Tensors compute(Tensors inputs, const Pass& pass) const {
    for (const auto& layer : layers_) inputs[0] = layer.run(inputs, pass).front();
    return {norm_ ? norm_->run(inputs[0], pass) : inputs[0]};
  }

  std::vector<TransformerLayer<Kind>> layers_;
  std::optional<LayerNorm> norm_;
};

}  // namespace detail

/// PyTorch's transformer parts, batch first. An encoder takes x (B, steps, size) or {x, mask}.
using TransformerEncoderLayer = detail::TransformerLayer<detail::Side::encoder>;
using TransformerEncoder = detail::TransformerStack<detail::Side::encoder>;

/// A decoder takes {target, memory}, then an optional mask for the memory and one for the target.
using TransformerDecoderLayer = detail::TransformerLayer<detail::Side::decoder>;
using TransformerDecoder = detail::TransformerStack<detail::Side::decoder>;

}  // namespace sconce

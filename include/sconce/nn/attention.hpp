#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <sconce/nn/layer.hpp>
#include <sconce/nn/linear.hpp>
#include <sconce/plan/attention.hpp>

namespace sconce {

struct AttentionOptions {
  /// The number of features, in and out.
  std::int64_t size = 0;
  std::int64_t heads = 0;
  /// On the attention weights.
  double dropout = 0;
  bool bias = true;
  /// Lets step i attend only to steps up to i.
  bool causal = false;
};

/// Attention over (B, steps, size), with the weights of `torch.nn.MultiheadAttention`. It takes
/// {x}, {x, mask}, {query, key, value} or {query, key, value, mask}. A mask is (B, keys) or
/// (B, queries, keys), and true or 1 where attention is allowed. One of (B, heads, queries, keys)
/// may instead be floats to add to the scores.
class MultiHeadAttention : public detail::ListLayer<MultiHeadAttention> {
 public:
  explicit MultiHeadAttention(const AttentionOptions& options)
      : ListLayer{"MultiHeadAttention"},
        options_{checked(options)},
        weight_{ParameterType::weight, {3 * options.size, options.size}, XavierInitializer{}},
        out_{{.units = options.size, .bias = options.bias}} {
    if (options.bias) bias_.emplace(ParameterType::bias, Shape{3 * options.size});
  }

  void visit(Visitor& visitor) {
    visitor("in_proj_weight", weight_);
    visitor("in_proj_bias", bias_);
    visitor("out_proj", out_);
  }

 private:
  friend ListLayer;

  [[nodiscard]] AttentionOptions checked(const AttentionOptions& options) const {
    check().positive("size", static_cast<double>(options.size));
    check().require(options.heads > 0 && options.size % options.heads == 0, "heads",
                    "a divisor of size", options.heads);
    check().below_one("dropout", options.dropout);
    return options;
  }

  /// The query, the key and the value. Those from one source take one product.
  [[nodiscard]] detail::Tensors project(const std::array<at::Tensor, 3>& sources,
                                        const detail::Pass& pass) const {
    const at::Tensor& weight = pass.values(weight_, &label());
    const at::Tensor bias = pass.values(bias_);
    detail::Tensors projected;
    while (projected.size() < sources.size()) {
      const std::size_t first = projected.size();
      std::size_t end = first + 1;
      while (end < sources.size() && sources[end].is_same(sources[first])) ++end;
      const auto count = static_cast<std::int64_t>(end - first);
      const auto rows = [&](const at::Tensor& all) {
        return count == 3 || !all.defined()
                   ? all
                   : all.narrow(0, static_cast<std::int64_t>(first) * options_.size,
                                count * options_.size);
      };
      plan::DenseChain product;
      product.add({rows(weight), rows(bias), &label()});
      const at::Tensor joined = std::move(product).run({sources[first]}, pass.runtime);
      for (at::Tensor& part : joined.split(options_.size, 2)) projected.push_back(std::move(part));
    }
    return projected;
  }

  /// `mask` with four axes, and with the causal rule folded in: the kernel takes only one of them.
  [[nodiscard]] at::Tensor full_mask(at::Tensor mask, const Shape& scores) const {
    const at::Tensor given = mask;
    if (mask.dim() == 2) mask = mask.unsqueeze(1);
    if (mask.dim() == 3) mask = mask.unsqueeze(1);
    bool fits = mask.dim() == 4 && mask.size(3) == scores[3];
    for (std::int64_t axis = 0; fits && axis < 3; ++axis)
      fits = mask.size(axis) == 1 || mask.size(axis) == scores[axis];
    if (!fits)
      expected(
          given,
          "a mask of (batch, keys), (batch, queries, keys) or (batch, heads, queries, keys) for ",
          scores);
    if (given.is_floating_point() && given.dim() != 4) {
      // Floats could be DJL's ones and zeros, or PyTorch's terms to add.
      reject_in(label(),
                "expected a boolean or integer mask, or floats to add with four axes, got ",
                detail::describe(given));
    }
    if (!mask.is_floating_point()) mask = mask.to(at::kBool);
    if (!options_.causal) return mask;
    const at::Tensor future = mask.new_ones({scores[2], scores[3]}, at::kBool).triu(1);
    return mask.masked_fill(
        future, mask.is_floating_point() ? -std::numeric_limits<double>::infinity() : 0);
  }

  [[nodiscard]] detail::Tensors compute(const detail::Tensors& inputs,
                                        const detail::Pass& pass) const {
    if (inputs.empty() || inputs.size() > 4) {
      reject_in(label(), "expected x or (query, key, value), then an optional mask, got ",
                detail::describe(inputs));
    }
    const bool is_self = inputs.size() < 3;
    const std::array sources{inputs[0], inputs[is_self ? 0 : 1], inputs[is_self ? 0 : 2]};
    for (const at::Tensor& source : sources) {
      if (source.dim() != 3) expected(source, "(batch, steps, ", options_.size, ')');
    }
    const auto& [query, key, value] = sources;
    if (key.size(0) != query.size(0) || key.sizes() != value.sizes()) {
      reject_in(label(), "expected one batch size, and a value for each key, got ",
                detail::describe(sources));
    }

    std::optional<at::Tensor> mask;
    if (inputs.size() % 2 == 0 && !pass.initializing()) {
      mask = full_mask(inputs.back(), {query.size(0), options_.heads, query.size(1), key.size(1)});
    }
    const detail::Tensors parts = project(sources, pass);
    if (mask && mask->is_floating_point()) mask = mask->to(parts[0].scalar_type());
    const plan::Attention attention{.query = parts[0],
                                    .key = parts[1],
                                    .value = parts[2],
                                    .heads = options_.heads,
                                    .mask = mask,
                                    .dropout = pass.training() ? options_.dropout : 0,
                                    .causal = options_.causal && !mask};
    return {out_.run(plan::attend(attention, pass.runtime), pass)};
  }

  AttentionOptions options_;
  Parameter weight_;
  std::optional<Parameter> bias_;
  Linear out_;
};

}  // namespace sconce

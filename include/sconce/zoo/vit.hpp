#pragma once

#include <ATen/ops/cat.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <sconce/nn/activations.hpp>
#include <sconce/nn/attention.hpp>
#include <sconce/nn/dropout.hpp>
#include <sconce/nn/normalization.hpp>
#include <sconce/zoo/parts.hpp>
#include <vector>

namespace sconce::zoo {

/// The defaults are those of ViT-B/16.
struct VitOptions {
  /// With 0 there is no head, and the model gives its class token.
  std::int64_t classes = 1000;
  std::int64_t image_size = 224;
  std::int64_t patch_size = 16;
  std::int64_t layers = 12;
  std::int64_t heads = 12;
  std::int64_t size = 768;
  std::int64_t feed_forward = 3072;
  double dropout = 0;
  double attention_dropout = 0;
  double epsilon = 1e-6;
};

/// torchvision's vision transformer: (B, 3, image_size, image_size) to logits. The head is
/// "heads.head".
class Vit {
 public:
  explicit Vit(const VitOptions& o)
      : image_size_{checked(o).image_size},
        token_{ParameterType::other, {1, 1, o.size}},
        patches_{{.filters = o.size, .kernel = o.patch_size, .stride = o.patch_size}},
        positions_{ParameterType::other,
                   {1, 1 + (o.image_size / o.patch_size) * (o.image_size / o.patch_size), o.size},
                   NormalInitializer{0.02}},
        dropout_{o.dropout},
        norm_{{.epsilon = o.epsilon}},
        head_{detail::head_for("Vit", o.classes)} {
    const MultiHeadAttention attention{
        {.size = o.size, .heads = o.heads, .dropout = o.attention_dropout}};
    layers_.assign(o.layers,
                   {norm_, attention, norm_, Linear{o.feed_forward}, Linear{o.size}, dropout_});
  }

  void visit(Visitor& visitor) {
    visitor("class_token", token_);
    visitor("conv_proj", patches_);
    visitor("encoder.pos_embedding", positions_);
    for (std::size_t i = 0; i < layers_.size(); ++i)
      visitor(detail::text("encoder.layers.encoder_layer_", i), layers_[i]);
    visitor("encoder.ln", norm_);
    visitor("heads.head", head_);
  }

  template <Device D>
  NDArray<D> forward(const NDArray<D>& images, Context<D>& ctx) const {
    if (images.rank() != 4 || images.size(2) != image_size_ || images.size(3) != image_size_)
      detail::reject("Vit: expected (batch, channels, ", image_size_, ", ", image_size_,
                     "), got shape ", images.shape());
    const at::Tensor patches = patches_.forward(images, ctx).tensor().flatten(2).transpose(1, 2);
    const at::Tensor token = ctx.weight(token_).tensor().expand({images.size(0), -1, -1});
    NDArray<D> x =
        dropout_.forward(NDArray<D>{at::cat({token, patches}, 1)} + ctx.weight(positions_), ctx);
    for (const Layer& layer : layers_) x = layer.forward(x, ctx);
    x = norm_.forward(NDArray<D>{x.tensor().select(1, 0)}, ctx);
    return head_ ? head_->forward(x, ctx) : x;
  }

 private:
  struct Layer {
    LayerNorm before_attention;
    MultiHeadAttention attention;
    LayerNorm before_dense;
    Linear expand;
    Linear contract;
    Dropout dropout;

    void visit(Visitor& visitor) {
      visitor("ln_1", before_attention);
      visitor("self_attention", attention);
      visitor("ln_2", before_dense);
      visitor("mlp.0", expand);
      visitor("mlp.3", contract);
      visitor("dropout", dropout);
    }

    template <Device D>
    NDArray<D> forward(const NDArray<D>& x, Context<D>& ctx) const {
      const NDArray<D> y =
          x + dropout.forward(attention.forward(before_attention.forward(x, ctx), ctx), ctx);
      const NDArray<D> wide =
          dropout.forward(gelu(expand.forward(before_dense.forward(y, ctx), ctx)), ctx);
      return y + dropout.forward(contract.forward(wide, ctx), ctx);
    }
  };

  static VitOptions checked(const VitOptions& options) {
    const detail::OptionCheck check{"Vit"};
    check.require(options.image_size > 0 && options.image_size <= 100'000, "image_size",
                  "from 1 to 100,000", options.image_size);
    check.require(options.patch_size > 0 && options.image_size % options.patch_size == 0,
                  "patch_size", "a divisor of image_size", options.patch_size);
    check.require(options.layers > 0 && options.layers <= 1000, "layers", "from 1 to 1,000",
                  options.layers);
    check.require(options.size > 0 && options.size <= 1'000'000, "size", "from 1 to 1,000,000",
                  options.size);
    return options;
  }

  std::int64_t image_size_;
  Parameter token_;
  Conv2d patches_;
  Parameter positions_;
  Dropout dropout_;
  std::vector<Layer> layers_;
  LayerNorm norm_;
  std::optional<Linear> head_;
};

inline Vit vit(const VitOptions& options = {}) { return Vit{options}; }

}  // namespace sconce::zoo

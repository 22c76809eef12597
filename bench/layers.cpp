// Forward and backward through one layer, beside the torch::nn module with the same weights.

#include <memory>

#include "networks.hpp"
#include "work.hpp"

namespace bench {
namespace {

using namespace sconce;
namespace nn = torch::nn;

struct Twin {
  std::shared_ptr<nn::Module> module;
  std::function<torch::Tensor(const torch::Tensor&)> forward;
};

template <class Module>
Twin twin(Module module) {
  return {module.ptr(), [module](const torch::Tensor& x) mutable -> torch::Tensor {
            if constexpr (std::same_as<Module, nn::MultiheadAttention>) {
              const torch::Tensor steps_first = x.transpose(0, 1);
              return std::get<0>(module->forward(steps_first, steps_first, steps_first, {}, false))
                  .transpose(0, 1);
            } else if constexpr (std::same_as<Module, nn::TransformerEncoderLayer>) {
              return module->forward(x.transpose(0, 1)).transpose(0, 1);
            } else if constexpr (requires { std::get<0>(module->forward(x)); }) {
              return std::get<0>(module->forward(x));
            } else {
              return module->forward(x);
            }
          }};
}

/// `make_block(n)` and `make_twin(n)` have `n` features or channels, in an input of `shape(batch,
/// n)`.
void add(Works& works, const std::string& name, Shape (*shape)(std::int64_t, std::int64_t),
         const std::function<Model<>(std::int64_t)>& make_model,
         const std::function<Twin(std::int64_t)>& make_twin) {
  for (const bool large : {false, true}) {
    const std::int64_t n = large ? 128 : 8;
    const Shape sizes = shape(large ? 32 : 2, n);
    const auto input = [=] {
      set_seed(2);
      return name == "Embedding" ? torch::randint(1000, sizes.sizes(), torch::kLong)
                                 : torch::randn(sizes.sizes()).requires_grad_();
    };
    const auto model = [=] {
      set_seed(1);
      Model<> made = make_model(n);
      made.initialize(sizes);
      return made;
    };
    const Prepare ours = [=]() -> Run {
      Model<> made = model();
      return [trainer = std::make_shared<Trainer<Cpu>>(made, TrainingConfig{MseLoss{}}),
              x = NDArray<Cpu>{input()}]() mutable {
        const NDArray<Cpu> y = trainer->forward(x);
        y.tensor().backward(y.tensor().detach());
        trainer->clear_gradients();
        x.clear_gradient();
        return y.tensor();
      };
    };
    const Prepare theirs = [=]() -> Run {
      const Twin other = make_twin(n);
      copy_weights(model(), *other.module);
      return [other, weights = other.module->parameters(), x = input()] {
        torch::Tensor y = other.forward(x);
        y.backward(y.detach());
        for (const torch::Tensor& weight : weights) weight.mutable_grad().reset();
        x.mutable_grad().reset();
        return y;
      };
    };
    works.push_back(
        {.name = "layer/" + name + (large ? "/large" : "/small"), .sconce = ours, .plain = theirs});
  }
}

Shape rows(std::int64_t batch, std::int64_t n) { return {batch * 8, n}; }
Shape steps(std::int64_t batch, std::int64_t n) { return {batch, batch + 2, n}; }
Shape signals(std::int64_t batch, std::int64_t n) { return {batch, n, 4 * batch}; }
Shape images(std::int64_t batch, std::int64_t n) {
  return {batch / 2, n / 2, batch + 4, batch + 4};
}
Shape volumes(std::int64_t batch, std::int64_t n) {
  return {2, n / 4, batch / 2 + 3, batch / 2 + 3, batch / 2 + 3};
}

using N = std::int64_t;

auto adder(Works& works) {
  return [&works](const std::string& name, auto shape, const auto& block, const auto& module) {
    add(
        works, name, shape, [=](N n) { return Model<>{"layer", block(n)}; },
        [=](N n) { return twin(module(n)); });
  };
}

/// A layer without options that depend on the input's size.
void add_fixed(Works& works, const std::string& name, Shape (*shape)(N, N), const auto& block,
               const auto& module) {
  adder(works)(name, shape, [=](N) { return block; }, [=](N) { return module; });
}

/// A twin written by hand, as LibTorch has no such module.
Twin formula(const std::vector<std::pair<std::string, std::shared_ptr<nn::Module>>>& children,
             std::function<torch::Tensor(const torch::Tensor&)> forward) {
  auto module = std::make_shared<nn::Module>();
  for (const auto& [name, child] : children) module->register_module(name, child);
  return {module, std::move(forward)};
}

void add_other_ranks(Works& works) {
  const auto layer = adder(works);
  layer(
      "ConvTranspose1d", signals, [](N n) { return ConvTranspose1d{{.filters = n, .kernel = 3}}; },
      [](N n) { return nn::ConvTranspose1d{n, n, 3}; });
  layer(
      "ConvTranspose3d", volumes, [](N) { return ConvTranspose3d{{.filters = 8, .kernel = 2}}; },
      [](N n) { return nn::ConvTranspose3d{n / 4, 8, 2}; });
  add_fixed(works, "MaxPool1d", signals, MaxPool1d{2}, nn::MaxPool1d{2});
  add_fixed(works, "MaxPool3d", volumes, MaxPool3d{2}, nn::MaxPool3d{2});
  add_fixed(works, "AvgPool1d", signals, AvgPool1d{2}, nn::AvgPool1d{2});
  add_fixed(works, "AvgPool3d", volumes, AvgPool3d{2}, nn::AvgPool3d{2});
  add_fixed(works, "LpPool1d", signals, LpPool1d{2}, nn::LPPool1d{2, 2});
  add_fixed(works, "LpPool3d", volumes, LpPool3d{2}, nn::LPPool3d{2, 2});
  add_fixed(works, "AdaptiveAvgPool1d", signals, AdaptiveAvgPool1d{3}, nn::AdaptiveAvgPool1d{3});
  add_fixed(works, "AdaptiveAvgPool3d", volumes, AdaptiveAvgPool3d{3}, nn::AdaptiveAvgPool3d{3});
  add_fixed(works, "AdaptiveMaxPool1d", signals, AdaptiveMaxPool1d{3}, nn::AdaptiveMaxPool1d{3});
  add_fixed(works, "AdaptiveMaxPool2d", images, AdaptiveMaxPool2d{3}, nn::AdaptiveMaxPool2d{3});
  add_fixed(works, "AdaptiveMaxPool3d", volumes, AdaptiveMaxPool3d{3}, nn::AdaptiveMaxPool3d{3});
  add_fixed(works, "GlobalAvgPool", images, GlobalAvgPool{},
            nn::Sequential{nn::AdaptiveAvgPool2d{1}, nn::Flatten{}});
  add_fixed(works, "GlobalMaxPool", images, GlobalMaxPool{},
            nn::Sequential{nn::AdaptiveMaxPool2d{1}, nn::Flatten{}});
}

void add_activations(Works& works) {
  add_fixed(works, "Relu", rows, Relu{}, nn::ReLU{});
  add_fixed(works, "Relu6", rows, Relu6{}, nn::ReLU6{});
  add_fixed(works, "LeakyRelu", rows, LeakyRelu{}, nn::LeakyReLU{});
  add_fixed(works, "Elu", rows, Elu{}, nn::ELU{});
  add_fixed(works, "Selu", rows, Selu{}, nn::SELU{});
  add_fixed(works, "Silu", rows, Silu{}, nn::SiLU{});
  add_fixed(works, "Mish", rows, Mish{}, nn::Mish{});
  add_fixed(works, "Sigmoid", rows, Sigmoid{}, nn::Sigmoid{});
  add_fixed(works, "Tanh", rows, Tanh{}, nn::Tanh{});
  add_fixed(works, "Softplus", rows, Softplus{}, nn::Softplus{});
  add_fixed(works, "Softsign", rows, Softsign{}, nn::Softsign{});
  add_fixed(works, "Softmax", rows, Softmax{}, nn::Softmax{-1});
}

/// Lets a decoder take one input, as both its target and its memory.
struct SelfDecoder {
  TransformerDecoderLayer layer;
  void visit(Visitor& v) { v("layer", layer); }
  NDArray<Cpu> forward(const NDArray<Cpu>& x, Context<Cpu>& context) const {
    return layer.forward(NDList{x, x}, context).head();
  }
};

void add_compositions(Works& works) {
  add(
      works, "RmsNorm", steps, [](N) { return Model<>{"layer", RmsNorm{}}; },
      [](N n) {
        auto module = std::make_shared<nn::Module>();
        return Twin{module, [n, weight = module->register_parameter("weight", torch::ones(n))](
                                auto& x) { return torch::rms_norm(x, n, weight); }};
      });
  add(
      works, "Residual", rows, [](N n) { return Model<>{"layer", Residual{Linear{n}}}; },
      [](N n) {
        nn::Linear body{n, n};
        return formula({{"body", body.ptr()}}, [body](auto& x) mutable { return body(x) + x; });
      });
  add(
      works, "Parallel", rows,
      [](N n) { return Model<>{"layer", Parallel{Concat{1}, Linear{n}, Tanh{}}}; },
      [](N n) {
        nn::Linear first{n, n};
        return formula({{"0", first.ptr()}},
                       [first](auto& x) mutable { return torch::cat({first(x), x.tanh()}, 1); });
      });
  add(
      works, "TransformerDecoderLayer", steps,
      [](N n) {
        return Model<>{"layer", SelfDecoder{TransformerDecoderLayer{
                                    {.size = n, .heads = 4, .feed_forward = 4 * n, .dropout = 0}}}};
      },
      [](N n) {
        nn::TransformerDecoderLayer layer{
            nn::TransformerDecoderLayerOptions{n, 4}.dim_feedforward(4 * n).dropout(0)};
        return formula({{"layer", layer.ptr()}}, [layer, mask = torch::Tensor{}](auto& x) mutable {
          if (!mask.defined())
            mask = nn::TransformerImpl::generate_square_subsequent_mask(x.size(1));
          const torch::Tensor steps_first = x.transpose(0, 1);
          return layer(steps_first, steps_first, mask).transpose(0, 1);
        });
      });
}

}  // namespace

void add_layers(Works& works) {
  add_other_ranks(works);
  add_activations(works);
  add_compositions(works);
  const auto layer = adder(works);
  layer("Linear", rows, [](N n) { return Linear{n}; }, [](N n) { return nn::Linear{n, n}; });
  layer(
      "Conv1d", signals, [](N n) { return Conv1d{{.filters = n, .kernel = 3}}; },
      [](N n) { return nn::Conv1d{n, n, 3}; });
  layer(
      "Conv2d", images, [](N n) { return Conv2d{{.filters = n, .kernel = 3}}; },
      [](N n) { return nn::Conv2d{n / 2, n, 3}; });
  layer(
      "Conv3d", volumes, [](N) { return Conv3d{{.filters = 8, .kernel = 3}}; },
      [](N n) { return nn::Conv3d{n / 4, 8, 3}; });
  layer(
      "ConvTranspose2d", images,
      [](N) { return ConvTranspose2d{{.filters = 16, .kernel = 2, .stride = 2}}; },
      [](N n) { return nn::ConvTranspose2d{nn::ConvTranspose2dOptions{n / 2, 16, 2}.stride(2)}; });
  layer("MaxPool2d", images, [](N) { return MaxPool2d{2}; }, [](N) { return nn::MaxPool2d{2}; });
  layer("AvgPool2d", images, [](N) { return AvgPool2d{2}; }, [](N) { return nn::AvgPool2d{2}; });
  layer("LpPool2d", images, [](N) { return LpPool2d{2}; }, [](N) { return nn::LPPool2d{2, 2}; });
  layer(
      "AdaptiveAvgPool2d", images, [](N) { return AdaptiveAvgPool2d{3}; },
      [](N) { return nn::AdaptiveAvgPool2d{3}; });
  layer(
      "Upsample", images, [](N) { return Upsample{2}; },
      [](N) { return nn::Upsample{nn::UpsampleOptions{}.scale_factor({{2.0, 2.0}})}; });
  layer(
      "BatchNorm", images, [](N) { return BatchNorm{}; },
      [](N n) { return nn::BatchNorm2d{n / 2}; });
  layer(
      "GroupNorm", images, [](N) { return GroupNorm{2}; },
      [](N n) { return nn::GroupNorm{2, n / 2}; });
  layer(
      "LayerNorm", steps, [](N) { return LayerNorm{}; },
      [](N n) { return nn::LayerNorm{nn::LayerNormOptions{{n}}}; });
  layer("Dropout", rows, [](N) { return Dropout{}; }, [](N) { return nn::Dropout{}; });
  layer("Prelu", rows, [](N) { return Prelu{}; }, [](N) { return nn::PReLU{}; });
  layer("Gelu", rows, [](N) { return Gelu{}; }, [](N) { return nn::GELU{}; });
  layer(
      "Embedding", rows, [](N) { return Embedding{{.count = 1000, .size = 32}}; },
      [](N) { return nn::Embedding{1000, 32}; });
  layer(
      "Rnn", steps, [](N n) { return Rnn{n}; },
      [](N n) { return nn::RNN{nn::RNNOptions{n, n}.batch_first(true)}; });
  layer(
      "Lstm", steps, [](N n) { return Lstm{n}; },
      [](N n) { return nn::LSTM{nn::LSTMOptions{n, n}.batch_first(true)}; });
  layer(
      "Gru", steps, [](N n) { return Gru{n}; },
      [](N n) { return nn::GRU{nn::GRUOptions{n, n}.batch_first(true)}; });
  layer(
      "MultiHeadAttention", steps, [](N n) { return MultiHeadAttention{{.size = n, .heads = 4}}; },
      [](N n) { return nn::MultiheadAttention{n, 4}; });
  layer(
      "TransformerEncoderLayer", steps,
      [](N n) {
        return TransformerEncoderLayer{
            {.size = n, .heads = 4, .feed_forward = 4 * n, .dropout = 0}};
      },
      [](N n) {
        return nn::TransformerEncoderLayer{
            nn::TransformerEncoderLayerOptions{n, 4}.dim_feedforward(4 * n).dropout(0)};
      });
}

}  // namespace bench

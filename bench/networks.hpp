#pragma once

// Each network twice: as a Sconce model, and as a LibTorch module with the same weights.

#include <torch/torch.h>

#include <cstdint>
#include <functional>
#include <sconce/sconce.hpp>
#include <vector>

#include "work.hpp"

namespace bench {

inline void copy_weights(const sconce::Model<>& source, const torch::nn::Module& module) {
  const torch::NoGradGuard unrecorded;
  for (const auto& named : module.named_parameters())
    named.value().copy_(source.parameter(named.key()).tensor());
}

struct Network {
  sconce::Shape input;
  sconce::SequentialBlock blocks;
  std::function<torch::nn::Sequential()> module;

  [[nodiscard]] sconce::Model<> model() const {
    sconce::set_seed(1);
    sconce::Model<> made{"bench", blocks};
    made.initialize(input);
    for (const sconce::Parameter& parameter : made.parameters()) {
      if (parameter.type() == sconce::ParameterType::running_var) parameter.tensor().uniform_(1, 3);
      if (parameter.type() == sconce::ParameterType::running_mean)
        parameter.tensor().normal_(0, 0.1);
    }
    return made;
  }

  /// In the order of PyTorch's `state_dict`, and then `more`.
  [[nodiscard]] std::vector<torch::Tensor> weights_and(
      std::initializer_list<torch::Tensor> more) const {
    const sconce::Model<> made = model();
    std::vector<torch::Tensor> all;
    for (const sconce::Parameter& parameter : made.parameters()) all.push_back(parameter.tensor());
    all.insert(all.end(), more);
    return all;
  }

  [[nodiscard]] torch::nn::Sequential twin() const {
    const std::vector<torch::Tensor> weights = weights_and({});
    torch::nn::Sequential made = module();
    const torch::NoGradGuard unrecorded;
    auto next = weights.begin();
    for (const auto& part : made->modules()) {
      for (const torch::Tensor& weight : part->parameters(false)) weight.copy_(*next++);
      for (const torch::Tensor& buffer : part->buffers(false)) buffer.copy_(*next++);
    }
    return made;
  }
};

/// One call of `Predictor::predict`, beside its twins.
Work predict(const std::string& name, const Network& network, std::int64_t batch);

inline Network mlp(const std::vector<std::int64_t>& widths) {
  sconce::SequentialBlock blocks;
  blocks.add(sconce::BatchFlatten{});
  for (std::size_t i = 1; i < widths.size(); ++i) {
    if (i > 1) blocks.add(sconce::Relu{});
    blocks.add(sconce::Linear{widths[i]});
  }
  return {{1, widths.front()}, blocks, [widths] {
            torch::nn::Sequential module{torch::nn::Flatten{}};
            for (std::size_t i = 1; i < widths.size(); ++i) {
              if (i > 1) module->push_back(torch::nn::ReLU{});
              module->push_back(torch::nn::Linear{widths[i - 1], widths[i]});
            }
            return module;
          }};
}

inline Network main_mlp() { return mlp({784, 128, 64, 10}); }

/// Two 3x3 convolutions with BatchNorm, ReLU and pooling, then 128 and 10 units.
inline Network small_cnn() {
  using namespace sconce;
  namespace nn = torch::nn;
  SequentialBlock blocks;
  for (const std::int64_t filters : {32, 64}) {
    blocks.add(Conv2d{{.filters = filters, .kernel = 3, .padding = 1}})
        .add(BatchNorm{})
        .add(Relu{})
        .add(MaxPool2d{2});
  }
  blocks.add(BatchFlatten{}).add(Linear{128}).add(Relu{}).add(Linear{10});
  return {{1, 1, 28, 28}, blocks, [] {
            return nn::Sequential{nn::Conv2d{nn::Conv2dOptions{1, 32, 3}.padding(1)},
                                  nn::BatchNorm2d{32},
                                  nn::ReLU{nn::ReLUOptions{true}},
                                  nn::MaxPool2d{2},
                                  nn::Conv2d{nn::Conv2dOptions{32, 64, 3}.padding(1)},
                                  nn::BatchNorm2d{64},
                                  nn::ReLU{nn::ReLUOptions{true}},
                                  nn::MaxPool2d{2},
                                  nn::Flatten{},
                                  nn::Linear{64 * 7 * 7, 128},
                                  nn::ReLU{},
                                  nn::Linear{128, 10}};
          }};
}

inline void use_channels_last(torch::nn::Sequential& module) {
  for (const torch::Tensor& weight : module->parameters()) {
    if (weight.dim() == 4) weight.set_data(weight.detach().to(at::MemoryFormat::ChannelsLast));
  }
}

}  // namespace bench

#pragma once

// The zoo's convolutional networks, with twins that do what torchvision's do.

#include <array>
#include <cstdint>
#include <utility>

#include "networks.hpp"

namespace bench {

namespace nn = torch::nn;

/// `body(x) + shortcut(x)`, and then perhaps a ReLU, in place where it can be.
class ResidualTwin : public nn::Module {
 public:
  ResidualTwin(nn::Sequential body, nn::Sequential shortcut, bool relu)
      : body_{register_module("body", std::move(body))},
        shortcut_{register_module("shortcut", std::move(shortcut))},
        relu_{relu} {}

  torch::Tensor forward(const torch::Tensor& x) {
    torch::Tensor y = body_->forward(x);
    y.add_(shortcut_->is_empty() ? x : shortcut_->forward(x));
    return relu_ ? y.relu_() : y;
  }

 private:
  nn::Sequential body_, shortcut_;
  bool relu_;
};

/// Appends layers to twins, and remembers the channels of the last.
struct TwinBuilder {
  std::int64_t channels = 3;

  void conv_norm(nn::Sequential& to, std::int64_t filters, std::int64_t kernel,
                 std::int64_t stride = 1, std::int64_t groups = 1) {
    to->push_back(nn::Conv2d{nn::Conv2dOptions{channels, filters, kernel}
                                 .stride(stride)
                                 .padding(kernel / 2)
                                 .groups(groups)
                                 .bias(false)});
    to->push_back(nn::BatchNorm2d{filters});
    channels = filters;
  }
  static void relu(nn::Sequential& to) { to->push_back(nn::ReLU{nn::ReLUOptions{true}}); }
  static void relu6(nn::Sequential& to) { to->push_back(nn::ReLU6{nn::ReLU6Options{true}}); }

  void head(nn::Sequential& to) const {
    to->push_back(nn::AdaptiveAvgPool2d{1});
    to->push_back(nn::Flatten{});
    to->push_back(nn::Linear{channels, 1000});
  }

  void resnet_unit(nn::Sequential& to, std::int64_t width, std::int64_t stride, bool bottleneck) {
    TwinBuilder beside = *this;
    nn::Sequential body;
    nn::Sequential shortcut;
    if (bottleneck) {
      conv_norm(body, width, 1);
      relu(body);
    }
    conv_norm(body, width, 3, stride);
    relu(body);
    bottleneck ? conv_norm(body, 4 * width, 1) : conv_norm(body, width, 3);
    if (beside.channels != channels) beside.conv_norm(shortcut, channels, 1, stride);
    to->push_back(ResidualTwin{body, shortcut, true});
  }

  void mobilenet_unit(nn::Sequential& to, std::int64_t expansion, std::int64_t outputs,
                      std::int64_t stride) {
    const bool adds_input = stride == 1 && channels == outputs;
    nn::Sequential body;
    if (expansion > 1) {
      conv_norm(body, expansion * channels, 1);
      relu6(body);
    }
    conv_norm(body, channels, 3, stride, channels);
    relu6(body);
    conv_norm(body, outputs, 1);
    adds_input ? to->push_back(ResidualTwin{body, {}, false}) : to->extend(*body);
  }
};

/// `depth` is 18 or 50.
inline Network resnet(std::int64_t depth, std::int64_t side) {
  return {
      {1, 3, side, side}, sconce::SequentialBlock{}.add(sconce::zoo::ResNet{depth, {}}), [depth] {
        nn::Sequential net;
        TwinBuilder build;
        build.conv_norm(net, 64, 7, 2);
        TwinBuilder::relu(net);
        net->push_back(nn::MaxPool2d{nn::MaxPool2dOptions{3}.stride(2).padding(1)});
        std::int64_t width = 64;
        for (const int units : depth == 18 ? std::array{2, 2, 2, 2} : std::array{3, 4, 6, 3}) {
          for (int i = 0; i < units; ++i)
            build.resnet_unit(net, width, i == 0 && width > 64 ? 2 : 1, depth == 50);
          width *= 2;
        }
        build.head(net);
        return net;
      }};
}

inline Network mobilenet(std::int64_t side) {
  return {{1, 3, side, side},
          sconce::SequentialBlock{}.add(sconce::zoo::mobilenet_v2({.dropout = 0})),
          [] {
            nn::Sequential net;
            TwinBuilder build;
            build.conv_norm(net, 32, 3, 2);
            TwinBuilder::relu6(net);
            build.mobilenet_unit(net, 1, 16, 1);
            for (const auto& [outputs, units, stride] : std::array<std::array<int, 3>, 6>{
                     {{24, 2, 2}, {32, 3, 2}, {64, 4, 2}, {96, 3, 1}, {160, 3, 2}, {320, 1, 1}}}) {
              for (int i = 0; i < units; ++i)
                build.mobilenet_unit(net, 6, outputs, i == 0 ? stride : 1);
            }
            build.conv_norm(net, 1280, 1);
            TwinBuilder::relu6(net);
            build.head(net);
            return net;
          }};
}

inline Network lenet() {
  return {{1, 1, 28, 28}, sconce::SequentialBlock{}.add(sconce::zoo::lenet()), [] {
            const nn::ReLU relu{nn::ReLUOptions{true}};
            return nn::Sequential{nn::Conv2d{nn::Conv2dOptions{1, 6, 5}.padding(2)},
                                  relu,
                                  nn::MaxPool2d{2},
                                  nn::Conv2d{6, 16, 5},
                                  relu,
                                  nn::MaxPool2d{2},
                                  nn::Flatten{},
                                  nn::Linear{400, 120},
                                  relu,
                                  nn::Linear{120, 84},
                                  relu,
                                  nn::Linear{84, 10}};
          }};
}

}  // namespace bench

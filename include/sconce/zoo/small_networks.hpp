#pragma once

#include <cstdint>
#include <sconce/nn/activations.hpp>
#include <sconce/nn/batch_flatten.hpp>
#include <sconce/nn/convolution.hpp>
#include <sconce/nn/linear.hpp>
#include <sconce/nn/pooling.hpp>
#include <sconce/nn/sequential.hpp>
#include <vector>

namespace sconce::zoo {

struct MlpOptions {
  std::int64_t classes = 10;
  std::vector<std::int64_t> hidden{128, 64};
};

/// Flattens each record, and then has a `Linear` and a `Relu` for each hidden size, and the head.
// A template only so that programs which do not use it do not compile it.
template <class Container = SequentialBlock>
Container mlp(const MlpOptions& options = {}) {
  Container net;
  net.add(BatchFlatten{});
  for (const std::int64_t units : options.hidden) net.add(Linear{units}).add(Relu{});
  net.add(Linear{options.classes});
  return net;
}

struct LeNetOptions {
  std::int64_t classes = 10;
};

/// LeNet-5 with ReLU and max pooling, for (B, channels, 28, 28). The head is "11".
inline auto lenet(const LeNetOptions& options = {}) {
  return Sequential{Conv2d{{.filters = 6, .kernel = 5, .padding = 2}},
                    Relu{},
                    MaxPool2d{2},
                    Conv2d{{.filters = 16, .kernel = 5}},
                    Relu{},
                    MaxPool2d{2},
                    BatchFlatten{},
                    Linear{120},
                    Relu{},
                    Linear{84},
                    Relu{},
                    Linear{options.classes}};
}

}  // namespace sconce::zoo

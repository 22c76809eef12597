// Convolutions of seeded random shapes, each with a BatchNorm, a ReLU and perhaps pooling. A work's
// name gives the channels, filters, kernel, stride, dilation, groups, input size and batch.

#include <memory>
#include <random>

#include "image_networks.hpp"
#include "work.hpp"

namespace bench {
namespace {

using namespace sconce;

struct Case {
  std::int64_t channels, filters, kernel, stride, dilation, groups, height, width, batch;
  bool pools;

  [[nodiscard]] std::int64_t multiplications() const {
    return batch * height * width / (stride * stride) * channels / groups * filters * kernel *
           kernel;
  }

  [[nodiscard]] std::string name() const {
    return sconce::detail::text('c', channels, 'f', filters, 'k', kernel, 's', stride, 'd',
                                dilation, 'g', groups, pools ? "-pool-" : "-", height, 'x', width);
  }

  [[nodiscard]] Network network() const {
    const std::int64_t padding = kernel / 2 * dilation;
    SequentialBlock blocks;
    blocks.add(Conv2d{{.filters = filters,
                       .kernel = kernel,
                       .stride = stride,
                       .padding = padding,
                       .dilation = dilation,
                       .groups = groups}});
    blocks.add(BatchNorm{}).add(Relu{});
    if (pools) blocks.add(MaxPool2d{2});
    return {{1, channels, height, width}, blocks, [*this, padding] {
              nn::Sequential net{nn::Conv2d{nn::Conv2dOptions{channels, filters, kernel}
                                                .stride(stride)
                                                .padding(padding)
                                                .dilation(dilation)
                                                .groups(groups)},
                                 nn::BatchNorm2d{filters}, nn::ReLU{nn::ReLUOptions{true}}};
              if (pools) net->push_back(nn::MaxPool2d{2});
              return net;
            }};
  }
};

Case draw(std::mt19937& random) {
  const auto among = [&](std::initializer_list<std::int64_t> all) {
    return std::data(all)[random() % all.size()];
  };
  const auto width = [&] { return among({1, 3, 5, 12, 20, 35, 48, 72, 100, 160, 300, 640}); };
  Case drawn{width(),
             width(),
             among({1, 1, 3, 3, 3, 5, 7}),
             among({1, 1, 2}),
             among({1, 1, 1, 1, 2}),
             1,
             among({5, 11, 19, 38, 75, 150}),
             among({5, 11, 19, 38, 75, 150}),
             among({1, 1, 3, 8, 40}),
             among({0, 0, 1}) == 1};
  const std::int64_t kind = among({0, 0, 0, 0, 1, 2});
  if (kind == 1) drawn.groups = drawn.filters = drawn.channels;
  if (kind == 2) {
    drawn.groups = among({2, 4, 32});
    drawn.channels = drawn.groups * among({1, 2, 4, 8, 12, 24});
    drawn.filters = drawn.groups * among({2, 4, 8, 12, 24});
  }
  return drawn;
}

/// Forward and backward, with the input's gradient.
Work train(const Case& drawn) {
  const Network network = drawn.network();
  const auto input = [=] {
    set_seed(2);
    return torch::randn({drawn.batch, drawn.channels, drawn.height, drawn.width});
  };
  const auto twin = [=](bool channels_last) -> Run {
    nn::Sequential module = network.twin();
    // On AVX2, oneDNN's gradient of such a convolution can hang with channels innermost.
    const bool hangs = drawn.kernel == 1 && drawn.stride > 1 && drawn.channels < 8;
    if (channels_last && !hangs) use_channels_last(module);
    return [module, weights = module->parameters(), x = input().requires_grad_()]() mutable {
      torch::Tensor y = module->forward(x);
      y.backward(y.detach());
      for (const torch::Tensor& weight : weights) weight.mutable_grad().reset();
      x.mutable_grad().reset();
      return y;
    };
  };
  return {.name = "train/" + drawn.name() + '/' + std::to_string(drawn.batch),
          .sconce = [=]() -> Run {
            Model<> model = network.model();
            return [trainer = std::make_shared<Trainer<Cpu>>(model, TrainingConfig{MseLoss{}}),
                    x = NDArray<Cpu>{input().requires_grad_()}]() mutable {
              torch::Tensor y = trainer->forward(x).tensor();
              y.backward(y.detach());
              trainer->clear_gradients();
              x.tensor().mutable_grad().reset();
              return y;
            };
          },
          .plain = [=] { return twin(false); },
          .tuned = {[=] { return twin(false); }, [=] { return twin(true); }}};
}

}  // namespace

void add_sweep(Works& works, unsigned seed) {
  constexpr int cases = 40;
  constexpr std::int64_t most_multiplications = 1'000'000'000;
  constexpr std::int64_t most_values = 8'000'000;
  std::mt19937 random{seed};
  for (int made = 0; made < cases;) {
    const Case drawn = draw(random);
    const std::int64_t values =
        drawn.batch * drawn.height * drawn.width * std::max(drawn.channels, drawn.filters);
    if (drawn.multiplications() > most_multiplications || values > most_values) continue;
    ++made;
    for (Work work : {predict(drawn.name(), drawn.network(), drawn.batch), train(drawn)}) {
      work.name = "sweep/" + work.name;
      work.measure_memory = false;
      works.push_back(std::move(work));
    }
  }
}

}  // namespace bench

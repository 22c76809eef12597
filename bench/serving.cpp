// Sixteen threads that each ask for one row at a time: through a BatchingPredictor, or by calling
// the LibTorch module themselves.

#include <future>
#include <memory>

#include "networks.hpp"
#include "work.hpp"

namespace bench {
namespace {

using namespace sconce;
using torch::Tensor;

/// Gives each client's last answer.
Run clients(const Shape& shape, int requests, const std::function<Tensor(const Tensor&)>& ask) {
  constexpr std::int64_t count = 16;
  set_seed(3);
  const Tensor rows = random_uniform(0, 1, shape).tensor().repeat_interleave(count, 0);
  return [=, inputs = rows.add(torch::rand_like(rows)).chunk(count)] {
    std::vector<std::future<Tensor>> running;
    running.reserve(count);
    for (const Tensor& input : inputs) {
      running.push_back(std::async(std::launch::async, [&] {
        for (int i = 1; i < requests; ++i) ask(input);
        return ask(input);
      }));
    }
    std::vector<Tensor> answers(count);
    std::transform(running.begin(), running.end(), answers.begin(),
                   [](auto& answer) { return answer.get(); });
    return torch::cat(answers);
  };
}

Work serve(const std::string& name, const Network& network, int requests) {
  const auto direct = [=] {
    torch::nn::Sequential module = network.twin();
    module->eval();
    return clients(network.input, requests, [module = module.ptr()](const Tensor& x) {
      const c10::InferenceMode inference;
      return module->forward(x);
    });
  };
  return {.name = "serve/" + name + "/16x" + std::to_string(requests),
          .sconce =
              [=] {
                const auto server =
                    std::make_shared<BatchingPredictor<Cpu>>(Predictor{network.model()});
                return clients(network.input, requests, [server](const Tensor& x) {
                  return server->predict(NDArray<Cpu>{x}).tensor();
                });
              },
          .plain = direct,
          .tuned = {direct}};
}

/// LibTorch's encoder has its steps first.
struct BatchFirstEncoderImpl : torch::nn::Module {
  explicit BatchFirstEncoderImpl(std::int64_t size) {
    namespace nn = torch::nn;
    for (int i = 0; i < 2; ++i)
      layers->push_back(nn::TransformerEncoderLayer{
          nn::TransformerEncoderLayerOptions{size, 4}.dim_feedforward(4 * size)});
    register_module("layers", layers);
  }

  Tensor forward(const Tensor& input) {
    Tensor x = input.transpose(0, 1);
    for (const auto& layer : *layers)
      x = layer->as<torch::nn::TransformerEncoderLayer>()->forward(x);
    return x.transpose(0, 1);
  }

  torch::nn::ModuleList layers;
};

Network transformer(std::int64_t steps, std::int64_t size) {
  SequentialBlock blocks;
  blocks.add(TransformerEncoder{{.size = size, .heads = 4, .feed_forward = 4 * size, .layers = 2}});
  return {
      {1, steps, size}, blocks, [=] { return torch::nn::Sequential{BatchFirstEncoderImpl{size}}; }};
}

}  // namespace

void add_serving(Works& works) {
  works.push_back(serve("mlp", main_mlp(), 1000));
  works.push_back(serve("1000-2048-2048-1000", mlp({1000, 2048, 2048, 1000}), 20));
  works.push_back(serve("transformer_16x64", transformer(16, 64), 100));
  works.push_back(serve("transformer_32x128", transformer(32, 128), 30));
}

}  // namespace bench

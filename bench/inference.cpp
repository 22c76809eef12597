// One call of Predictor::predict, beside an eager module and a frozen, optimized TorchScript one.

#include "image_networks.hpp"
#include "tracing.hpp"
#include "work.hpp"

namespace bench {
namespace {

Run eager(torch::nn::Sequential module, const torch::Tensor& input) {
  module->eval();
  return [module, input]() mutable {
    const c10::InferenceMode inference;
    return module->forward(input);
  };
}

/// Freezing folds BatchNorm. Then it uses oneDNN's own layouts, or else channels-last.
Run scripted(torch::nn::Sequential module, const torch::Tensor& input, bool channels_last) {
  if (channels_last) use_channels_last(module);
  module->eval();
  for (torch::Tensor& weight : module->parameters()) weight.requires_grad_(false);
  torch::jit::Module frozen = torch::jit::freeze(traced(module, input));
  return [optimized = channels_last ? frozen : torch::jit::optimize_for_inference(frozen),
          input]() mutable {
    const c10::InferenceMode inference;
    return optimized.forward({input}).toTensor();
  };
}

torch::Tensor input_for(const Network& network, std::int64_t batch) {
  std::vector<std::int64_t> sizes{network.input.begin(), network.input.end()};
  sizes.front() = batch;
  sconce::set_seed(3);
  return torch::rand(sizes);
}

/// Against the twins in float32.
Work predict_in_int8(const std::string& name, const Network& network, std::int64_t batch) {
  Work work = predict(name + "_int8", network, batch);
  work.sconce = [=]() -> Run {
    const sconce::NDArray<sconce::Cpu> x{input_for(network, batch)};
    return [predictor = sconce::Predictor{network.model()}.to_int8(std::array{x}), x] {
      return predictor.predict(x).tensor();
    };
  };
  work.tolerance = 0.1;
  return work;
}

/// From a model in memory to its first prediction.
Work prepare(const std::string& name, const Network& network) {
  return {.name = "prepare/" + name,
          .sconce = [=]() -> Run {
            return [model = std::make_shared<sconce::Model<>>(network.model()),
                    x = sconce::NDArray<sconce::Cpu>{input_for(network, 1)}] {
              return sconce::Predictor{*model}.predict(x).tensor();
            };
          },
          .tuned = {[=]() -> Run {
            return [module = network.twin(), x = input_for(network, 1)] {
              return scripted(module, x, false)();
            };
          }}};
}

}  // namespace

Work predict(const std::string& name, const Network& network, std::int64_t batch) {
  const auto input = [=] { return input_for(network, batch); };
  return {.name = "predict/" + name + '/' + std::to_string(batch),
          .sconce = [=]() -> Run {
            return [predictor = sconce::Predictor{network.model()},
                    x = sconce::NDArray<sconce::Cpu>{input()}] {
              return predictor.predict(x).tensor();
            };
          },
          .plain = [=] { return eager(network.twin(), input()); },
          .tuned = {[=] { return scripted(network.twin(), input(), false); },
                    [=] { return scripted(network.twin(), input(), true); },
                    [=] {
                      torch::nn::Sequential module = network.twin();
                      use_channels_last(module);
                      return eager(module, input());
                    }},
          .measure_memory = true,
          .materials = [=] { return network.weights_and({input()}); }};
}

void add_inference(Works& works) {
  for (const std::int64_t batch : {1, 1000}) works.push_back(predict("mlp", main_mlp(), batch));
  works.push_back(predict("1000-2048-2048-1000", mlp({1000, 2048, 2048, 1000}), 7));
  for (const std::int64_t batch : {1, 64}) works.push_back(predict("cnn", small_cnn(), batch));
  for (const std::int64_t batch : {1, 16}) {
    works.push_back(predict("resnet18", resnet(18, 224), batch));
    works.push_back(predict_in_int8("resnet18", resnet(18, 224), batch));
  }
  works.push_back(predict("resnet50", resnet(50, 224), 1));
  works.push_back(predict_in_int8("resnet50", resnet(50, 224), 1));
  works.push_back(predict("mobilenet_v2", mobilenet(224), 1));
  works.push_back(prepare("resnet50", resnet(50, 224)));
}

}  // namespace bench

#pragma once

#include <torch/csrc/jit/frontend/tracer.h>
#include <torch/script.h>
#include <torch/torch.h>

#include <string>

namespace bench {

/// `module` as TorchScript, in the mode that it is in. They share their weights.
inline torch::jit::Module traced(torch::nn::Sequential module, const torch::Tensor& input) {
  torch::jit::Module script{"Twin"};
  script.register_attribute("training", c10::BoolType::get(), module->is_training());
  int count = 0;
  for (const torch::Tensor& weight : module->parameters())
    script.register_parameter("weight" + std::to_string(count++), weight, false);
  for (const torch::Tensor& buffer : module->buffers())
    script.register_buffer("buffer" + std::to_string(count++), buffer);
  const auto graph = torch::jit::tracer::trace(
                         {input},
                         [&](const torch::jit::Stack& inputs) {
                           return torch::jit::Stack{module->forward(inputs[0].toTensor())};
                         },
                         [](const torch::Tensor& /*unnamed*/) { return ""; }, true, false, &script)
                         .first->graph;
  const c10::QualifiedName method{"Twin.forward"};
  script.type()->addMethod(script._ivalue()->compilation_unit()->create_function(method, graph));
  return script;
}

}  // namespace bench

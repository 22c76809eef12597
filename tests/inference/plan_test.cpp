// The plan as users meet it: in whole models, printed, switched off, in TorchScript and in int8.

#include <torch/script.h>

#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>
#include <thread>

#include "twins.hpp"

using namespace sconce;
using namespace testing;

namespace {

auto conv_norm(std::int64_t filters, std::int64_t stride = 1, std::int64_t kernel = 3) {
  return Sequential{
      Conv2d{{.filters = filters, .kernel = kernel, .stride = stride, .padding = kernel / 2}},
      BatchNorm{}};
}

Model<> residual_net() {
  set_seed(1);
  Model model{"net", Sequential{conv_norm(16), Relu{}, MaxPool2d{2},
                                Residual{Sequential{conv_norm(16), Relu{}, conv_norm(16, 1, 1)}},
                                Relu{}, Residual{conv_norm(32, 2), conv_norm(32, 2)}, Relu6{},
                                Residual{Sequential{conv_norm(32, 1, 5), Silu{}}}, BatchFlatten{},
                                Linear{10}}};
  model.initialize({1, 1, 28, 28});
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.type() == ParameterType::running_var) parameter.tensor().uniform_(0.5, 3);
    if (parameter.type() == ParameterType::running_mean) parameter.tensor().normal_();
  }
  return model;
}

Model<> unfused(const Model<>& model) {
  Model<> copy = model.clone();
  copy.use_plan(false);
  return copy;
}

std::size_t count_of(const std::string& words, std::string_view part) {
  std::size_t count = 0;
  for (auto at = words.find(part); at != std::string::npos; at = words.find(part, at + 1)) ++count;
  return count;
}

/// A module with the weights w, b, mean and var, whose `forward(self, x)` has `lines`.
torch::jit::Module script(const std::string& lines) {
  torch::manual_seed(1);
  torch::jit::Module module{"Script"};
  module.register_attribute("training", c10::BoolType::get(), false);
  module.register_parameter("w", torch::randn({16, 16, 3, 3}) / 12, false);
  module.register_parameter("b", torch::randn({16}), false);
  module.register_buffer("mean", torch::randn({16}));
  module.register_buffer("var", torch::rand({16}) + 0.5);
  module.define(
      "def conv(self, x):\n  return torch.conv2d(x, self.w, self.b, [1, 1], [1, 1])\n"
      "def norm(self, x, eps: float = 1e-3):\n"
      "  return torch.batch_norm(x, self.b, None, self.mean, self.var, False, 0.1, eps, False)\n"
      "def learning_norm(self, x):\n"
      "  return torch.batch_norm(x, self.b, None, self.mean, self.var, self.training, 0.3, 1e-3, "
      "False)\n"
      "def forward(self, x):\n" +
      lines + "\n");
  return module;
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("a predictor gives the same with and without its plan, and changes no input or weight") {
  const Model<> model = residual_net();
  const at::Tensor weights = snapshot(model.parameters());
  const Predictor predictor{model};
  const Predictor plain{unfused(model)};
  for (const std::int64_t batch : {1, 9, 2}) {
    const at::Tensor x = torch::randn({batch, 1, 28, 28});
    const HostArray input{x.clone()};
    const HostArray first = predictor.predict(input);
    CHECK_CLOSE(first, plain.predict(input), 1e-4);
    CHECK_CLOSE(model.forward(input), first, 1e-4);
    CHECK_CLOSE(predictor.predict(input), first, 0);
    CHECK_CLOSE(input, x, 0);
  }
  CHECK_CLOSE(snapshot(model.parameters()), weights, 0);
}

TEST_CASE("training gives the same gradients and statistics with and without the plan") {
  for (const std::string frozen : {"", "0", "3.body.0.0"}) {
    CAPTURE(frozen);
    std::array models{residual_net(), unfused(residual_net())};
    const HostArray x{torch::randn({3, 1, 28, 28})};
    std::vector<at::Tensor> gradients;
    for (Model<>& model : models) {
      if (!frozen.empty()) model.freeze(frozen);
      Trainer trainer{model, TrainingConfig{MseLoss{}}};
      trainer.backward(trainer.loss(trainer.forward(x), ones({3, 10})));
      std::vector<at::Tensor> own;
      for (const Parameter& parameter : model.parameters()) {
        if (parameter.trainable()) own.push_back(parameter.tensor().grad().flatten());
      }
      gradients.push_back(torch::cat(own));
    }
    CHECK_CLOSE(gradients[0], gradients[1], 1e-4);
    CHECK_CLOSE(snapshot(models[0].parameters()), snapshot(models[1].parameters()));
  }
}

TEST_CASE("int8 stays within a point of a trained model's accuracy") {
  Model<> model = residual_net();
  const FashionMnist train{{.root = SAMPLE_DATA, .batch_size = 50, .shuffle = true}};
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(Adam{})};
  EasyTrain::fit(trainer, 1, train);
  const Predictor exact{model};
  const Predictor rounded =
      exact.to_int8(train | ranges::views::take(4) |
                    ranges::views::transform([](const Batch<>& batch) { return batch.data; }));
  const Batch<> test =
      *FashionMnist{{.root = SAMPLE_DATA, .usage = Usage::test, .batch_size = 1000}}.begin();
  const HostArray images = test.data;
  const auto accuracy = [&](const auto& predictor) {
    return predictor.predict(images)
        .tensor()
        .argmax(1)
        .eq(test.labels.tensor())
        .to(at::kDouble)
        .mean()
        .template item<double>();
  };
  CHECK(accuracy(exact) > 0.75);
  CHECK(accuracy(rounded) > accuracy(exact) - 0.01);
  CHECK_CLOSE(rounded.predict(images), exact.predict(images), 0.05);

  CHECK(count_of(rounded.plan(images), "[int8]") == (plan::onednn::has_int8() ? 5 : 0));
  CHECK(count_of(exact.plan(images), "int8") == 0);
}

TEST_CASE("int8 does not overflow on the largest weights and inputs, and passes NaN on") {
  Model model{"m", Conv2d{{.filters = 16, .kernel = 3, .bias = false}}};
  model.initialize({1, 64, 5, 5});
  const at::Tensor signs = torch::arange(16).remainder(2).mul(2).sub(1).view({16, 1, 1, 1});
  model.parameter("weight").tensor().detach().copy_(signs.expand({16, 64, 3, 3}));
  const HostArray x = ones({1, 64, 5, 5});
  const Predictor rounded = Predictor{model}.to_int8(std::array{x});
  CHECK_CLOSE(rounded.predict(x), signs.view({1, 16, 1, 1}).mul(576.0).expand({1, 16, 3, 3}));
  CHECK(count_of(rounded.plan(x), "[int8]") == (plan::onednn::has_int8() ? 1 : 0));
  x.tensor()[0][3][0][0] = NAN;
  CHECK(rounded.predict(x).tensor().isnan().sum().item<int>() == 16);
}

TEST_SUITE_END();

TEST_CASE("without VNNI, int8 leaves to Winograd's method the layers that it does faster") {
  Model model{"m", conv_norm(64)};
  const HostArray x = ones({1, 64, 28, 28});
  model.initialize(x.shape());
  const bool in_int8 = plan::onednn::has_int8() && plan::onednn::has_int8_instructions();
  CHECK(count_of(Predictor{model}.to_int8(std::array{x}).plan(x),
                 in_int8 ? "[int8]" : "[Winograd 4x4]") == 1);
}

TEST_CASE("int8 refuses what it cannot calibrate") {
  const Model<> model = residual_net();
  const std::array samples{ones({1, 1, 28, 28})};
  CHECK_REJECTS(Predictor{model}.to_int8(std::vector<HostArray>{}), "to_int8", "samples", "none");
  CHECK_REJECTS(Predictor{unfused(model)}.to_int8(samples), "to_int8", "use_plan(false)");
  CHECK_REJECTS(Predictor{model}.to_int8(std::array{ones({1, 2, 28, 28})}), "1 input channels");
  if (plan::onednn::has_int8())
    CHECK_REJECTS(Predictor{model}.to_int8(std::array{samples[0] / 0}), "int8", "finite");
}

TEST_CASE("the plan prints a line for each step") {
  Model model{"m", Sequential{conv_norm(4), Relu{}, MaxPool2d{2}, Dropout{}, BatchFlatten{},
                              Linear{5}, Relu{}, Linear{2}}};
  const HostArray x = ones({2, 1, 6, 6});
  Trainer trainer{model, TrainingConfig{MseLoss{}}};
  CHECK_REJECTS(trainer.plan(x), "expected weights");
  model.initialize(x.shape());
  const std::string tail =
      "BatchFlatten \"4\" -> float32 (2, 36)\n"
      "Linear \"5\" + Relu + Linear \"7\" -> float32 (2, 2)\n";
  CHECK(Predictor{model}.plan(x) ==
        "Conv2d \"0.0\" + BatchNorm \"0.1\" + Relu [direct] -> float32 (2, 4, 6, 6)\n"
        "MaxPool2d \"2\" [one pass] -> float32 (2, 4, 3, 3)\n" +
            tail);
  const at::Tensor weights = snapshot(model.parameters());
  CHECK(trainer.plan(x) ==
        "Conv2d \"0.0\" + BatchNorm \"0.1\" + Relu + MaxPool2d \"2\" [direct] -> float32 (2, 4, 3, "
        "3)\n"
        "Dropout \"3\" -> float32 (2, 4, 3, 3)\n" +
            tail);
  CHECK_CLOSE(snapshot(model.parameters()), weights, 0);

  model.use_plan(false);
  CHECK(count_of(trainer.plan(x), "\n") == 9);
  model = model.clone();
  model.replace("7", Linear{3});
  model.initialize(x.shape());
  const std::string plain = Predictor{model}.plan(x);
  CHECK(count_of(plain, "\n") == 8);
  CHECK(count_of(plain, "[") == 0);
}

TEST_CASE("convolutions that the kernels leave to LibTorch still train") {
  for (const bool fused : {true, false}) {
    Model model{"m", Sequential{Conv2d{{.filters = 5, .kernel = 3, .padding = 6, .dilation = 6}},
                                Conv2d{{.filters = 160, .kernel = 1, .stride = 2}}}};
    model.initialize({1, 2, 150, 38});
    model.use_plan(fused);
    const at::Tensor x = torch::randn({3, 2, 150, 38});
    const auto weight = [&](const char* name) { return model.parameter(name).tensor(); };
    const auto gradient = [&](const at::Tensor& y) {
      return torch::autograd::grad({y.square().mean()}, {weight("1.weight")}).front();
    };
    const at::Tensor first = torch::conv2d(x, weight("0.weight"), weight("0.bias"), 1, 6, 6);
    CHECK_CLOSE(gradient(model.forward(HostArray{x}).tensor()),
                gradient(torch::conv2d(first, weight("1.weight"), weight("1.bias"), 2)), 1e-4);
  }
}

TEST_CASE("a wide kernel trains on narrow images as in LibTorch, which runs it") {
  Model model{"m", conv_norm(64, 1, 7)};
  const at::Tensor x = torch::randn({2, 64, 20, 5});
  model.initialize({1, 64, 20, 5});
  CHECK(count_of(Trainer{model, TrainingConfig{MseLoss{}}}.plan(HostArray{x}), "[") == 0);
  const auto gradient = [&](const Model<>& which) {
    const at::Tensor loss = which.forward(HostArray{x}).tensor().square().sum();
    return torch::autograd::grad({loss}, {which.parameter("0.weight").tensor()}).front();
  };
  CHECK_CLOSE(gradient(model), gradient(unfused(model)), 1e-4);
}

TEST_CASE("a transformer predicts the same with and without its plan") {
  for (const bool other : {false, true}) {
    set_seed(3);
    Model model{"m", TransformerEncoder{{.size = 24,
                                         .heads = 3,
                                         .feed_forward = 50,
                                         .activation = other ? TransformerActivation::gelu
                                                             : TransformerActivation::relu,
                                         .norm_first = other,
                                         .layers = 2}}};
    const HostArray x{torch::randn({3, 11, 24})};
    model.initialize(x.shape());
    const Predictor predictor{model};
    CHECK_CLOSE(predictor.predict(x), Predictor{unfused(model)}.predict(x));
    CHECK(count_of(predictor.plan(x), "+ Relu + Linear") == (other ? 0 : 2));
  }
}

TEST_CASE("threads that share a new predictor all get the right answer") {
  const Model<> model = residual_net();
  const HostArray x{torch::randn({2, 1, 28, 28})};
  const Predictor predictor{model};
  std::vector<at::Tensor> results(6);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (at::Tensor& result : results)
      threads.emplace_back([&] { result = predictor.predict(x).tensor(); });
  }
  for (const at::Tensor& result : results) CHECK_CLOSE(result, Predictor{model}.predict(x), 0);
}

TEST_CASE("TorchScript takes the fused steps that cannot change its results") {
  struct Case {
    std::string lines;
    std::string step;  // Empty if nothing may be fused.
  };
  for (const auto& [lines, step] : std::vector<Case>{
           {"  y = self.norm(self.conv(x))\n  y += x\n  return y.relu_()",
            "Conv2d + BatchNorm + Add + Relu ["},
           {"  return x + torch.silu_(self.conv(x))", "Conv2d + Silu + Add ["},
           {"  y = self.conv(x)\n  y += self.norm(self.conv(x * 2))\n  return torch.hardtanh_(y, "
            "0, 6)",
            "BatchNorm + Add + Relu6 ["},
           {"  return torch.hardtanh(self.conv(x), 0, 1).view(2, -1)", "Conv2d ["},
           {"  return torch.max_pool2d(self.conv(x), [3, 2], [], [1, 0])", "MaxPool2d ["},
           {"  a, b = self.conv(x).chunk(2, 1)\n  return self.conv(torch.cat([b, a], 1))",
            "Conv2d ["},
           {"  return torch.linear(self.conv(x).mean([2, 3]), self.w[:, :, 0, 0], self.b).relu()",
            "Linear + Relu"},
           {"  for i in range(x.size(0)):\n    x = self.conv(x).relu() + x\n  return x",
            "Conv2d + Relu + Add ["},
           // Weights that share memory, or all but an epsilon.
           {"  return torch.conv2d(x, self.w[:8]).sum() + torch.conv2d(x, self.w.transpose(0, 1))",
            "Conv2d ["},
           {"  return self.norm(self.conv(x), 0.5) * self.norm(self.conv(x + 1))",
            "Conv2d + BatchNorm ["},
           // Values that something else sees, and additions that are not plain.
           {"  y = self.conv(x)\n  return y.relu() * y", "Conv2d ["},
           {"  y = x * 2\n  z = y[0]\n  y += self.conv(x)\n  return z", "Conv2d ["},
           {"  return torch.add(self.conv(x), x, alpha=2)", "Conv2d ["},
           {"  return self.conv(x) + x[:, :, :1].double()", "Conv2d ["},
           {"  return torch.conv2d(x, self.w[:, :4], None, [1], [0], [1], 4).relu()", "Conv2d"},
           {"  return torch.zeros(3), self.conv(x)", "Conv2d ["},
           // Programs that can tell the layout.
           {"  y = self.conv(x)\n  y.view(2, -1)[:, 1].fill_(7)\n  return y", ""},
           {"  return self.conv(x).as_strided([4], [3])", ""}}) {
    CAPTURE(lines);
    const Folder folder;
    torch::jit::Module module = script(lines);
    module.save((folder / "m.pt").string());
    const Model model{"m", TorchScript{folder / "m.pt"}};
    const Predictor predictor{model};
    const at::Tensor x = torch::randn({2, 16, 9, 8});
    const c10::IValue returned = module.forward({x.clone()});
    const at::Tensor expected =
        (returned.isTuple() ? returned.toTupleRef().elements()[0] : returned).toTensor();
    const NDList input{HostArray{x.clone()}};
    for (int call = 0; call < 2; ++call) {
      const at::Tensor actual = predictor.predict(input).head().tensor();
      CHECK_CLOSE(actual, expected, 1e-4);
      actual.fill_(5);
    }
    CHECK_CLOSE(input.head(), x, 0);
    const std::string steps = predictor.plan(input);
    CAPTURE(steps);
    CHECK((step.empty() ? count_of(steps, "\n") == 1 : count_of(steps, step) > 0));
    CHECK(count_of(Predictor{unfused(model)}.plan(input), "\n") == 1);
  }
}

TEST_CASE("TorchScript is fine-tuned on the fused steps, with its own gradients and statistics") {
  for (const auto& [lines, step] : std::vector<std::pair<std::string, std::string>>{
           {"  y = self.learning_norm(self.conv(x))\n  y += x\n  return y.relu_()",
            "Conv2d + BatchNorm + Add + Relu ["},
           {"  return torch.max_pool2d(self.norm(self.conv(x)).relu(), [2, 2]).view(2, -1)",
            "Conv2d + BatchNorm + Relu + MaxPool2d ["},
           {"  y = self.conv(x)\n  if self.training:\n    y = torch.hardtanh(y, 0, 6)\n  return y",
            "Conv2d + Relu6 ["},
           // The fused steps would need the values that these change.
           {"  z = x * 2\n  y = self.norm(self.conv(x)) + z\n  return y * z.relu_()", ""},
           {"  return torch.hardtanh(self.conv(x), 0, 6).mul_(2)", ""},
           // Flags that the code sets.
           {"  self.training = not self.training\n  y = self.learning_norm(self.conv(x))\n"
            "  self.training = not self.training\n  return y",
            ""}}) {
    CAPTURE(lines);
    const Folder folder;
    torch::jit::Module module = script(lines);
    for (const at::Tensor& weight : module.parameters()) weight.requires_grad_();
    module.save((folder / "m.pt").string());
    Model model{"m", TorchScript{folder / "m.pt"}};
    Trainer trainer{model, TrainingConfig{MseLoss{}}.optimizer(Sgd{{.learning_rate = 0.5}})};
    const HostArray x{torch::randn({2, 16, 9, 8})};
    module.train();
    for (int round = 0; round < 3; ++round) {
      const HostArray y = trainer.forward(x);
      trainer.backward(trainer.loss(y, ones(y.shape())));
      trainer.step();
      (module.forward({x.tensor()}).toTensor() - 1).square().mean().backward();
      for (const at::Tensor& weight : module.parameters())
        weight.detach().sub_(std::exchange(weight.mutable_grad(), {}), 0.5);
    }
    for (const char* name : {"w", "b", "mean", "var"})
      CHECK_CLOSE(model.parameter(name).tensor(), module.attr(name).toTensor(), 1e-4);
    module.eval();
    CHECK_CLOSE(model.forward(x), module.forward({x.tensor()}).toTensor(), 1e-4);
    const std::string steps = trainer.plan(x);
    CAPTURE(steps);
    CHECK((step.empty() ? count_of(steps, "\n") == 1 : count_of(steps, step) > 0));
  }
}

TEST_CASE("fused TorchScript names a wrong input, and can run in int8") {
  const Folder folder;
  script("  return self.conv(self.norm(self.conv(x)).relu())").save((folder / "m.pt").string());
  const Predictor predictor{Model{"m", TorchScript{folder / "m.pt"}}};
  CHECK_REJECTS(predictor.predict(ones({1, 3, 5, 5})), "TorchScript", "16 channels",
                "(1, 3, 5, 5)");
  const HostArray x{torch::randn({1, 16, 4, 4})};
  const Predictor rounded = predictor.to_int8(std::array{x});
  CHECK_CLOSE(rounded.predict(x), predictor.predict(x), 0.05);
  CHECK(count_of(rounded.plan(x), "[int8]") == (plan::onednn::has_int8() ? 2 : 0));
}

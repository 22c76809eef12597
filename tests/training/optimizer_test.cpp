#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace nn = torch::nn;
namespace optim = torch::optim;

namespace {

using MakeOptimizer =
    std::function<std::unique_ptr<optim::Optimizer>(const std::vector<at::Tensor>&)>;

template <class Theirs>
MakeOptimizer make(const auto& options) {
  return [=](const std::vector<at::Tensor>& weights) {
    return std::make_unique<Theirs>(weights, options);
  };
}

/// Ten steps from the same gradients, so that only the rule is compared.
template <Device D>
void check_rule(const auto& ours, const MakeOptimizer& make_theirs) {
  // Large and small tensors, of sizes that leave a part of a vector over.
  nn::Sequential module{nn::Linear{211, 173}, nn::Linear{173, 3}};
  Model<D> model{"m", Sequential{Linear{173}, Linear{3}}};
  load_from(model, *module);
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(ours)};
  const auto theirs = make_theirs(module->parameters());
  for (int step = 0; step < 10; ++step) {
    theirs->zero_grad();
    for (const auto& item : module->named_parameters()) {
      if (item.key() == "1.bias" && step % 3 == 0) continue;  // Its count of updates falls behind.
      const at::Tensor gradient =
          torch::randn_like(item.value()) * torch::rand_like(item.value()).gt(0.2);
      item.value().mutable_grad() = gradient.clone();
      // A strided gradient takes the path that other devices take.
      model.parameter(item.key()).tensor().mutable_grad() =
          wrap<D>(step % 2 == 0 ? gradient : strided(gradient)).tensor();
    }
    theirs->step();
    trainer.step();
  }
  check_same_weights(model.parameters(), *module, 1e-5);
}

struct SignDescent {
  static void update(std::span<const ParameterUpdate> parameters, Step step) {
    for (const ParameterUpdate& p : parameters)
      p.weight().sub_(p.state("total").add_(p.gradient()).sign() * step.number);
  }
};

/// Steps in which every gradient is 1, from weights of 0.
Model<> after_steps(TrainingConfig config, int steps) {
  Model model{"m", Sequential{Linear{1}, Linear{1}}};
  Trainer trainer{model, config.initializer(ConstantInitializer{0})};
  trainer.initialize({1, 1});
  for (int step = 0; step < steps; ++step) {
    for (const Parameter& parameter : model.parameters()) trainer.backward(parameter.array().sum());
    trainer.step();
  }
  return model;
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

DEVICE_TEST("Sgd matches torch::optim") {
  using Options = optim::SGDOptions;
  check_rule<D>(Sgd{{.learning_rate = 0.1}}, make<optim::SGD>(Options{0.1}));
  check_rule<D>(
      Sgd{{.learning_rate = 0.1, .momentum = 0.9, .dampening = 0.3, .weight_decay = 0.05}},
      make<optim::SGD>(Options{0.1}.momentum(0.9).dampening(0.3).weight_decay(0.05)));
  check_rule<D>(Sgd{{.learning_rate = 0.1, .momentum = 0.8, .nesterov = true}},
                make<optim::SGD>(Options{0.1}.momentum(0.8).nesterov(true)));
}

DEVICE_TEST("Adam and AdamW match torch::optim") {
  check_rule<D>(Adam{}, make<optim::Adam>(optim::AdamOptions{}));
  check_rule<D>(
      Adam{{.learning_rate = 0.02,
            .beta1 = 0.7,
            .beta2 = 0.9,
            .epsilon = 0.01,
            .weight_decay = 0.1}},
      make<optim::Adam>(optim::AdamOptions{0.02}.betas({0.7, 0.9}).eps(0.01).weight_decay(0.1)));
  check_rule<D>(AdamW{{.learning_rate = 0.05}}, make<optim::AdamW>(optim::AdamWOptions{0.05}));
}

TEST_SUITE_END();

TEST_CASE("a step leaves the thread's handling of denormals as it was") {
  after_steps(TrainingConfig{SoftmaxCrossEntropyLoss{}}, 1);
  const volatile float smallest = std::numeric_limits<float>::min();
  CHECK(std::bit_cast<int>(smallest / 4) != 0);
}

TEST_CASE("each parameter goes to the last optimizer that takes it, a user's included") {
  const Model<> model = after_steps(
      TrainingConfig{SoftmaxCrossEntropyLoss{}}
          .optimizer(Sgd{{.learning_rate = 1}})
          .optimizer(Sgd{{.learning_rate = [](std::int64_t step) { return 10 * step; }}}, "1")
          .optimizer(SignDescent{}, ParameterType::bias),
      2);
  CHECK_CLOSE(snapshot(model.parameters()), torch::tensor({-2.0F, -3.0F, -30.0F, -3.0F}));
  CHECK_REJECTS(after_steps(TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(Sgd{}, "head"), 1),
                "0.weight", "\"head\"");
}

TEST_CASE("an optimizer's options are checked") {
  CHECK_REJECTS((Adam{{.learning_rate = -1}}), "Adam", "learning_rate", "-1");
  CHECK_REJECTS((AdamW{{.beta2 = 1}}), "AdamW", "beta2");
  CHECK_REJECTS((Sgd{{.nesterov = true}}), "Sgd", "momentum");
  const Sgd broken{{.learning_rate = [](std::int64_t /*step*/) { return NAN; }}};
  CHECK_REJECTS(after_steps(TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(broken), 1), "Sgd",
                "learning_rate");
}

namespace {

/// PyTorch's documented rule, which LibTorch lacks, in float64.
struct AdadeltaFormula : optim::SGD {
  explicit AdadeltaFormula(const std::vector<at::Tensor>& weights) : SGD{weights, 1} {}
  std::map<const void*, std::array<at::Tensor, 2>> averages;

  at::Tensor step(LossClosure /*closure*/) override {
    for (const at::Tensor& weight : param_groups()[0].params()) {
      if (!weight.grad().defined()) continue;
      const at::Tensor g = (weight.grad() + 0.1 * weight.detach()).to(at::kDouble);
      auto& [squares, changes] =
          averages.try_emplace(weight.data_ptr(), std::array{g * 0, g * 0}).first->second;
      squares = 0.8 * squares + 0.2 * g * g;
      const at::Tensor change = (changes + 1e-4).sqrt() / (squares + 1e-4).sqrt() * g;
      changes = 0.8 * changes + 0.2 * change * change;
      weight.detach().sub_(0.5 * change);
    }
    return {};
  }
};

void check_rates(const auto& tracker, const std::map<std::int64_t, double>& expected) {
  for (const auto& [update, rate] : expected)
    CHECK(tracker(update) == doctest::Approx(rate).scale(1e-6));
}

/// The weights after `epochs` of plain SGD on a fixed regression.
at::Tensor fitted(TrainingConfig config, std::int64_t batch_size, std::int64_t epochs = 1) {
  set_seed(3);
  const ArrayDataset data{
      random_normal(0, 1, {22, 4}), random_normal(0, 5, {22, 2}), {.batch_size = batch_size}};
  Model model{"m", Sequential{Linear{8}, Relu{}, Linear{2}}};
  Trainer trainer{model, config.optimizer(Sgd{{.learning_rate = 0.02}})};
  EasyTrain::fit(trainer, epochs, data);
  return snapshot(model.parameters());
}

TrainingConfig regression() { return TrainingConfig{MseLoss{}}; }

struct TheirClipping {
  static void on_training_batch(const TrainingState& state) {
    std::vector<at::Tensor> weights;
    for (const Parameter& parameter : state.parameters()) weights.push_back(parameter.tensor());
    nn::utils::clip_grad_value_(weights, 0.8);
    nn::utils::clip_grad_norm_(weights, 2);
  }
};

/// y = w x, with w = 1 and a loss of y.
struct OneWeight {
  Model<> model{"m", Linear{{.units = 1, .bias = false}}};
  Trainer<Cpu> trainer;

  explicit OneWeight(MixedPrecision precision)
      : trainer{model, regression()
                           .initializer(ConstantInitializer{1})
                           .optimizer(Sgd{{.learning_rate = 0.25}})
                           .mixed_precision(precision)} {}

  float step(float x = 1) {
    const HostArray y = trainer.forward(full({1, 1}, x));
    trainer.backward(y.sum());
    trainer.step();
    return y.item<float>();
  }
};

}  // namespace

TEST_SUITE_BEGIN("kernels");

DEVICE_TEST("Nag, Adagrad, RmsProp and Adadelta follow PyTorch's rules") {
  check_rule<D>(Nag{}, make<optim::SGD>(optim::SGDOptions{1e-3}.momentum(0.9).nesterov(true)));
  check_rule<D>(Adagrad{}, make<optim::Adagrad>(optim::AdagradOptions{}));
  check_rule<D>(Adagrad{{.learning_rate = 0.1, .epsilon = 0.01, .weight_decay = 0.1}},
                make<optim::Adagrad>(optim::AdagradOptions{0.1}.eps(0.01).weight_decay(0.1)));
  check_rule<D>(RmsProp{}, make<optim::RMSprop>(optim::RMSpropOptions{}));
  for (const bool centered : {false, true}) {
    for (const double momentum : {0.0, 0.7}) {
      check_rule<D>(RmsProp{{.alpha = 0.8,
                             .epsilon = 0.01,
                             .weight_decay = 0.1,
                             .momentum = momentum,
                             .centered = centered}},
                    make<optim::RMSprop>(optim::RMSpropOptions{}
                                             .alpha(0.8)
                                             .eps(0.01)
                                             .weight_decay(0.1)
                                             .momentum(momentum)
                                             .centered(centered)));
    }
  }
  check_rule<D>(Adadelta{{.learning_rate = 0.5, .rho = 0.8, .epsilon = 1e-4, .weight_decay = 0.1}},
                [](const auto& weights) { return std::make_unique<AdadeltaFormula>(weights); });
}

TEST_SUITE_END();

TEST_CASE("trackers follow DJL's formulas, in any order of calls") {
  check_rates(FactorTracker{{.base = 8, .factor = 0.5, .minimum = 1}}, {{1, 4}, {2, 2}, {9, 1}});
  check_rates(FactorTracker{{.base = 8, .factor = 0.5, .updates = 2}}, {{9, 2}});
  const MultiFactorTracker steps{{.base = 1, .steps = {2, 4}}};
  check_rates(steps, {{4, 0.1}, {5, 0.01}});
  check_rates(steps, {{2, 1}, {3, 0.1}});
  check_rates(LinearTracker{{.base = 1, .slope = -0.25}}, {{1, 0.75}, {9, 0}});
  check_rates(LinearTracker{{.base = 1, .slope = 1, .maximum = 3}}, {{1, 2}, {9, 3}});
  check_rates(CosineTracker{{.base = 5, .end = 1, .updates = 6}}, {{2, 4}, {3, 3}, {6, 1}, {9, 1}});
  check_rates(PolynomialDecayTracker{{.base = 5, .end = 1, .updates = 4, .power = 2}},
              {{2, 2}, {9, 1}});
  check_rates(WarmUpTracker{{.main = FactorTracker{{.base = 8, .factor = 0.5}}, .updates = 4}},
              {{1, 2}, {3, 6}, {4, 8}, {5, 4}});
  check_rates(WarmUpTracker{{.main = 8, .updates = 4, .begin = 1, .mode = WarmUpMode::constant}},
              {{3, 1}, {4, 8}});
  check_rates(
      CyclicalTracker{
          {.base = 1, .peak = 5, .updates_up = 2, .updates_down = 4, .cycle_factor = 0.5}},
      {{1, 3}, {2, 5}, {5, 2}, {6, 1}, {8, 3}});
  check_rates(CyclicalTracker{{.base = 1, .peak = 5, .updates_up = 2, .gamma = 0.5}}, {{2, 2}});
  CHECK_REJECTS((CosineTracker{{.base = 1}}), "CosineTracker", "updates");
  CHECK_REJECTS((MultiFactorTracker{{.base = 1, .steps = {4, 2}}}), "rising", "{4, 2}");
  CHECK_REJECTS((WarmUpTracker{{.updates = 4}}), "WarmUpTracker", "main");
}

TEST_CASE("one cycle has the rates that PyTorch gave") {
  const HostArray rates = load_tensors(FIXTURES "/pytorch_one_cycle.safetensors").front().second;
  const OneCycleTracker tracker{{.peak = 0.1, .updates = 25}};
  for (std::int64_t i = 0; i < 25; ++i)
    check_rates(tracker, {{i + 1, rates.get(i).item<double>()}});
}

TEST_CASE("clipping matches torch::nn::utils") {
  const at::Tensor clipped = fitted(regression().clip_value(0.8).clip_norm(2), 5);
  CHECK_CLOSE(clipped, fitted(regression().add_listener(TheirClipping{}), 5));
  CHECK_FALSE(clipped.allclose(fitted(regression().clip_value(0.8), 5)));
  CHECK_CLOSE(fitted(regression().clip_norm(1e6), 5), fitted(regression(), 5), 0);
  CHECK_REJECTS(regression().clip_norm(0), "clip_norm");
}

TEST_CASE("accumulated batches act as one large batch, a short last group included") {
  CHECK_CLOSE(fitted(regression().accumulate(3).clip_norm(3), 5, 2),
              fitted(regression().clip_norm(3), 15, 2));
}

TEST_CASE("batches with ignored labels or class weights add up to LibTorch's one large batch") {
  const at::Tensor x = torch::randn({12, 5});
  // The second batch of three counts for nothing, and the others unevenly.
  const at::Tensor y = torch::tensor({0, 2, 2, 2, 2, 2, 1, 1, 0, 2, 1, 1});
  for (const SoftmaxCrossEntropyOptions& options :
       {SoftmaxCrossEntropyOptions{.ignore_index = 2}, {.class_weights = {1, 5, 0}}}) {
    nn::Linear module{5, 3};
    Model model{"m", Linear{3}};
    load_from(model, *module);
    Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{options}}
                               .optimizer(Sgd{{.learning_rate = 1}})
                               .accumulate(4)};
    const TrainingResult result =
        EasyTrain::fit(trainer, 1, ArrayDataset{wrap(x), wrap(y), {.batch_size = 3}});

    const at::Tensor weights =
        options.ignore_index ? at::Tensor{} : torch::tensor(options.class_weights);
    const at::Tensor loss = at::cross_entropy_loss(module(x), y, weights, at::Reduction::Mean,
                                                   options.ignore_index.value_or(-100));
    loss.backward();
    optim::SGD{module->parameters(), 1}.step();
    check_same_weights(model.parameters(), *module, 1e-5);
    CHECK(result.train_loss() == doctest::Approx(loss.item<double>()));
  }
}

TEST_CASE("mixed precision sees each update, and leaves no mode behind") {
  for (const DataType type : {DataType::bfloat16, DataType::float16}) {
    OneWeight problem{{.type = type, .initial_scale = 1024}};
    CHECK(std::array{problem.step(), problem.step(), problem.step()} ==
          std::array{1.0F, 0.75F, 0.5F});
    CHECK(OneWeight{{.type = type}}.step(1.0001F) == 1);
    const at::Tensor mixed =
        fitted(regression().mixed_precision({.type = type, .initial_scale = 16}).accumulate(2), 5);
    CHECK_CLOSE(mixed, fitted(regression(), 10), 0.02);
  }
  CHECK(ones({2, 2}).matmul(ones({2, 2})).data_type() == DataType::float32);
}

TEST_CASE("a float16 overflow skips the update and lowers the scale, which later grows") {
  OneWeight problem{{.type = DataType::float16, .initial_scale = 65536, .growth_interval = 2}};
  const TrainingState& state = problem.trainer.state();
  CHECK(std::array{problem.step(), problem.step()} == std::array{1.0F, 1.0F});
  CHECK(state.updates() == 1);
  CHECK(state.loss_scale() == 32768);
  CHECK(problem.step() == 0.75);
  CHECK(state.loss_scale() == 65536);

  GradientCollector{}.backward(problem.trainer.forward(ones({1, 1})));
  CHECK_REJECTS(problem.trainer.step(), "Trainer::backward");
}

TEST_CASE("a random search finds a good rate, repeats itself and survives divergence") {
  const auto objective = [](Trial& trial) {
    set_seed(1);
    const HostArray x = random_normal(0, 1, {64, 3});
    Model model{"m", Sequential{Linear{trial.integer("units", 2, 4)}, Linear{1}}};
    const Sgd sgd{{.learning_rate = trial.log_uniform("rate", 1e-6, 100),
                   .momentum = trial.choice("momentum", {0.0, 0.5})}};
    Trainer trainer{model, regression().optimizer(sgd)};
    return EasyTrain::fit(trainer, 10, ArrayDataset{x, x.sum(1), {.batch_size = 8}});
  };
  const SearchResult result = EasyHpo::search(objective, {.trials = 30});
  CHECK(result.best().score.value_or(1) < 1e-3);
  CHECK_FALSE(result.ranking.back().score.has_value());
  Trial again = result.best().trial;
  CHECK(objective(again).train_loss() == result.best().score.value_or(1));
  CHECK(text(EasyHpo::search(objective, {.trials = 30}).best().trial) == text(again));

  std::set<double> units;
  for (const auto& entry : result.ranking) units.insert(entry.trial.values().at("units"));
  CHECK(units == std::set{2.0, 3.0, 4.0});
  const auto height = [](Trial& trial) { return trial.uniform("x", 2, 3); };
  CHECK(EasyHpo::search(height, {.trials = 50, .watch = {.goal = Goal::maximize}})
            .best()
            .score.value_or(0) > 2.9);
  CHECK_REJECTS(again.log_uniform("bad", 0, 1), "\"bad\"", "above 0");
}

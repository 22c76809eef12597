#include <range/v3/view/filter.hpp>
#include <range/v3/view/take.hpp>
#include <regex>

#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace nn = torch::nn;

namespace {

Model<> small_model() { return Model{"m", Sequential{Linear{8}, Relu{}, Linear{3}}}; }

auto small_data(Sampling sampling = {.batch_size = 4}) {
  return ArrayDataset{random_normal(0, 1, {10, 5}), wrap(random_labels(3, {10})),
                      std::move(sampling)};
}

TrainingConfig config() {
  return TrainingConfig{SoftmaxCrossEntropyLoss{}}.add_evaluator(Accuracy{});
}

struct Diary {
  std::string events;
  void on_training_begin(const TrainingState& /*state*/) { events += "begin "; }
  void on_training_batch(const TrainingState& s) { events += text('t', s.training().batch(), ' '); }
  void on_validation_batch(const TrainingState& s) {
    events += text('v', s.validation().batch(), ' ');
  }
  void on_epoch(const TrainingState& s) { events += text('e', s.epoch(), ' '); }
  void on_training_end(const TrainingState& /*state*/) { events += "end"; }
};

struct OnBatch {
  std::function<void(TrainingState&)> on_training_batch;
};

struct LargestLabel {
  double largest = 0;
  static std::string name() { return "Largest"; }
  void update(const NDArray<Cpu>& /*predictions*/, const NDArray<Cpu>& labels) {
    largest = std::max(largest, labels.tensor().max().item<double>());
  }
  [[nodiscard]] double value() const { return largest; }
};

}  // namespace

DEVICE_TEST("fit matches a LibTorch loop, in weights and in figures") {
  for (const std::int64_t batch_size : {1, 7, 32, 500}) {
    CAPTURE(batch_size);
    const std::int64_t records = 10 * batch_size - batch_size / 2;
    const at::Tensor features = torch::randn({records, 2, 15});
    const at::Tensor labels = random_labels(10, {records});
    nn::Sequential module{nn::Flatten{},      nn::Linear{30, 41}, nn::ReLU{},
                          nn::Linear{41, 17}, nn::ReLU{},         nn::Linear{17, 10}};
    Model<D> model{"m",
                   Sequential{BatchFlatten{}, Linear{41}, Relu{}, Linear{17}, Relu{}, Linear{10}}};
    load_from(model, *module);

    Trainer trainer{model, config()};
    const ArrayDataset data{wrap(features), wrap(labels), {.batch_size = batch_size}};
    const TrainingResult result = EasyTrain::fit(trainer, 1, data, data);

    torch::optim::Adam adam{module->parameters()};
    double total_loss = 0;
    double correct = 0;
    for (const at::Tensor& rows : torch::arange(records).split(batch_size)) {
      adam.zero_grad();
      const at::Tensor scores = module->forward(features.index({rows}));
      const at::Tensor loss = torch::cross_entropy_loss(scores, labels.index({rows}));
      loss.backward();
      adam.step();
      total_loss += loss.item<double>() * static_cast<double>(rows.size(0));
      correct += scores.argmax(1).eq(labels.index({rows})).sum().item<double>();
    }
    check_same_weights(model.parameters(), *module);
    CHECK(result.train_loss() == doctest::Approx(total_loss / static_cast<double>(records)));
    CHECK(result.train("Accuracy") == doctest::Approx(correct / static_cast<double>(records)));
    CHECK(result.validate_loss() ==
          doctest::Approx(
              torch::cross_entropy_loss(module->forward(features), labels).item<double>()));
  }
}

TEST_CASE("the main job learns the sample, in small batches and in one that exceeds it") {
  const auto accuracy = [](std::int64_t batch_size, std::int64_t epochs) {
    Model model{"mlp",
                Sequential{BatchFlatten{}, Linear{128}, Relu{}, Linear{64}, Relu{}, Linear{10}}};
    Trainer trainer{model, config().initializer(XavierInitializer{})};
    const FashionMnist train{{.root = SAMPLE_DATA, .batch_size = batch_size, .shuffle = true}};
    const FashionMnist test{{.root = SAMPLE_DATA, .usage = Usage::test}};
    return EasyTrain::fit(trainer, epochs, train, test).validate("Accuracy");
  };
  CHECK(accuracy(32, 3) > 0.78);
  CHECK(accuracy(40'000, 30) > 0.65);
}

TEST_CASE("a hand-written loop does just what fit does") {
  const auto data = small_data();
  Model<> fitted = small_model();
  fitted.initialize({1, 5});
  Model<> by_hand = fitted.clone();
  Diary fit_diary;
  Diary hand_diary;
  Trainer fitter{fitted, config().add_listener(std::ref(fit_diary))};
  const TrainingResult result = EasyTrain::fit(fitter, 2, data, data | ranges::views::take(2));

  Trainer trainer{by_hand, config().add_listener(std::ref(hand_diary))};
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const auto& [x, y] : data) {
      const HostArray loss = trainer.loss(trainer.forward(x), y);
      epoch == 0 ? trainer.backward(loss) : GradientCollector{}.backward(loss);
      trainer.step();
    }
    for (const auto& [x, y] : data | ranges::views::take(2)) trainer.loss(trainer.evaluate(x), y);
    trainer.end_epoch();
  }
  trainer.finish();

  CHECK(fit_diary.events == "begin t1 t2 t3 v1 v2 e1 t1 t2 t3 v1 v2 e2 end");
  CHECK(hand_diary.events == fit_diary.events);
  CHECK_CLOSE(snapshot(by_hand.parameters()), snapshot(fitted.parameters()), 0);
  CHECK(trainer.result().train_loss() == result.train_loss());
  CHECK(trainer.result().validate("Accuracy") == result.validate("Accuracy"));
}

TEST_CASE("listeners see gradients before the update, may change them, and may stop the run") {
  Model<> model = small_model();
  model.initialize({1, 5});
  const at::Tensor before = snapshot(model.parameters());
  int batches = 0;
  const OnBatch listener{[&](TrainingState& state) {
    for (const Parameter& parameter : state.parameters()) {
      HostArray gradient = parameter.array().gradient();
      CHECK(gradient.abs().sum().item<float>() > 0);
      gradient *= 0;
    }
    if (++batches == 4) state.stop();
  }};
  Trainer trainer{model, config().add_listener(listener)};
  CHECK(EasyTrain::fit(trainer, 5, small_data()).epochs() == 2);
  CHECK(batches == 4);
  CHECK_CLOSE(snapshot(model.parameters()), before, 0);
  CHECK(EasyTrain::fit(trainer, 1, small_data()).epochs() == 3);
}

TEST_CASE("a user's loss and evaluator are plain callables and types") {
  Model<> model = small_model();
  const auto loss = [](const auto& predictions, const auto& /*labels*/) {
    return (predictions * 0 + 7).mean();
  };
  Trainer trainer{model, TrainingConfig{loss}.add_evaluator(LargestLabel{})};
  const std::vector train{Batch{zeros({2, 5}), create({4, 9})}};
  const std::vector validation{Batch{zeros({1, 5}), create({2})}};
  const TrainingResult result = EasyTrain::fit(trainer, 1, train, validation);
  CHECK(result.train_loss() == 7);
  CHECK(result.train("Largest") == 9);
  CHECK(result.validate("Largest") == 2);
}

TEST_CASE("a filtered dataset is shuffled anew in each epoch") {
  std::vector<float> firsts;
  auto filtered =
      small_data({.batch_size = 10, .shuffle = true}) |
      ranges::views::filter([](const Batch<>& batch) { return batch.labels.size() > 0; });
  Model model{"m", Sequential{[&](const NDArray<Cpu>& x) {
                                return firsts.push_back(x.to_vector<float>()[0]), x;
                              },
                              Linear{3}}};
  Trainer trainer{model, config()};
  EasyTrain::fit(trainer, 6, filtered);
  CHECK(std::set(firsts.begin(), firsts.end()).size() > 2);
}

TEST_CASE("initializers apply by type, name or predicate, and the last match wins") {
  Model model{"m", Sequential{Linear{1}, Linear{1}, BatchNorm{}}};
  Trainer trainer{model, config()
                             .initializer(ConstantInitializer{2})
                             .initializer(ConstantInitializer{3}, "1")
                             .initializer(ConstantInitializer{4},
                                          [](const Parameter& p) { return p.name() == "1.bias"; })
                             .initializer(ConstantInitializer{5}, "2")};
  trainer.initialize({1, 1});
  CHECK_CLOSE(snapshot(model.parameters()), torch::tensor({2, 0, 3, 4, 5, 5, 0, 1, 0}, at::kFloat));

  Model<> other = small_model();
  CHECK_REJECTS((Trainer{other, config().initializer(XavierInitializer{}, "0")}.initialize({1, 5})),
                "\"0.bias\"", "Xavier");
  CHECK_REJECTS((Trainer{other, config().initializer(XavierInitializer{}, "7")}.initialize({1, 5})),
                "\"7\"");
}

TEST_CASE("a loss that is not finite stops training, before it reaches the weights") {
  Model<> model = small_model();
  Trainer trainer{model, config()};
  std::vector batches(3, Batch{ones({2, 5}), create({0, 1})});
  EasyTrain::fit(trainer, 1, batches);
  const auto good = batches;
  batches[2].data = full({2, 5}, NAN);
  CHECK_ERROR(EasyTrain::fit(trainer, 2, batches), DivergenceError, "got NaN in epoch 2, batch 3");
  CHECK(snapshot(model.parameters()).isfinite().all().item<bool>());
  CHECK_ERROR(EasyTrain::fit(trainer, 1, good, batches), DivergenceError,
              "epoch 2, validation batch 3");
  CHECK(EasyTrain::fit(trainer, 1, good).epochs() == 2);
  CHECK_ERROR(trainer.backward(trainer.forward(ones({1, 5})).sum() * 0 + INFINITY), DivergenceError,
              "got inf in epoch 3, batch 1");
}

TEST_CASE("misuse of a trainer is explained") {
  Model<> model = small_model();
  Trainer trainer{model, config()};
  CHECK_REJECTS(trainer.result().train_loss(), "finished epoch");
  CHECK_REJECTS(trainer.step(), "backward");
  CHECK_REJECTS(trainer.backward(trainer.forward(zeros({2, 5}))), "one floating-point value",
                "(2, 3)");
  CHECK_REJECTS(trainer.backward(trainer.evaluate(zeros({2, 5})).sum()), "recorded");
  CHECK_REJECTS(EasyTrain::fit(trainer, -1, small_data()), "epochs", "-1");
  CHECK_REJECTS(EasyTrain::fit(trainer, 1, small_data({.batch_size = 99, .drop_last = true})),
                "empty dataset");
  CHECK_REJECTS(config().add_evaluator(Accuracy{}), "\"Accuracy\" again");
  const TrainingResult result = EasyTrain::fit(trainer, 1, small_data());
  CHECK_REJECTS(result.train("accuracy"), "Loss, Accuracy", "\"accuracy\"");
  CHECK_REJECTS(result.validate("Accuracy"), "validation data");

  const HostArray stale = trainer.forward(zeros({2, 5})).sum();
  EasyTrain::fit(trainer, 1, small_data());
  CHECK_REJECTS(trainer.backward(stale), "inplace");
}

TEST_CASE("the log has plain lines in a pipe and a bar on a terminal") {
  const auto log = [](LoggingOptions options) {
    std::ostringstream out;
    options.out = &out;
    Model<> model = small_model();
    Trainer trainer{model, config().add_listener(LoggingListener{options})};
    EasyTrain::fit(trainer, 2, small_data(), small_data());
    return out.str();
  };
  const std::string figures = R"(Loss [\d.]+, Accuracy [\d.]+)";
  CHECK(std::regex_match(log({}), std::regex{R"((Epoch [12]/2  [\d.]+ s  Train: )" + figures +
                                             "  Validate: " + figures + "\n){2}"}));
  const std::string bar = log({.columns = 100, .interval = std::chrono::seconds{0}});
  CHECK(std::regex_search(
      bar,
      std::regex{R"(\r.\[KEpoch 2/2 \[={13} {7}\] 2/3  [\d.]+ batch/s  00:0\d left  )" + figures}));
  CHECK(std::ranges::count(bar, '\n') == 2);
  CHECK(log({.columns = 16}).starts_with("\r\x1b[KEpoch 1/2 [====\r"));
}

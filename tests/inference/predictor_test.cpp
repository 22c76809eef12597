#include <future>
#include <range/v3/view/take.hpp>
#include <range/v3/view/transform.hpp>

#include "twins.hpp"

using namespace sconce;
using namespace testing;

TEST_CASE("a predictor computes x W^T + b, with no batch axis added") {
  const Folder folder;
  save_tensors(folder / "w", {{"weight", create({1.0F, 2.0F}, {1, 2})}, {"bias", create({3.0F})}});
  Model model{"m", Linear{1}};
  CHECK_REJECTS(Predictor{model}, "Model \"m\"", "initialize");
  model.load(folder / "w");
  CHECK_CLOSE(Predictor{model}.predict(ones({2})), torch::tensor({6.0F}));
}

TEST_CASE("a predictor is a snapshot that outlives its model and changes nothing") {
  auto model = std::make_unique<Model<>>(
      "m", Sequential{Relu{}, Conv2d{{.filters = 3, .kernel = 1}}, BatchNorm{}});
  model->initialize({1, 2, 4, 4});
  const Predictor predictor{*model};
  const at::Tensor input = torch::randn({3, 2, 40, 40});
  const at::Tensor original = input.clone();
  const torch::NoGradGuard same_steps;
  const HostArray expected = model->forward(wrap(input));
  model->parameter("1.weight").tensor().detach().zero_();
  model.reset();

  for (int call = 0; call < 2; ++call) {
    HostArray output = predictor.predict(wrap(input));
    CHECK_CLOSE(output, expected, 0);
    CHECK(output.span<float>().size() == 14400);
    output += 1;
  }
  CHECK_CLOSE(input, original, 0);
}

TEST_CASE("threads that share a predictor get the serial results and no graph") {
  Model model{"m", Sequential{Linear{300}, Relu{}, Linear{200}}};
  model.initialize({1, 50});
  const Predictor predictor{model};
  std::vector<std::future<bool>> threads;
  for (const std::int64_t rows : {1, 40, 64, 90}) {
    const HostArray input = random_normal(0, 1, {rows, 50}).require_gradient();
    threads.push_back(std::async(
        std::launch::async, [&predictor, input, expected = predictor.predict(input).clone()] {
          bool right = true;
          for (int call = 0; call < 50; ++call) {
            const HostArray output = predictor.predict(input);
            right = right && !output.requires_gradient() && difference(output, expected).empty();
          }
          return right;
        }));
  }
  for (auto& thread : threads) CHECK(thread.get());
}

namespace {

/// A word's letters in, one row each; the model's outputs back, with the word.
struct Letters {
  using Input = std::string;
  using Output = std::pair<std::string, std::vector<float>>;
  std::string prefix;

  void prepare(const Properties& properties) { prefix = properties.at("prefix"); }
  static HostArray process_input(const Input& word) {
    const HostArray codes = create(std::vector<float>(word.begin(), word.end()), {-1, 1});
    return word == "wide" ? codes.tile({1, 2}) : codes;
  }
  [[nodiscard]] Output process_output(const NDList<Cpu>& outputs, const Input& word) const {
    return {prefix + word, outputs.head().to_vector<float>()};
  }
};

}  // namespace

DEVICE_TEST("a translator's inputs of any rows and shapes each get their own outputs") {
  Model<D> model{"m", Sequential{[](const auto& x) { return x.sum(1) - 96; }}};
  model.set_property("prefix", "#");
  const Predictor predictor{model, Letters{}};
  using Output = Letters::Output;
  CHECK(predictor.predict("cab") == Output{"#cab", {3, 1, 2}});
  CHECK(predictor.batch_predict(std::vector<std::string>{"ab", "wide", "c"}) ==
        std::vector<Output>{{"#ab", {1, 2}}, {"#wide", {142, 114, 104, 106}}, {"#c", {3}}});
  CHECK(predictor.batch_predict({}).empty());

  Model<D> pooling{"m", Sequential{[](const auto& x) { return x.sum(0); }}};
  pooling.set_property("prefix", "");
  // Its output has no batch axis, so each input must run alone.
  CHECK(Predictor{pooling, Letters{}}.batch_predict(std::vector<std::string>{"ab", "c"}) ==
        std::vector<Letters::Output>{{"ab", {195}}, {"c", {99}}});
}

TEST_CASE("classifications are sorted, and print as JSON whatever their names hold") {
  const Classifications classes{{"a\"\n", "b\xFF", "c"}, std::array{0.25F, 0.123456789F, 0.625F}};
  CHECK(classes.best().class_name == "c");
  CHECK(classes.best().index == 2);
  CHECK(classes.probability("a\"\n") == 0.25);
  CHECK(classes.to_json(2) ==
        R"([{"className":"c","probability":0.625},{"className":"a\"\n","probability":0.25}])");
  const auto printed = nlohmann::json::parse(text(classes));
  CHECK(printed[2] == nlohmann::json{{"className", "b\uFFFD"}, {"probability", 0.12346}});
  CHECK(Classifications{{}, std::array{0.1F, 0.9F}}.best().class_name == "1");
  CHECK_REJECTS((Classifications{{"a"}, std::array{0.F, 1.F}}), "1 classes", "got 2");
  CHECK_REJECTS(classes.probability("d"), "\"d\"");
}

TEST_CASE("a dataset's class names reach the model, its files and its checkpoints") {
  const Folder folder;
  const FashionMnist images{{.root = SAMPLE_DATA, .usage = Usage::test}};
  const Sequential net{BatchFlatten{}, Linear{10}};
  Model model{"m", net};
  model.set_property("note", "\"é\"");
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}};
  EasyTrain::fit(trainer, 1, images | ranges::views::transform([](Batch<> batch) {
                               return batch;
                             }) | ranges::views::take(1));
  CHECK(model.class_names().empty());
  EasyTrain::fit(trainer, 1, images | ranges::views::take(1));
  CHECK(model.class_names().at(9) == "Ankle boot");

  Model loaded{"m", net};
  loaded.load(model.save(folder.path));
  CHECK(loaded.properties() == model.properties());
  CHECK(loaded.clone().properties().at("note") == "\"é\"");
  trainer.save_checkpoint(folder / "checkpoint");
  Model resumed{"m", net};
  Trainer{resumed, TrainingConfig{SoftmaxCrossEntropyLoss{}}}.resume(folder / "checkpoint");
  CHECK(resumed.properties() == model.properties());

  CHECK_REJECTS(EasyTrain::fit(trainer, 1, images, Mnist{{.root = SAMPLE_DATA}}), "class_names",
                "Trouser", "\"9\"");
  CHECK_REJECTS(model.set_property("name", "\xFF"), "UTF-8");
}

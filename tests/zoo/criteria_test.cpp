#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace fs = std::filesystem;

namespace {

fs::path foreign(const std::string& name) { return FIXTURES "/foreign/" + name; }

void place(const std::string& fixture, const fs::path& file) {
  write_file(file, read_file(foreign(fixture)));
}

std::int64_t learned_values(auto block, std::int64_t channels, std::int64_t side) {
  Model model{"m", std::move(block)};
  model.initialize({1, channels, side, side});
  std::int64_t count = 0;
  for (const Parameter& parameter : model.parameters())
    count += parameter.learned() ? parameter.shape().elements() : 0;
  return count;
}

template <Device D>
void train_briefly(Model<D>& model, const Shape& shape) {
  set_seed(1);
  Trainer trainer{
      model, TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(Sgd{{.learning_rate = 0.01}})};
  EasyTrain::fit(trainer, 3, ArrayDataset{random_normal(0, 1, shape), arange(shape[0]) % 2});
}

}  // namespace

TEST_CASE("the zoo's architectures have the published counts of parameters") {
  CHECK(learned_values(zoo::resnet18({.classes = 1000}), 3, 32) == 11'689'512);
  CHECK(learned_values(zoo::resnet50(), 3, 32) == 25'557'032);
  CHECK(learned_values(zoo::mobilenet_v2(), 3, 32) == 3'504'872);
  CHECK(learned_values(zoo::lenet(), 1, 28) == 61'706);
  CHECK(learned_values(zoo::mlp(), 1, 28) == 109'386);
  CHECK_REJECTS(zoo::ResNet(20, {}), "depth", "20");
  CHECK_REJECTS(zoo::resnet18({.classes = -1}), "classes");
  CHECK_REJECTS(zoo::vit({.image_size = 30}), "patch_size");
  CHECK_REJECTS(learned_values(zoo::vit(), 3, 32), "224", "(1, 3, 32, 32)");
}

DEVICE_TEST("every parameter of the zoo's architectures trains") {
  const auto check = [](auto block) {
    Model model{"m", std::move(block), D{}};
    model.initialize({1, 3, 32, 32});
    const Model<D> before = model.clone();
    train_briefly(model, {4, 3, 32, 32});
    for (const Parameter& parameter : model.parameters()) {
      INFO(parameter.name());
      // A shift that only reaches a BatchNorm has no gradient.
      if (parameter.type() != ParameterType::beta)
        CHECK_FALSE(parameter.tensor().equal(before.parameter(parameter.name()).tensor()));
    }
  };
  check(zoo::resnet18({.classes = 2}));
  check(zoo::mobilenet_v2({.classes = 2, .width = 0.35}));
  check(zoo::vit(
      {.classes = 2, .image_size = 32, .layers = 2, .heads = 2, .size = 8, .feed_forward = 16}));
}

DEVICE_TEST("TorchScript that was traced on a GPU runs anywhere, whatever its name") {
  const Folder folder;
  place("traced_gpu.pt", folder / "model.bin");
  const Model<D> model = Criteria{.source = folder.path}.load_model(D{});
  const NDList<D> outputs = Predictor{model}.predict(NDList{ones({1, 2}, D{})});
  CHECK_CLOSE(outputs[0], torch::full({1, 1}, 6.0));
  CHECK_CLOSE(outputs[1], torch::full({1, 2}, 2.0));
  CHECK_REJECTS(model.forward(NDList{ones({1, 3}, D{})}), "TorchScript",
                D::type == c10::kCPU ? "2 input features" : "1x3", "float32 (1, 3)");
  CHECK_REJECTS(model.forward(NDList{ones({1, 2}, D{}), ones({1}, D{})}), "TorchScript",
                "argument");
}

DEVICE_TEST("TorchScript trains as the same blocks do, and its snapshots stand still") {
  Model script{"m", TorchScript{foreign("scripted.pt"), D{}}, D{}};
  Model twin{"m", Sequential{Linear{4}, BatchNorm{}, Relu{}, Linear{2}}, D{}};
  twin.load(foreign("scripted.safetensors"));
  const auto x = random_normal(0, 1, {5, 3}).to(D{});
  const Predictor earlier{script};
  const auto first = twin.forward(x);
  for (const bool frozen : {false, true}) {
    for (Model<D>* model : {&script, &twin}) {
      if (frozen) model->freeze("1");
      train_briefly(*model, {8, 3});
    }
    CHECK_CLOSE(Predictor{script}.predict(x), twin.forward(x));
  }
  CHECK_CLOSE(earlier.predict(x), first);

  const Folder folder;
  Model<D> shipped = Criteria{.source = foreign("scripted.pt")}.load_model(D{});
  shipped.load(script.save(folder.path));
  CHECK_CLOSE(shipped.forward(x), twin.forward(x));
}

TEST_CASE("a call that asks for weights never runs a program") {
  const Folder folder;
  for (const char* name : {"a/model.safetensors", "b/pytorch_model.bin"}) {
    place("scripted.pt", folder / name);
    CHECK_FAILS(Criteria{.source = folder / name}.load_model(), "TorchScript", "code");
  }
  const Criteria program{.source = foreign("scripted.pt")};
  CHECK_FAILS(program.load_model(Linear{1}), "TorchScript");
  CHECK_FAILS((Criteria{.source = program.source, .weights_only = true}.load_model()),
              "TorchScript");
  CHECK_REJECTS((Criteria{.source = program.source, .classes = 2}.load_model()), "classes");
  CHECK_FAILS(TorchScript{foreign("linear.pth")}, "expected TorchScript", "Model::load");
  CHECK_FAILS(AotPackage{foreign("exported.pt2")}, "not compiled");
  write_file(folder / "cut.pt", read_file(foreign("scripted.pt")).substr(0, 2000));
  CHECK_FAILS(Criteria{.source = folder / "cut.pt"}.load_model(), "cut.pt", "truncated");
}

TEST_CASE("a folder gives its one model and its labels, or says what to choose") {
  const Folder folder;
  const Criteria criteria{.source = folder.path};
  CHECK_FAILS(criteria.locate(), "expected a model's file, got nothing");
  write_file(folder / ".DS_Store", "");
  place("linear.pth", folder / "inner/a.PTH");
  write_file(folder / "inner/synset.txt", "\xEF\xBB\xBFn01 tench, Tinca\r\n\r\n");
  CHECK(criteria.load_model(Linear{1}).class_names() ==
        std::vector<std::string>{"n01 tench, Tinca"});
  CHECK_FAILS(criteria.load_model(), "a.PTH", "pass their block");

  place("checkpoint.pth", folder / "inner/b.pth");
  CHECK_FAILS(criteria.locate(), "a.PTH, b.pth", "choose one with file");
  CHECK(Criteria{.source = folder.path, .file = "b.pth"}.locate() == folder / "inner/b.pth");
  CHECK_FAILS((Criteria{.source = folder.path, .file = "c.pth"}.locate()), "c.pth", "a.PTH");
  CHECK_REJECTS((Criteria{.source = folder.path, .file = "../b.pth"}.locate()), "inside");
  CHECK_FAILS(Criteria{.source = "timm/resnet18"}.locate(), "timm/resnet18", "hf://");
  for (const char* source : {"hf://name", "hf://../name", "hf://a/b/c", "hf://a/b@", "hf://a/b?x"})
    CHECK_REJECTS(Criteria{.source = source}.locate(), "hf://owner/name", source);
  CHECK_REJECTS(Criteria{}.locate(), "source");
}

TEST_CASE("config.json chooses the architecture, which a fine-tuned model keeps") {
  const Folder folder;
  Model original{"model", zoo::resnet18({.classes = 3})};
  original.initialize({1, 3, 32, 32});
  original.save(folder / "published");
  const auto load = [&](const std::string& config, std::optional<std::int64_t> classes = {}) {
    write_file(folder / "published/config.json", config);
    return Criteria{.source = folder / "published", .classes = classes}.load_model();
  };
  const std::string config =
      R"({"architecture": "resnet18", "id2label": {"2": "c", "0": "a", "1": "b"}})";
  const auto x = random_normal(0, 1, {1, 3, 32, 32});
  CHECK_CLOSE(load(config).forward(x), original.forward(x), 0);
  CHECK(load(config).class_names() == std::vector<std::string>{"a", "b", "c"});
  CHECK(load(config, 0).forward(x).shape() == Shape{1, 512});

  Model<> tuned = load(config, 2);
  CHECK(tuned.class_names().empty());
  train_briefly(tuned, {4, 3, 32, 32});
  CHECK_CLOSE(Criteria{.source = tuned.save(folder / "tuned")}.load_model().forward(x),
              tuned.forward(x), 0);

  CHECK_FAILS(load(R"({"architecture": "resnet34"})"), "missing: layer1.2.conv1.weight");
  CHECK_FAILS(load(R"({"architecture": "convnext_tiny"})"), "convnext_tiny", "TorchScript");
  CHECK_FAILS(load(R"({"architecture": "resnet18", "global_pool": "max"})"), "config.json", "max");
  CHECK_FAILS(load(R"({"architecture": "resnet18", "id2label": {"1": "a"}})"), "config.json",
              "'0'");
  CHECK_FAILS(load(R"({"architecture": )"), "config.json", "JSON");
}

TEST_CASE("options for weights are refused for a program, where they would do nothing") {
  const Folder folder;
  torch::jit::Module module{"Same"};
  module.define("def forward(self, x):\n  return x\n");
  module.save((folder / "m.pt").string());
  const Criteria partial{.source = folder / "m.pt", .weights = {.partial = true}};
  CHECK_REJECTS(partial.load_model(), "Criteria", "no weights options", "m.pt");
}

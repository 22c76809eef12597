#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace fs = std::filesystem;

namespace {

float linear_from(const std::string& file, const LoadOptions& options = {}) {
  Model model{"linear", Linear{1}};
  model.load(FIXTURES "/foreign/" + file, options);
  return Predictor{model}.predict(ones({1, 2})).item<float>();
}

void check_djl(Model<> model) {
  model.load(FIXTURES "/djl");
  const NamedArrays sample = load_tensors(FIXTURES "/djl/" + model.name() + "-0002.safetensors");
  const std::map<std::string, HostArray> arrays{sample.begin(), sample.end()};
  CHECK_CLOSE(Predictor{model}.predict(arrays.at("input")), arrays.at("output"));
}

/// A .params file from the format's definition, with nothing between its parameters.
void write_djl(const fs::path& file, const sconce::detail::NamedTensors& parameters) {
  const auto big = [](std::uint64_t value, unsigned width) {
    const std::string bytes = sconce::detail::little_endian({{value, width}});
    return std::string{bytes.rbegin(), bytes.rend()};
  };
  const auto word = [&](const std::string& letters) { return big(letters.size(), 2) + letters; };
  std::string bytes = "DJL@" + big(1, 4) + word("m") + word("FLOAT32") + big(0, 8);
  for (const auto& [name, values] : parameters) {
    bytes += big('P', 2) + '\1' + word(name) + word("NDAR") + big(3, 4) + '\0' + word("DENSE") +
             word("FLOAT32") + big(values.dim(), 4);
    for (const std::int64_t size : values.sizes()) bytes += big(size, 8);
    bytes += text(big(0, 4), '<', big(values.nbytes(), 4), sconce::detail::bytes_of(values));
  }
  write_file(file, bytes);
}

}  // namespace

TEST_CASE("a state dict loads, also from a training checkpoint") {
  CHECK(linear_from("linear.pth") == 6);
  CHECK(linear_from("checkpoint.pth") == 6);
  CHECK(linear_from("checkpoint.pth", {.entry = "ema", .rename = {{"module.", ""}}}) == 12);
  CHECK_FAILS(linear_from("checkpoint.pth", {.entry = "ema"}), "missing: weight, bias",
              "start with module, so set entry or rename");
  CHECK_FAILS(linear_from("checkpoint.pth", {.entry = "ema", .partial = true}), "missing: weight");
  CHECK_FAILS(linear_from("checkpoint.pth", {.entry = "em"}), "\"em\"", "ema, model_state_dict");
  CHECK_FAILS(linear_from("linear.pth", {.rename = {{"bias", "weight"}}}), "\"weight\" twice");
  CHECK_FAILS(linear_from("scripted.pt"), "TorchScript", "code");
}

TEST_CASE("a partial load is explicit, reports what it left, and trains") {
  const Folder folder;
  Model old{"net", Sequential{Linear{4}, Relu{}, Linear{1000}}};
  old.initialize({1, 3});
  old.set_class_names(std::vector<std::string>(1000, "old"));
  const fs::path file = old.save(folder.path);

  Model model{"net", Sequential{Linear{4}, Relu{}, Linear{2}}};
  CHECK_FAILS(model.load(file, {.partial = true}), "2.weight: expected");
  CHECK_REJECTS(model.load(file, {.skip = {"head"}}), "skip", "\"head\"");
  const LoadReport report = model.load(file, {.skip = {"2"}});
  CHECK(report.missing == std::vector<std::string>{"2.weight", "2.bias"});
  CHECK(report.unused == report.missing);
  CHECK(model.class_names().empty());
  CHECK_CLOSE(model.parameter("0.weight").tensor(), old.parameter("0.weight").tensor(), 0);
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}};
  EasyTrain::fit(trainer, 1, ArrayDataset{ones({2, 3}), create({0, 1})});
  CHECK(model.parameter("2.weight").shape() == Shape{2, 4});

  Model body{"net", Sequential{Sequential{Linear{4}}, Relu{}}};
  CHECK(body.load(file, {.rename = {{"", "0"}}, .partial = true}).unused.size() == 2);

  old.replace("0", Linear{4});
  CHECK(old.class_names().size() == 1000);
  old.replace("2", Linear{2});
  CHECK(old.class_names().empty());
}

TEST_CASE("parameters that shared a file's storage get dense memory of their own") {
  struct Views {
    Parameter a{ParameterType::other, {6, 4}}, b{ParameterType::other, {4}},
        c{ParameterType::other, {2, 3}};
    void visit(Visitor& v) { v("transposed", a), v("offset", b), v("expanded", c); }
    HostArray operator()(const HostArray& x) const { return x; }
  };
  Model model{"views", Views{}};
  model.load(FIXTURES "/foreign/views.pth", {.partial = true});
  for (const Parameter& parameter : model.parameters()) CHECK(parameter.tensor().is_contiguous());
  model.parameter("offset").tensor().detach().zero_();
  CHECK_CLOSE(model.parameter("transposed").tensor(), torch::arange(24.0).view({4, 6}).t(), 0);
}

TEST_CASE("DJL's files give DJL's outputs") {
  check_djl({"mlp", zoo::mlp({.hidden = {32, 16}})});
  const Sequential convnet{Conv2d{{.filters = 4, .kernel = 3, .padding = 1}},
                           BatchNorm{},
                           Relu{},
                           MaxPool2d{2},
                           BatchFlatten{},
                           Dropout{0.5},
                           Linear{3}};
  check_djl({"convnet", convnet});

  CHECK_FAILS(Model("mlp", zoo::mlp({.hidden = {32}})).load(FIXTURES "/djl"),
              "not in the model: DJL's 4.weight", "3.weight: expected");
  CHECK_FAILS(Model("mlp", convnet).load(FIXTURES "/djl"), "missing: 1.running_mean");
  const Folder folder;
  const std::string whole = read_file(FIXTURES "/djl/convnet-0002.params");
  for (std::size_t size = 0; size < whole.size(); size += 7) {
    write_file(folder / "cut", whole.substr(0, size));
    CHECK_FAILS(Model("convnet", convnet).load(folder / "cut"), "cut");
  }
}

TEST_CASE("DJL's recurrent and attention weights find their places, in the newest epoch's file") {
  const Folder folder;
  sconce::detail::NamedTensors stored{{"embedding", torch::randn({300'000, 2})}};
  for (const char* name : {"l_0_i2h_WEIGHT", "l_0_h2h_WEIGHT"})
    stored.emplace_back(name, torch::randn({6, 2}));
  for (const char* name : {"l_0_i2h_BIAS", "l_0_h2h_BIAS"})
    stored.emplace_back(name, torch::randn({6}));
  for (int linear = 0; linear < 4; ++linear) {
    stored.emplace_back("weight", torch::randn({2, 2}));
    stored.emplace_back("bias", torch::randn({2}));
  }
  write_djl(folder / "m-10000.params", stored);
  write_djl(folder / "m-9999.params", {});
  Model model{"m", Sequential{Embedding{{.count = 300'000, .size = 2}}, Gru{{.state_size = 2}},
                              MultiHeadAttention{{.size = 2, .heads = 1}}}};
  model.load(folder.path);
  CHECK_CLOSE(model.parameter("0.weight").tensor(), stored[0].second, 0);
  CHECK_CLOSE(model.parameter("1.weight_hh_l0").tensor(), stored[2].second, 0);
  CHECK_CLOSE(model.parameter("1.bias_ih_l0").tensor(), stored[3].second, 0);
  CHECK_CLOSE(model.parameter("2.in_proj_weight").tensor(),
              torch::cat({stored[7].second, stored[5].second, stored[9].second}), 0);
  CHECK_CLOSE(model.parameter("2.out_proj.bias").tensor(), stored[12].second, 0);
}

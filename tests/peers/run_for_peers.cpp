// For the checks of models and programs. Each command writes the arrays OUT.
//   convert IN OUT
//   predict SOURCE IN OUT
//   embed SOURCE IMAGE OUT
//   zoo NAME WEIGHTS IN OUT    the logits, and then every gradient of their squares
//   train NAME WEIGHTS IN OUT  the same in training mode; the name "script" takes TorchScript
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

using namespace sconce;

namespace {

Model<> from_zoo(const std::string& name) {
  if (name == "vit")
    return {name, zoo::vit({.image_size = 32,
                            .patch_size = 8,
                            .layers = 2,
                            .heads = 4,
                            .size = 32,
                            .feed_forward = 48})};
  if (name.starts_with("mobilenet"))
    return {name, zoo::mobilenet_v2({.width = std::stod(name.substr(9)), .dropout = 0})};
  return {name, zoo::ResNet{std::stoi(name.substr(6)), {}}};
}

NamedArrays run(const std::vector<std::string>& words) {
  if (words[0] == "convert") return load_tensors(words[1]);
  if (words[0] == "embed") {
    const Predictor predictor{Criteria{.source = words[1], .classes = 0}.load_model(),
                              ImageEmbeddingTranslator{}};
    return {{"0", create(predictor.predict(Image::from_file(words[2])))}};
  }
  NDList<Cpu> inputs;
  for (const auto& [name, array] : load_tensors(words[words.size() - 2])) inputs.push_back(array);
  NamedArrays results;
  if (words[0] == "predict") {
    for (const auto& output : Predictor{Criteria{.source = words[1]}.load_model()}.predict(inputs))
      results.emplace_back(std::to_string(results.size()), output);
    return results;
  }
  const bool is_script = words[1] == "script";
  Model<> model = is_script ? Model<>{"script", TorchScript{words[2]}} : from_zoo(words[1]);
  if (!is_script) model.load(words[2]);
  Trainer trainer{model, TrainingConfig{MseLoss{}}};
  const NDArray<Cpu> x = inputs.head();
  const bool trains = words[0] == "train";
  if (trains) std::cout << trainer.plan(x);
  const NDArray<Cpu> logits = trains ? trainer.forward(x) : model.forward(x);
  results.emplace_back("0", trains ? logits : Predictor{model}.predict(x));
  logits.tensor().square().sum().backward();
  for (const Parameter& parameter : model.parameters()) {
    if (parameter.learned())
      results.emplace_back(parameter.name(), NDArray<Cpu>{parameter.tensor().grad()});
  }
  return results;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) return 2;
  save_tensors(argv[argc - 1], run({argv + 1, argv + argc}));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

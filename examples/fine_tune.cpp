// Teaches a pretrained network the classes of a folder of photos: first its new head, then all of
// it.
#include <filesystem>
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

#include "flags.hpp"

using namespace sconce;

namespace {

template <Device D>
void train(const example::Flags& flags, D device) {
  const ImageFolder photos{flags.data};
  const auto [training, test] =
      stratified_split(photos, &LabelledFile::label, {80, 20}, flags.seed);
  const Criteria pretrained{
      .source = flags.own.at("--model").value.value_or("hf://timm/resnet18.a1_in1k"),
      .classes = std::ssize(photos.class_names())};
  Model<D> model = pretrained.load_model(device);

  const Pipeline centred = pipeline_for(model.properties());
  const Shape shape = centred(test[0].file).shape();
  const Pipeline augmented{RandomResizedCrop{{.size = {shape[2], shape[1]}, .scale = {0.5, 1}}},
                           RandomFlipLeftRight{}, normalize_for(model.properties())};
  const DataLoader batches{training, {.batch_size = flags.batch_size, .shuffle = true}, augmented};
  const auto fit = [&](std::int64_t epochs, double rate) {
    Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}
                               .optimizer(AdamW{{.learning_rate = rate}})
                               .initializer(NormalInitializer{})
                               .add_evaluator(Accuracy{})
                               .add_listener(LoggingListener{})};
    return EasyTrain::fit(trainer, epochs, batches, DataLoader{test, {}, centred});
  };

  // The gradients of a random head would spoil the rest.
  model.freeze([](const Parameter& parameter) { return parameter.initialized(); });
  static_cast<void>(fit(flags.epochs, 1e-2));
  // BatchNorm keeps its statistics, which a few small batches would only make worse.
  model.unfreeze([](const Parameter& parameter) { return parameter.learned(); });
  const TrainingResult result = fit(flags.epochs, 1e-4);
  std::cout << "accuracy " << result.validate("Accuracy") << '\n';
  const std::filesystem::path file = model.save(flags.output);
  std::cout << "saved " << file.string() << '\n';

  // The file has the architecture, the preprocessing and the class names too.
  const Predictor predictor{Criteria{.source = file}.load_model(device),
                            ImageClassificationTranslator{}};
  std::cout << test[0].name() << '\n' << predictor.predict(Image::from_file(test[0].file)) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      "Usage: fine_tune DIR\nTrains on DIR/CLASS/*.jpg, .png and .webp, testing on a fifth of "
      "them. Each of "
      "its two\nstages takes --epochs.",
      {.epochs = 3,
       .operand = "DIR",
       .own = {{"--model", {"the pretrained network (default: hf://timm/resnet18.a1_in1k)"}}}},
      [](const auto& flags, auto device) { train(flags, device); });
}

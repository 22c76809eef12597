// From a folder of photos to a saved classifier, and a prediction from it.
#include <filesystem>
#include <iostream>
#include <sconce/sconce.hpp>
#include <sconce/vision.hpp>

#include "flags.hpp"

using namespace sconce;

namespace {

SequentialBlock network(std::int64_t classes) {
  SequentialBlock net;
  for (const std::int64_t filters : {16, 32, 64, 128}) {
    net.add(Conv2d{{.filters = filters, .kernel = 3, .stride = 2, .padding = 1, .bias = false}})
        .add(BatchNorm{})
        .add(Relu{});
  }
  return net.add(BatchFlatten{}).add(Linear{classes});
}

template <Device D>
void train(const example::Flags& flags, D device) {
  const ImageFolder photos{flags.data,
                           {.skip_unsupported = flags.own.at("--unsupported").value == "skip"}};
  const auto classes = std::ssize(photos.class_names());
  const auto [training, test] =
      stratified_split(photos, &LabelledFile::label, {80, 20}, flags.seed);
  std::cout << photos.size() << " pictures of " << classes << " classes\n";

  const std::int64_t side =
      example::parse_number("--size", flags.own.at("--size").value.value_or("64"), 32);
  const Pipeline augmented{RandomResizedCrop{{.size = side, .scale = {0.7, 1}}},
                           RandomFlipLeftRight{}, Normalize{}};
  const Pipeline centred{ResizeShort{side}, CenterCrop{side}, Normalize{}};
  const DataLoader batches{training, {.batch_size = flags.batch_size, .shuffle = true}, augmented};

  Model model{"images", network(classes), device};
  const OneCycleTracker rate{
      {.peak = 3e-3, .updates = std::max<std::int64_t>(flags.epochs * std::ssize(batches), 10)}};
  Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}
                             .optimizer(Adam{{.learning_rate = rate}})
                             .add_evaluator(Accuracy{})
                             .add_listener(LoggingListener{})};
  const TrainingResult result =
      EasyTrain::fit(trainer, flags.epochs, batches, DataLoader{test, {}, centred});
  std::cout << "accuracy " << result.validate("Accuracy") << '\n';
  const std::filesystem::path file = model.save(flags.output);
  std::cout << "saved " << file.string() << '\n';

  Model reloaded{"images", network(classes), device};
  reloaded.load(file);  // The file has the class names too.
  const Predictor predictor{reloaded, ImageClassificationTranslator{centred}};
  std::cout << test[0].name() << '\n' << predictor.predict(Image::from_file(test[0].file)) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  return example::run(
      argc, argv,
      "Usage: train_image_folder DIR\nTrains on DIR/CLASS/*.jpg, .png and .webp, testing on a "
      "fifth of them.",
      {.epochs = 20,
       .operand = "DIR",
       .own = {{"--size", {"the side, in pixels, that pictures are scaled to (default: 64)"}},
               {"--unsupported", {"skip, to pass over pictures of other formats"}}}},
      [](const auto& flags, auto device) { train(flags, device); });
}

// One epoch with Adam. Every contestant starts from the same weights and returns its mean loss.

#include <memory>

#include "image_networks.hpp"
#include "records.hpp"
#include "tracing.hpp"

namespace bench {
namespace {

using namespace sconce;
using Source = std::function<Examples()>;

TrainingConfig usual() {
  return TrainingConfig{SoftmaxCrossEntropyLoss{}}.optimizer(Adam{}).add_evaluator(Accuracy{});
}

/// Every listener that leaves the result as it is.
TrainingConfig watched() {
  static std::ostream nowhere{nullptr};
  const auto folder = scratch_folder() / "listeners";
  std::filesystem::remove_all(folder);
  return usual()
      .add_listener(LoggingListener{{.out = &nowhere, .columns = 80}})
      .add_listener(EarlyStopping{{.patience = 1000}})
      .add_listener(SaveBestModel{folder})
      .add_listener(Checkpoints{{.directory = folder / "checkpoints"}})
      .add_listener(CsvHistory{folder / "history.csv"})
      .add_listener(CurvePlot{folder / "curves.svg"})
      .add_listener(TensorBoardListener{folder});
}

std::shared_ptr<Trainer<Cpu>> make_trainer(const Network& network,
                                           const TrainingConfig& config = usual()) {
  Model<> model = network.model();
  return std::make_shared<Trainer<Cpu>>(model, config);
}

Run fit(const Network& network, const auto& dataset, const TrainingConfig& config = usual()) {
  return [trainer = make_trainer(network, config), dataset] {
    return torch::tensor(EasyTrain::fit(*trainer, 1, dataset).train_loss());
  };
}

Run hand_loop(const Network& network, const FashionMnist& dataset) {
  return [trainer = make_trainer(network), dataset] {
    for (const Batch<>& batch : dataset) {
      trainer->backward(trainer->loss(trainer->forward(batch.data), batch.labels));
      trainer->step();
    }
    return torch::tensor(trainer->end_epoch().train("Loss"));
  };
}

/// A LibTorch module with its optimizer.
struct Twin {
  torch::nn::Sequential module;
  torch::optim::Adam optimizer{module->parameters()};
  double total = 0;
  bool bfloat16 = false;

  explicit Twin(const Network& network) : module{network.twin()} {}

  torch::Tensor forward(const torch::Tensor& features) {
    if (!bfloat16) return module->forward(features);
    const sconce::detail::Autocast autocast{at::kCPU, at::kBFloat16};
    return module->forward(features).to(at::kFloat);
  }

  void step(const torch::Tensor& features, const torch::Tensor& labels) {
    optimizer.zero_grad();
    const torch::Tensor loss = torch::nn::functional::cross_entropy(forward(features), labels);
    loss.backward();
    optimizer.step();
    total += loss.item<double>() * static_cast<double>(labels.size(0));
  }

  torch::Tensor end_epoch(std::int64_t records) {
    return torch::tensor(std::exchange(total, 0) / static_cast<double>(records));
  }
};

Run plain(const Network& network, const Examples& all, std::int64_t batch_size) {
  const std::shared_ptr loader = torch::data::make_data_loader(
      Records{all}.map(torch::data::transforms::Stack<>{}), batch_size);
  return [twin = std::make_shared<Twin>(network), loader, records = all.labels.size(0)] {
    for (const auto& batch : *loader) twin->step(batch.data, batch.target);
    return twin->end_epoch(records);
  };
}

Run tuned(const Network& network, const Examples& all, std::int64_t batch_size,
          DataType precision = DataType::float32) {
  const auto twin = std::make_shared<Twin>(network);
  twin->bfloat16 = precision == DataType::bfloat16;
  use_channels_last(twin->module);
  return [twin, all, batch_size] {
    for (const torch::Tensor& rows :
         torch::randperm(all.labels.size(0), torch::kLong).split(batch_size)) {
      twin->step(all.features.index_select(0, rows), all.labels.index_select(0, rows));
    }
    return twin->end_epoch(all.labels.size(0));
  };
}

auto shuffled(const Examples& all, std::int64_t batch_size) {
  return ArrayDataset{NDArray<Cpu>{all.features},
                      NDArray<Cpu>{all.labels},
                      {.batch_size = batch_size, .shuffle = true}};
}

Work epoch(std::string name, const Network& network, const Source& source,
           std::int64_t batch_size) {
  return {.name = std::move(name),
          .sconce = [=] { return fit(network, shuffled(source(), batch_size)); },
          .plain = [=] { return plain(network, source(), batch_size); },
          .tuned = {[=] { return tuned(network, source(), batch_size); }},
          .tolerance = 0.02,  // Rounding differences grow over an epoch of steps.
          .measure_memory = true,
          .materials =
              [=] {
                const auto [features, labels] = source();
                return network.weights_and({features, labels});
              }};
}

Source random_examples(const std::vector<std::int64_t>& sizes, std::int64_t classes) {
  return [=] {
    set_seed(2);
    return Examples{torch::randn(sizes), torch::randint(classes, {sizes[0]}, torch::kLong)};
  };
}

/// The same network, which Sconce gets as a TorchScript file.
Network imported(const Network& network) {
  const std::filesystem::path file = scratch_folder() / "traced.pt";
  traced(network.twin(), torch::rand(network.input.sizes())).save(file.string());
  return {network.input, SequentialBlock{}.add(TorchScript{file}), network.module};
}

FashionMnist images(std::int64_t batch_size) {
  return FashionMnist{{.root = data_folder(), .batch_size = batch_size, .shuffle = true}};
}

}  // namespace

void add_training(Works& works) {
  for (const std::int64_t batch : {32, 256, 40000}) {
    works.push_back(
        epoch("train/mlp/fit/" + std::to_string(batch), main_mlp(), fashion_mnist, batch));
    works.back().sconce = [=] { return fit(main_mlp(), images(batch)); };
  }
  works.push_back(epoch("train/mlp/hand_loop/32", main_mlp(), fashion_mnist, 32));
  works.back().sconce = [] { return hand_loop(main_mlp(), images(32)); };
  for (const std::int64_t batch : {32, 40000}) {
    works.push_back(epoch("train/mlp/array_dataset/" + std::to_string(batch), main_mlp(),
                          fashion_mnist, batch));
  }

  works.push_back(epoch("train/mlp/seven_listeners/32", main_mlp(), fashion_mnist, 32));
  works.back().sconce = [] { return fit(main_mlp(), images(32), watched()); };
  works.push_back(
      {.name = "train/mlp/bfloat16/256",
       .sconce = [] { return fit(main_mlp(), images(256), usual().mixed_precision()); },
       .tuned = {[] { return tuned(main_mlp(), fashion_mnist(), 256, DataType::bfloat16); }},
       .tolerance = 0.02});

  // Sizes that the kernels were not tuned on.
  works.push_back(
      epoch("train/13-37-53-7/17", mlp({13, 37, 53, 7}), random_examples({10000, 13}, 7), 17));
  works.push_back(
      epoch("train/300-200-2/1", mlp({300, 200, 2}), random_examples({1000, 300}, 2), 1));
  works.push_back(epoch("train/1000-2048-2048-1000/100", mlp({1000, 2048, 2048, 1000}),
                        random_examples({1000, 1000}, 1000), 100));

  const Source some_images = [] { return fashion_sample(1280); };
  const auto add_steps = [&](const std::string& name, const Network& network, const Source& source,
                             std::int64_t batch) {
    works.push_back(epoch("train/" + name + '/' + std::to_string(batch), network, source, batch));
    works.back().tolerance = name == "cnn" ? 0.1 : 0.15;  // The first steps are erratic.
  };
  add_steps("lenet", lenet(), some_images, 64);
  add_steps("cnn", small_cnn(), some_images, 64);
  const Source photos = random_examples({32, 3, 128, 128}, 1000);
  add_steps("resnet18", resnet(18, 128), photos, 16);
  add_steps("mobilenet_v2", mobilenet(128), photos, 16);
  add_steps("resnet18_script", resnet(18, 128), photos, 16);
  works.back().sconce = [=] { return fit(imported(resnet(18, 128)), shuffled(photos(), 16)); };
}

}  // namespace bench

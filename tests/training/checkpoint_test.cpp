#include <range/v3/view/filter.hpp>
#include <range/v3/view/iota.hpp>
#include <range/v3/view/transform.hpp>

#include "twins.hpp"

using namespace sconce;
using namespace testing;
namespace fs = std::filesystem;

namespace {

/// Saves at every safe point, as 0, 1, 2, ...
struct SaveAlways {
  fs::path folder;
  int count = 0;
  void on_safe_point(TrainingState& state) {
    state.save_checkpoint(folder / text(count++, ".safetensors"));
  }
};

struct OnBatch {
  std::function<void(TrainingState&)> on_training_batch;
};

auto network() { return Sequential{Linear{6}, BatchNorm{}, Relu{}, Dropout{0.3}, Linear{3}}; }

auto data(std::int64_t batch_size = 4) {
  const at::Tensor x = torch::arange(18 * 5).view({18, 5}).sin();
  return ArrayDataset{
      wrap(x), wrap(torch::arange(18) % 3), {.batch_size = batch_size, .shuffle = true}};
}

/// Everything that has state.
TrainingConfig everything(DataType precision = DataType::float16) {
  return TrainingConfig{SoftmaxCrossEntropyLoss{}}
      .optimizer(AdamW{{.learning_rate = CosineTracker{{.base = 0.1, .updates = 30}}}})
      .optimizer(Sgd{{.learning_rate = 0.1, .momentum = 0.9}}, ParameterType::bias)
      .accumulate(2)
      .mixed_precision({.type = precision, .initial_scale = 1e5, .growth_interval = 2})
      .add_evaluator(Accuracy{})
      .add_evaluator(F1Score{})
      .add_listener(ReduceOnPlateau{{.factor = 0.5, .patience = 0}})
      .add_listener(
          EarlyStopping{{.watch = {.metric = "Accuracy"}, .patience = 2, .restore_best = false}})
      .add_listener(WeightAveraging{{.decay = 0.7}});
}

struct Outcome {
  at::Tensor weights;
  std::string figures;
};

/// Runs `program` as a new process would: from another seed, with a new model.
template <Device D>
Outcome run(const auto& program, const fs::path& saves, const std::optional<fs::path>& checkpoint) {
  set_seed(checkpoint ? 99 : 1);
  Model<D> model{"m", network()};
  Trainer trainer{model, checkpoint ? everything() : everything().add_listener(SaveAlways{saves})};
  if (checkpoint) REQUIRE(trainer.resume(*checkpoint));
  program(model, trainer);
  TrainingResult result = trainer.result();
  for (EpochResult& epoch : result.history) epoch.seconds = 0;
  return {snapshot(model.parameters()), to_csv(result)};
}

template <Device D = Cpu>
void check_resumes_anywhere(const auto& program) {
  const Folder folder;
  const Outcome whole = run<D>(program, folder.path, {});
  CHECK(folder.entries() >= 8);
  for (const auto& entry : fs::directory_iterator{folder.path}) {
    CAPTURE(entry.path());
    const Outcome resumed = run<D>(program, {}, entry.path());
    CHECK_CLOSE(resumed.weights, whole.weights, 0);
    CHECK(resumed.figures == whole.figures);
  }
}

/// Trains one epoch into `file`.
void make_checkpoint(const fs::path& file) {
  Model model{"m", network()};
  Trainer trainer{model, everything()};
  EasyTrain::fit(trainer, 1, data());
  trainer.save_checkpoint(file);
}

}  // namespace

DEVICE_TEST("fit resumes from any safe point to the same bits and figures") {
  check_resumes_anywhere<D>(
      [](auto& /*model*/, auto& trainer) { EasyTrain::fit(trainer, 6, data(), data()); });
}

TEST_CASE("a program with two fits resumes in the right one") {
  check_resumes_anywhere([](Model<>& model, Trainer<Cpu>& trainer) {
    model.freeze("0");
    EasyTrain::fit(trainer, 1, data());
    model.unfreeze();
    EasyTrain::fit(trainer, 2, data(6));
  });
}

TEST_CASE("a validation between two fits leaves the checkpoint to its own fit") {
  check_resumes_anywhere([](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    EasyTrain::fit(trainer, 1, data());
    EasyTrain::validate(trainer, data());
    EasyTrain::fit(trainer, 2, data(), data());
  });
}

TEST_CASE("resuming works through views that draw random numbers") {
  check_resumes_anywhere([](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    const auto noisy = [](const Batch<>& batch) {
      return Batch{batch.data + random_normal(0, 1, batch.data.shape()), batch.labels};
    };
    const auto full_size = [](const Batch<>& batch) { return batch.labels.size() == 4; };
    EasyTrain::fit(trainer, 2,
                   data() | ranges::views::transform(noisy) | ranges::views::filter(full_size));
  });
}

TEST_CASE("resuming works through a loader's workers, weights, augmentations and streams") {
  const auto noisy = [](std::int64_t i) {
    return Record{random_normal(static_cast<double>(i % 3), 1, {5}), i % 3};
  };
  std::int64_t workers = 0;
  check_resumes_anywhere([&](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    const LoaderOptions options{
        .batch_size = 4, .weights = std::vector(18, 1.0), .workers = workers++ % 4};
    EasyTrain::fit(trainer, 2, DataLoader{ranges::views::iota(0, 18), options, noisy});
  });
  const RecordStream stream{[&] {
    return [&, i = 0]() mutable { return i < 18 ? std::optional{noisy(i++)} : std::nullopt; };
  }};
  check_resumes_anywhere([&](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    EasyTrain::fit(
        trainer, 2,
        DataLoader{
            stream,
            {.batch_size = 4, .shuffle = true, .workers = workers++ % 4, .shuffle_buffer = 5}});
  });
}

TEST_CASE("a hand-written loop resumes through for_each_batch") {
  check_resumes_anywhere([](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    while (trainer.state().epoch() <= 2) {
      EasyTrain::for_each_batch(trainer, data(), [&](const Batch<>& batch) {
        trainer.backward(trainer.loss(trainer.forward(batch.data), batch.labels));
        trainer.step();
      });
      trainer.end_epoch();
    }
    trainer.finish();
  });
}

TEST_CASE("hand-written runs and fits, with or without finish, each resume in the right one") {
  const auto by_hand = [](Trainer<Cpu>& trainer, std::int64_t last_epoch) {
    while (trainer.state().epoch() <= last_epoch) {
      EasyTrain::for_each_batch(trainer, data(), [&](const Batch<>& batch) {
        EasyTrain::train_batch(trainer, batch);
        trainer.step();
      });
      trainer.end_epoch();
    }
  };
  check_resumes_anywhere([&](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    by_hand(trainer, 1);
    trainer.finish();
    by_hand(trainer, 2);
    trainer.finish();
  });
  check_resumes_anywhere([&](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    EasyTrain::fit(trainer, 1, data());
    trainer.finish();
    EasyTrain::fit(trainer, 1, data());
  });
  check_resumes_anywhere([&](Model<>& /*model*/, Trainer<Cpu>& trainer) {
    by_hand(trainer, 1);
    EasyTrain::fit(trainer, 1, data());
  });
}

TEST_CASE("a checkpoint of format 1 opens") {
  Model model{"m", network()};
  Trainer trainer{model, everything()};
  REQUIRE(trainer.resume(FIXTURES "/checkpoint_v1.safetensors"));
  CHECK(trainer.result().epochs() == 1);
  CHECK(trainer.state().training().batch() == 4);
  CHECK(model.parameter("1.num_batches_tracked").array().item<int>() == 8);
  CHECK(EasyTrain::fit(trainer, 2, data(), data()).epochs() == 2);
}

TEST_CASE("a checkpoint that does not fit is explained, and changes nothing") {
  const Folder folder;
  const fs::path file = folder / "one.safetensors";
  make_checkpoint(file);

  const auto refuses = [&](const auto& block, const TrainingConfig& config,
                           std::string_view cause) {
    set_seed(1);
    Model model{"m", block};
    Trainer trainer{model, config};
    EasyTrain::fit(trainer, 2, data());
    trainer.save_checkpoint(folder / "before");
    CHECK_FAILS(trainer.resume(file), "one.safetensors", "cannot resume", cause);
    trainer.save_checkpoint(folder / "after");
    CHECK((read_file(folder / "before") == read_file(folder / "after")));
  };
  refuses(Sequential{Linear{7}, BatchNorm{}, Relu{}, Dropout{0.3}, Linear{3}}, everything(),
          "0.weight: expected float32 (7, 5)");
  refuses(network(), everything(DataType::bfloat16), "unused state");
  refuses(network(), everything().add_listener(EarlyStopping{}), "listener.3");

  Model model{"m", network()};
  Trainer other{model, everything().optimizer(Adagrad{})};
  other.resume(file);
  CHECK_REJECTS(EasyTrain::fit(other, 2, data()), "\"sum\"", "another optimizer");
  CHECK_FAILS(other.resume(model.save(folder.path)), "plain weights");
  CHECK_FAILS(model.load(file), "checkpoint", "Trainer::resume");
  CHECK_FAILS(other.resume(folder / "absent.safetensors"), "No such file");
  CHECK_FALSE(other.resume(folder / "absent"));

  std::string bytes = read_file(file);
  bytes[bytes.find(R"("sconce_checkpoint":"1")") + 21] = '2';
  write_file(file, bytes);
  CHECK_FAILS(other.resume(file), "format 1, got 2");
}

TEST_CASE("a place that could not be found again is refused") {
  Model model{"m", network()};
  Trainer trainer{model, everything()};
  trainer.resume(FIXTURES "/checkpoint_v1.safetensors");
  CHECK_REJECTS(trainer.forward(ones({2, 5})), "batch 4", "for_each_batch");
  CHECK_REJECTS(EasyTrain::for_each_batch(trainer, data(3), [](const auto& /*batch*/) {}),
                "5 batches", "got 6");

  const Folder folder;
  Trainer hasty{model, everything().add_listener(OnBatch{
                           [&](TrainingState& state) { state.save_checkpoint(folder / "x"); }})};
  CHECK_REJECTS(EasyTrain::fit(hasty, 1, data()), "on_safe_point");
}

TEST_CASE("Checkpoints keeps the newest, and never takes another run's") {
  const Folder folder;
  const auto train = [&](std::int64_t epochs, bool resume) {
    Model model{"m", Sequential{Linear{9000}, Linear{3}}};
    const Checkpoints checkpoints{
        {.directory = folder.path, .every_epochs = 2, .every_batches = 3}};
    Trainer trainer{model, TrainingConfig{SoftmaxCrossEntropyLoss{}}.add_listener(checkpoints)};
    if (resume) trainer.resume(folder.path);
    return EasyTrain::fit(trainer, epochs, data()).epochs();
  };
  write_file(folder / ".sconce-draft-0", "left by a kill");
  write_file(folder / "checkpoint-notes.txt", "the user's");
  train(3, true);  // Batch 3 of each epoch, and the ends of epochs 2 and 3.
  const auto is_intact = [&] {
    return folder.entries() == 3 && exists(folder / "checkpoint-000004.safetensors") &&
           exists(folder / "checkpoint-000005.safetensors");
  };
  CHECK(is_intact());
  CHECK_FAILS(train(3, false), "Checkpoints", "resume from them");
  {
    const FullDisk full;
    CHECK_FAILS(train(4, true), "checkpoint-000006", "cannot write");
  }
  CHECK(is_intact());
  CHECK(train(4, true) == 4);
}

#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <sconce/core/autocast.hpp>
#include <sconce/ndarray/gradient_collector.hpp>
#include <sconce/training/checkpoint_files.hpp>
#include <sconce/training/random_state.hpp>
#include <sconce/training/resumption.hpp>
#include <sconce/training/training_config.hpp>
#include <sconce/training/training_state.hpp>
#include <utility>

namespace sconce::detail {

/// A `Trainer` without its device tag. A run lasts from `begin` to `finish`, as one `fit` does.
class TrainingLoop final : public TrainingState {
 public:
  TrainingLoop(std::shared_ptr<Network> network, TrainingConfig config)
      : TrainingState{std::move(network), config.evaluators_},
        config_{std::move(config)},
        optimizers_{config_.optimizers_, network_->parameters()},
        gradients_{config_.gradients_} {}

  [[nodiscard]] const Network& network() const { return *network_; }
  [[nodiscard]] std::int64_t updates() const override { return optimizers_.steps(); }
  [[nodiscard]] double loss_scale() const override { return gradients_.loss_scale(); }
  /// The evaluators as the last epoch left them: those of its validation, if it had one.
  [[nodiscard]] const std::vector<AnyEvaluator>& last_evaluators() const {
    return last_evaluators_;
  }

  void initialize(const Tensors& inputs) { network().initialize(inputs, config_.initializers_); }

  [[nodiscard]] std::string plan(const Tensors& inputs) const {
    network().require_initialized("plan for");
    const Network copy = network();
    std::optional<Autocast> autocast;
    if (const auto& precision = config_.gradients_.precision)
      autocast.emplace(copy.device().type(), to_torch(precision->type));
    return copy.logged_run(inputs, Mode::training, {.fused = copy.fused});
  }

  Tensors forward(const Tensors& inputs, Mode mode) {
    if (!network().initialized()) initialize(inputs);
    join_run(mode);
    if (is_in_mid_epoch() && !resumption_.waiting()) {
      reject("Trainer: expected to go on from batch ", training_.batch(),
             " of a checkpoint, got a loop from the start; use EasyTrain::for_each_batch");
    }
    if (!epoch_start_) epoch_start_ = Clock::now();
    validating_ = mode == Mode::inference;
    if (validating_ && !resumption_.waiting()) flush();

    const c10::AutoGradMode recording{!validating_ && c10::GradMode::is_enabled()};
    const auto& precision = config_.gradients_.precision;
    if (!precision) return network().forward(inputs, mode, pool_);
    const Autocast autocast{network().device().type(), to_torch(precision->type)};
    Tensors outputs = network().forward(inputs, mode, pool_);
    // Losses and evaluators need the full precision.
    for (at::Tensor& output : outputs) {
      if (type_of(output) == precision->type) output = output.to(at::kFloat);
    }
    return outputs;
  }

  at::Tensor loss(const Tensors& predictions, const Tensors& labels) {
    at::Tensor loss = config_.loss_(predictions, labels);
    require_scalar(loss);
    const at::Tensor& sample = labels.empty() ? predictions.front() : labels.front();
    const std::int64_t records = sample.dim() == 0 ? 1 : std::max<std::int64_t>(sample.size(0), 1);
    Progress& progress = validating_ ? validation_ : training_;
    const Share share{records, config_.loss_divisor_(predictions, labels)};
    progress.tally_.add_loss(loss, share, progress.batch());
    progress.tally_.evaluate(predictions, labels);
    if (validating_) {
      notify(Event::validation_batch);
      ++progress.finished_;
    } else {
      batch_share_ = share;
    }
    return loss;
  }

  void backward(const at::Tensor& loss) {
    require_scalar(loss);
    // A loss made without `loss` stands for the batch; one made from it is only checked.
    training_.tally_.add_loss(loss, {.records = batch_share_ ? 0 : 1}, training_.batch());
    detail::backward("Trainer::backward", loss,
                     gradients_.backward_factor(batch_share_.value_or(Share{})));
  }

  void step() {
    if (!optimizers_.has_gradients()) {
      reject(
          "Trainer::step: expected gradients, got none; call backward on a loss of this model "
          "first");
    }
    const bool due = gradients_.end_batch();
    const bool usable = due && gradients_.finish(parameters());
    notify(Event::training_batch);
    if (due) update(usable);
    ++training_.finished_;
    batch_share_.reset();
    notify(Event::safe_point);
  }

  void clear_gradients() {
    optimizers_.clear_gradients();
    gradients_.discard();
    batch_share_.reset();
  }

  /// Starts a run, dropping whatever an interrupted one left of its last epoch. Returns false for a
  /// run that had ended before the resumed checkpoint was saved.
  bool begin(std::optional<std::int64_t> epochs) {
    if (epochs) {
      if (!is_in_mid_epoch()) join_spent_run();
      resumption_.count_call();
    }
    if (epochs && resumption_.catching_up()) {
      finish();
      return false;
    }
    const std::optional<RandomState> saved_random = resumption_.begin_run();
    resumed_ = saved_random.has_value();
    if (saved_random) {
      // Not before: on its way here the program may freeze and unfreeze, which clears gradients.
      optimizers_.restore_gradients();
      validation_ = fresh("validation batch");
      if (epochs) saved_random->restore(network().device());
    } else {
      clear_gradients();
      restart_epoch();
      epoch_start_.reset();
      stopping_ = false;
      epochs_before_run_ = result_.epochs();
    }
    last_epoch_ = epochs ? std::optional{epochs_before_run_ + *epochs} : std::nullopt;
    running_ = true;
    notify(Event::training_begin);
    return true;
  }

  /// Comes before a dataset's `begin()`, which may shuffle. Returns how many of its batches a
  /// resumed checkpoint had trained on; `rejoin` follows once they are skipped.
  std::int64_t start_pass(Mode mode, std::optional<std::int64_t> batches) {
    join_run(mode);
    Progress& progress = mode == Mode::training ? training_ : validation_;
    const bool resuming = mode == Mode::training && is_in_mid_epoch();
    if (resuming && progress.batches_ != batches) {
      reject("Trainer: expected the checkpoint's ", progress.batches_.value_or(0),
             " batches in an epoch, got ", batches.value_or(0),
             "; resume with the same data and batch size");
    }
    progress.batches_ = batches;
    if (resuming) {
      pass_start_.restore(network().device());
    } else if (mode == Mode::training) {
      pass_start_ = RandomState::capture(network().device());
    }
    return resuming ? progress.finished_ : 0;
  }

  /// Keeps what a training set says of itself with the model. A validation set must agree with it.
  void adopt(const Properties& properties, Mode mode) {
    for (const auto& [key, value] : properties) {
      if (mode == Mode::training) network_->properties()[key] = value;
    }
    check_same_properties(network().properties(), properties);
  }

  void rejoin() {
    if (const auto point = resumption_.take_mid_epoch()) point->restore(network().device());
  }

  [[nodiscard]] bool is_in_mid_epoch() const { return resumption_.mid_epoch().has_value(); }

  EpochResult end_epoch() {
    flush();
    const auto now = Clock::now();
    const std::chrono::duration<double> elapsed =
        now - std::exchange(epoch_start_, std::nullopt).value_or(now);
    result_.history.push_back(
        {training_.metrics(), validation_.metrics(), elapsed.count(), training_.tally_.records()});
    last_evaluators_ = (validation_.finished_ > 0 ? validation_ : training_).tally_.evaluators();
    notify(Event::epoch);
    restart_epoch();
    pass_start_ = {};
    notify(Event::safe_point);
    return result_.last();
  }

  void finish() {
    join_spent_run();
    resumption_.count_call();
    if (std::exchange(running_, false)) notify(Event::training_end);
  }

  void save_checkpoint(const std::filesystem::path& file) override {
    if (event_ && event_ != Event::safe_point) {
      reject(
          "save_checkpoint: expected a call from on_safe_point, got one from a hook in the middle "
          "of a step");
    }
    if (training_.finished_ > 0 && pass_start_.empty()) {
      reject(
          "save_checkpoint: expected the end of an epoch, or batches from "
          "EasyTrain::for_each_batch, got a place in the data that could not be found again");
    }
    RandomState random = resumption_.mid_epoch().value_or(RandomState::capture(network().device()));
    checkpoint::write(file, {weights_of(network()), saved_state(random, resumption_.run()),
                             network().properties()});
  }

  /// If the checkpoint does not fit, it throws and changes nothing.
  void load_checkpoint(const std::filesystem::path& file) {
    checkpoint::Contents contents = checkpoint::read(file);
    RandomState random;
    std::int64_t run = 0;
    Archive undo{saved_state(random, run)};
    try {
      Archive archive{std::move(contents.state)};
      persist(archive, random, run);
      if (!archive.entries().empty())
        fail("expected the same listeners, evaluators and precision, got unused state \"",
             archive.entries().begin()->first, '"');
      optimizers_.place(contents.weights, network().device());
      set_weights(network(), std::move(contents.weights), "the file");
    } catch (const std::exception& error) {
      persist(undo, random, run);
      if (!resumption_.waiting()) optimizers_.forget_saved_gradients();
      fail(file.string(), ": cannot resume: ", error.what());
    }
    random.restore(network().device());
    network_->properties() = std::move(contents.properties);
    resumption_.await(run, random, training_.finished_ > 0);
    running_ = false;
  }

 private:
  using Clock = std::chrono::steady_clock;

  static void require_scalar(const at::Tensor& loss) {
    if (!loss.defined() || loss.numel() != 1 || !loss.is_floating_point()) {
      reject("Trainer: expected the loss to be one floating-point value, got ", describe(loss));
    }
  }

  /// Begins a run if none is going. A validation that came before the checkpoint's run begins none.
  void join_run(Mode mode) {
    if (!running_ && (mode == Mode::training || !resumption_.catching_up())) begin(std::nullopt);
  }

  /// Takes up the checkpoint of a hand-written run that had no batch left to train on.
  void join_spent_run() {
    if (resumption_.waiting() && !resumption_.catching_up()) begin(std::nullopt);
  }

  void notify(Event event) {
    const auto outer = std::exchange(event_, event);
    try {
      for (const AnyListener& listener : config_.listeners_) listener(event, *this);
    } catch (...) {
      event_ = outer;
      throw;
    }
    event_ = outer;
  }

  void update(bool usable) {
    if (!usable) return optimizers_.clear_gradients();
    optimizers_.step(rate_scale_);
    notify(Event::update);
  }

  /// Updates with the batches that an epoch's end leaves short of a full accumulation.
  void flush() {
    if (gradients_.has_pending()) update(gradients_.finish(parameters()));
  }

  void persist(Archive& archive, RandomState& random, std::int64_t& run) {
    archive("history", result_.history);
    if (archive.loading()) restart_epoch();
    archive("training", training_);
    archive("rate_scale", rate_scale_);
    archive("stopping", stopping_);
    archive("run", run);
    archive("epochs_before_run", epochs_before_run_);
    archive("random", random);
    archive("pass_start", pass_start_);
    archive("optimizer", optimizers_);
    archive("gradients", gradients_);
    int stateful = 0;
    for (AnyListener& listener : config_.listeners_) {
      if (listener.persistent()) archive(text("listener.", stateful++), listener);
    }
  }

  Archive::Entries saved_state(RandomState& random, std::int64_t run) {
    Archive archive;
    persist(archive, random, run);
    return std::move(archive.entries());
  }

  TrainingConfig config_;
  OptimizerGroups optimizers_;
  GradientPipeline gradients_;
  BufferPool pool_;
  std::vector<AnyEvaluator> last_evaluators_;
  std::optional<Clock::time_point> epoch_start_;
  std::optional<Event> event_;
  std::optional<Share> batch_share_;
  bool running_ = false;
  bool validating_ = false;

  std::int64_t epochs_before_run_ = 0;
  RandomState pass_start_;
  Resumption resumption_;
};

}  // namespace sconce::detail

#pragma once

#include <array>
#include <concepts>
#include <memory>
#include <sconce/model/model.hpp>
#include <sconce/training/training_loop.hpp>
#include <utility>

namespace sconce {

/// Trains a model in place. `EasyTrain::fit` runs the loop below, and writing it out costs no
/// speed:
///
///     for (const auto& batch : dataset) {
///       trainer.backward(trainer.loss(trainer.forward(batch.data), batch.labels));
///       trainer.step();
///     }
///     trainer.end_epoch();
template <Device D>
class Trainer {
 public:
  Trainer(Model<D>& model, TrainingConfig config)
      : loop_{std::make_unique<detail::TrainingLoop>(model.network(), std::move(config))} {}

  [[nodiscard]] D device() const { return detail::tag_of<D>(loop_->network().device()); }
  [[nodiscard]] const ParameterList& parameters() const { return state().parameters(); }
  [[nodiscard]] const TrainingState& state() const { return *loop_; }
  /// The figures of the finished epochs.
  [[nodiscard]] const TrainingResult& result() const { return state().result(); }

  /// Gives values to the parameters that have none, for float32 inputs of these shapes. Without
  /// this call, the first batch does it.
  void initialize(const Shape& shape, const std::same_as<Shape> auto&... more) {
    loop_->initialize(loop_->network().placeholders(std::array{shape, more...}));
  }

  /// Runs the model on a training batch.
  template <Arrays Input>
  [[nodiscard]] Input forward(const Input& input) {
    return run(input, detail::Mode::training);
  }

  /// Runs the model on a validation batch: as in inference, and without gradients.
  template <Arrays Input>
  [[nodiscard]] Input evaluate(const Input& input) {
    return run(input, detail::Mode::inference);
  }

  /// A line for each step that `forward` takes on `input`. They run on a copy of the model.
  [[nodiscard]] std::string plan(const Arrays auto& input) const {
    return loop_->plan(detail::untagged<D>(input));
  }

  /// The configured loss. It and the evaluators count towards the epoch's training figures after
  /// `forward`, and its validation figures after `evaluate`. Throws `DivergenceError` if the loss
  /// is not finite.
  NDArray<D> loss(const Arrays auto& predictions, const Arrays auto& labels) {
    return NDArray<D>{loop_->loss(detail::untagged<D>(predictions), detail::untagged<D>(labels))};
  }

  /// Adds the gradients of `loss`, which may be any value computed from `forward`, to the
  /// parameters. Throws `DivergenceError` if it is not finite.
  void backward(const Array auto& loss) { loop_->backward(detail::unwrap<D>(loss)); }

  /// Ends a training batch: calls the listeners, updates the weights and clears the gradients.
  void step() { loop_->step(); }

  /// Discards the gradients without an update.
  void clear_gradients() { loop_->clear_gradients(); }

  /// Records the epoch's figures, calls the listeners and returns the figures.
  EpochResult end_epoch() { return loop_->end_epoch(); }

  /// Tells the listeners that a hand-written loop is over.
  void finish() { loop_->finish(); }

  /// The first evaluator of type `E` as the last epoch left it: from its validation, if it had one.
  template <Evaluator E>
  [[nodiscard]] const E& evaluator() const {
    for (const detail::AnyEvaluator& any : loop_->last_evaluators()) {
      if (const E* found = any.as<E>()) return *found;
    }
    detail::reject("Trainer: expected a finished epoch with a ", detail::short_name(typeid(E)),
                   " among its evaluators, got none");
  }

  /// Saves the weights and the whole state of training, between batches or epochs. The file appears
  /// whole or not at all.
  void save_checkpoint(const std::filesystem::path& file) { loop_->save_checkpoint(file); }

  /// Loads a checkpoint, or the newest that `Checkpoints` left in a directory. The same program
  /// then goes on as if it had never stopped. Returns false if there is none; if it does not fit,
  /// throws and changes nothing.
  bool resume(const std::filesystem::path& path) {
    const bool is_file = is_regular_file(path) || path.extension() == detail::weights_extension;
    const auto found =
        is_file ? std::map{std::pair{std::int64_t{0}, path}} : detail::checkpoint::list(path);
    if (!found.empty()) loop_->load_checkpoint(found.rbegin()->second);
    return !found.empty();
  }

  /// For `EasyTrain`.
  [[nodiscard]] detail::TrainingLoop& loop() { return *loop_; }

 private:
  template <Arrays Input>
  Input run(const Input& input, detail::Mode mode) {
    return detail::tagged<Input>(loop_->forward(detail::untagged<D>(input), mode),
                                 loop_->network().label());
  }

  std::unique_ptr<detail::TrainingLoop> loop_;
};

}  // namespace sconce

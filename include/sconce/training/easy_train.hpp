#pragma once

#include <cstdint>
#include <optional>
#include <range/v3/range/concepts.hpp>
#include <ranges>
#include <sconce/data/batch.hpp>
#include <sconce/training/trainer.hpp>
#include <type_traits>

namespace sconce {

/// The usual training loop. Batches from another device are moved to the trainer's.
class EasyTrain {
 public:
  /// Trains for `epochs` more epochs, validating after each.
  template <Device D, Dataset Train, Dataset Validation>
  static TrainingResult fit(Trainer<D>& trainer, std::int64_t epochs, Train&& train,
                            Validation&& validation) {
    detail::check_same_properties(detail::properties_of(train), detail::properties_of(validation));
    return run(trainer, epochs, train, [&] { validate(trainer, validation); });
  }

  /// Trains for `epochs` more epochs.
  template <Device D, Dataset Train>
  static TrainingResult fit(Trainer<D>& trainer, std::int64_t epochs, Train&& train) {
    return run(trainer, epochs, train, [] {});
  }

  /// Calls `train(batch)` for one epoch of a hand-written loop. Unlike a plain `for`, it heeds
  /// `stop()`, and lets checkpoints be saved and resumed within the epoch.
  template <Device D, Dataset Train>
  static void for_each_batch(Trainer<D>& trainer, Train&& dataset, const auto& train) {
    each_batch(trainer, dataset, detail::Mode::training, train);
  }

  /// Forward, loss and backward for one batch; `trainer.step()` comes next.
  template <Device D>
  static void train_batch(Trainer<D>& trainer, const auto& batch) {
    const c10::AutoGradMode recording{true};
    trainer.loop().backward(loss_of(trainer, batch, detail::Mode::training));
  }

  /// Adds one batch to the epoch's validation figures.
  template <Device D>
  static void validate_batch(Trainer<D>& trainer, const auto& batch) {
    loss_of(trainer, batch, detail::Mode::inference);
  }

  /// Adds a whole dataset to the epoch's validation figures.
  template <Device D, Dataset Validation>
  static void validate(Trainer<D>& trainer, Validation&& validation) {
    each_batch(trainer, validation, detail::Mode::inference,
               [&](const auto& batch) { validate_batch(trainer, batch); });
  }

 private:
  template <Device D, Arrays A>
  static detail::Tensors placed(const Trainer<D>& trainer, const A& arrays) {
    return detail::untagged<D>(arrays.to(trainer.device()));
  }

  template <Device D>
  static at::Tensor loss_of(Trainer<D>& trainer, const auto& batch, detail::Mode mode) {
    detail::TrainingLoop& loop = trainer.loop();
    return loop.loss(loop.forward(placed(trainer, batch.data), mode),
                     placed(trainer, batch.labels));
  }

  template <Device D, class Batches>
  static void each_batch(Trainer<D>& trainer, Batches& batches, detail::Mode mode,
                         const auto& use) {
    // Some views remember their first element, and with it the first epoch's shuffle. A copy
    // forgets.
    constexpr bool renew =
        ranges::enable_view<std::remove_const_t<Batches>> && std::copy_constructible<Batches>;
    std::conditional_t<renew, Batches, Batches&> pass = batches;  // NOLINT(performance-*)

    std::optional<std::int64_t> count;
    if constexpr (std::ranges::sized_range<Batches>)
      count = static_cast<std::int64_t>(std::ranges::size(pass));
    const bool training = mode == detail::Mode::training;
    trainer.loop().adopt(detail::properties_of(batches), mode);
    const std::int64_t done = trainer.loop().start_pass(mode, count);
    const auto stops = [&] { return training && trainer.state().stopping(); };

    auto batch = std::ranges::begin(pass);
    const auto end = std::ranges::end(pass);
    for (std::int64_t skipped = 1; skipped < done && batch != end; ++skipped) ++batch;
    if (batch == end) {
      detail::reject("EasyTrain: expected ", training ? "training" : "validation",
                     " batches in epoch ", trainer.state().epoch(), ", got ",
                     done > 0 ? "fewer than the checkpoint had used" : "an empty dataset");
    }
    if (done > 0) {
      // The checkpoint was saved before this move, which in some views draws random numbers.
      trainer.loop().rejoin();
      if (stops()) return;
      ++batch;
    }
    for (; batch != end; ++batch) {
      use(*batch);
      if (stops()) return;
    }
  }

  template <Device D>
  static TrainingResult run(Trainer<D>& trainer, std::int64_t epochs, auto& train,
                            const auto& validate) {
    detail::OptionCheck{"EasyTrain::fit"}.non_negative("epochs", static_cast<double>(epochs));
    const TrainingState& state = trainer.state();
    if (!trainer.loop().begin(epochs)) return trainer.result();
    while (state.epoch() <= state.last_epoch() &&
           (!state.stopping() || trainer.loop().is_in_mid_epoch())) {
      for_each_batch(trainer, train, [&](const auto& batch) {
        train_batch(trainer, batch);
        trainer.step();
      });
      validate();
      trainer.end_epoch();
    }
    trainer.finish();
    return trainer.result();
  }
};

}  // namespace sconce

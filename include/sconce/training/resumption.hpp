#pragma once

#include <cstdint>
#include <optional>
#include <sconce/training/random_state.hpp>
#include <utility>

namespace sconce::detail {

/// Holds a loaded checkpoint until the program reaches the run that saved it. A run is known by how
/// often a `fit` has begun or a run has finished before it: a resumed program makes those calls
/// too, even where it skips all the batches between them.
class Resumption {
 public:
  void count_call() { ++calls_; }

  void await(std::int64_t run, const RandomState& random, bool in_mid_epoch) {
    run_ = run;
    awaited_ = random;
    mid_epoch_ = in_mid_epoch ? awaited_ : std::nullopt;
  }

  /// Whether a checkpoint waits for its run.
  [[nodiscard]] bool waiting() const { return awaited_.has_value(); }
  /// Whether the program is in a run that had ended before the checkpoint was saved.
  [[nodiscard]] bool catching_up() const { return waiting() && calls_ < run_; }
  /// The run that a checkpoint saved now would belong to.
  [[nodiscard]] std::int64_t run() const { return run_; }

  /// Returns the checkpoint's random state if this is its run.
  std::optional<RandomState> begin_run() {
    if (waiting()) {
      calls_ = run_;
    } else {
      run_ = calls_;
      mid_epoch_.reset();
    }
    return std::exchange(awaited_, std::nullopt);
  }

  /// The random state to go on with, once the batches that the checkpoint had used are skipped.
  [[nodiscard]] const std::optional<RandomState>& mid_epoch() const { return mid_epoch_; }
  std::optional<RandomState> take_mid_epoch() { return std::exchange(mid_epoch_, std::nullopt); }

 private:
  std::int64_t calls_ = 0;
  std::int64_t run_ = 0;
  std::optional<RandomState> awaited_;
  std::optional<RandomState> mid_epoch_;
};

}  // namespace sconce::detail

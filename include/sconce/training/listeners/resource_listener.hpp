#pragma once

#include <cstdint>
#include <iomanip>
#include <iostream>
#include <sconce/core/system.hpp>
#include <sconce/training/training_state.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// The cost of one epoch.
struct ResourceUse {
  double seconds;
  /// Of this process, over all its threads.
  double processor_seconds;
  double records_per_second;
  /// The most host memory that the process has held so far.
  std::int64_t peak_bytes;
};

/// Measures each epoch's time and memory, and prints a line unless `out` is null.
class ResourceListener {
 public:
  explicit ResourceListener(std::ostream* out = &std::cerr) : out_{out} {}

  [[nodiscard]] const std::vector<ResourceUse>& epochs() const { return epochs_; }

  void on_training_begin(const TrainingState& /*state*/) {
    processor_seconds_ = detail::system::process_use().processor_seconds;
  }

  void on_epoch(const TrainingState& state) {
    const EpochResult& epoch = state.result().last();
    const auto [processor_seconds, peak_bytes] = detail::system::process_use();
    const ResourceUse use{
        .seconds = epoch.seconds,
        .processor_seconds =
            processor_seconds - std::exchange(processor_seconds_, processor_seconds),
        .records_per_second =
            epoch.seconds > 0 ? static_cast<double>(epoch.records) / epoch.seconds : 0,
        .peak_bytes = peak_bytes};
    epochs_.push_back(use);
    if (out_ == nullptr) return;
    *out_ << detail::text("Epoch ", state.epoch(), "  ", std::fixed, std::setprecision(2),
                          use.seconds, " s, ", use.processor_seconds, " s of processor time, ",
                          std::setprecision(0), use.records_per_second, " records/s, peak ",
                          use.peak_bytes / 1'000'000, " MB\n");
  }

 private:
  std::ostream* out_;
  double processor_seconds_ = 0;
  std::vector<ResourceUse> epochs_;
};

}  // namespace sconce

#pragma once

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <iomanip>
#include <iostream>
#include <optional>
#include <sconce/core/progress_text.hpp>
#include <sconce/core/system.hpp>
#include <sconce/training/training_state.hpp>
#include <string>
#include <vector>

namespace sconce {

struct LoggingOptions {
  std::ostream* out = &std::cerr;
  /// The width of the progress bar's line; 0 gives plain lines. By default there is a bar when
  /// `out` is a standard stream on a terminal.
  std::optional<int> columns{};
  /// The least time between reports within an epoch. By default 0.1 s for a bar, and 30 s for
  /// lines.
  std::optional<std::chrono::duration<double>> interval{};
};

/// Reports progress, with its rate and the time left, and each epoch's figures.
class LoggingListener {
 public:
  LoggingListener() : LoggingListener{LoggingOptions{}} {}
  explicit LoggingListener(const LoggingOptions& options)
      : out_{options.out},
        columns_{options.columns.value_or(terminal_columns(options.out))},
        interval_{options.interval.value_or(Seconds{columns_ > 0 ? 0.1 : 30})} {
    detail::OptionCheck{"LoggingListener"}.require(out_ != nullptr, "out", "a stream", "null");
  }

  void on_training_batch(const TrainingState& state) { report(state, state.training(), ""); }
  void on_validation_batch(const TrainingState& state) {
    report(state, state.validation(), " validating");
  }

  void on_epoch(const TrainingState& state) {
    const EpochResult& epoch = state.result().last();
    std::string line =
        detail::text(title(state), "  ", std::fixed, std::setprecision(2), epoch.seconds, " s");
    if (!epoch.train_metrics.empty()) line += "  Train: " + figures(epoch.train_metrics);
    if (!epoch.validate_metrics.empty()) line += "  Validate: " + figures(epoch.validate_metrics);
    *out_ << (columns_ > 0 ? detail::erase_line : "") << line << '\n' << std::flush;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  static int terminal_columns(const std::ostream* out) {
    if (out != &std::cout && out != &std::cerr && out != &std::clog) return 0;
    return detail::system::terminal_columns(out == &std::cout ? stdout : stderr).value_or(0);
  }

  static std::string title(const TrainingState& state) {
    const auto last = state.last_epoch();
    return detail::text("Epoch ", state.epoch(), last ? detail::text('/', *last) : "");
  }

  static std::string figures(const std::vector<Metric>& metrics) {
    std::string line;
    for (const Metric& metric : metrics) {
      line += detail::text(line.empty() ? "" : ", ", metric.name, ' ', std::showpoint,
                           std::setprecision(4), metric.value);
    }
    return line;
  }

  [[nodiscard]] std::string pace(const Progress& progress, Clock::time_point now) const {
    const std::int64_t batch = progress.batch();
    const auto total = progress.batches();
    std::string line = detail::text(' ', batch, total ? detail::text('/', *total) : "");
    if (total && columns_ > 0) line = ' ' + detail::progress_bar(batch, *total) + line;
    if (batch == first_batch_) return line;
    const double rate = static_cast<double>(batch - first_batch_) / Seconds{now - started_}.count();
    line += detail::text("  ", std::fixed, std::setprecision(rate < 10 ? 2 : 0), rate, " batch/s");
    if (total)
      line += "  " + detail::clock_time(static_cast<double>(*total - batch) / rate) + " left";
    return line;
  }

  void report(const TrainingState& state, const Progress& progress, std::string_view phase) {
    const auto now = Clock::now();
    const bool starting = progress.batch() == 1 || first_batch_ == 0;
    if (starting) {
      first_batch_ = progress.batch();
      started_ = reported_ = now;
    }
    const bool opens_bar = starting && columns_ > 0;
    if (now - reported_ < interval_ && !opens_bar) return;
    reported_ = now;
    const std::string line =
        detail::text(title(state), phase, pace(progress, now), "  ", figures(progress.metrics()));
    if (columns_ > 0) {
      *out_ << detail::redrawn(line, columns_) << std::flush;
    } else {
      *out_ << line << '\n' << std::flush;
    }
  }

  std::ostream* out_;
  int columns_;
  Seconds interval_;
  std::int64_t first_batch_ = 0;
  Clock::time_point started_;
  Clock::time_point reported_;
};

}  // namespace sconce

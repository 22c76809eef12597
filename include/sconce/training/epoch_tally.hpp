#pragma once

#include <ATen/ops/scalar_tensor.h>
#include <ATen/ops/stack.h>

#include <cstddef>
#include <cstdint>
#include <sconce/training/evaluator.hpp>
#include <sconce/training/evaluators/running_mean.hpp>
#include <sconce/training/loss.hpp>
#include <sconce/training/training_result.hpp>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {

/// Thrown when a loss is NaN or infinite.
class DivergenceError : public std::runtime_error {
 public:
  DivergenceError(double loss, std::string_view phase, std::int64_t epoch, std::int64_t batch)
      : std::runtime_error{detail::text("Trainer: expected a finite loss, got ",
                                        loss > 0 || loss < 0 ? detail::text(loss) : "NaN",
                                        " in epoch ", epoch, ", ", phase, ' ', batch,
                                        "; check the data for NaN, or lower the learning rate")},
        epoch_{epoch},
        batch_{batch} {}

  /// Both count from 1.
  [[nodiscard]] std::int64_t epoch() const { return epoch_; }
  [[nodiscard]] std::int64_t batch() const { return batch_; }

 private:
  std::int64_t epoch_;
  std::int64_t batch_;
};

namespace detail {

/// The loss and the evaluators over the training or the validation batches of one epoch.
class EpochTally {
 public:
  EpochTally(std::string_view phase, std::int64_t epoch, std::vector<AnyEvaluator> evaluators)
      : phase_{phase}, epoch_{epoch}, evaluators_{std::move(evaluators)} {}

  /// Adds the loss of a batch, and throws if it is not finite. An accelerator's losses
  /// are read in groups, since each read makes the host wait.
  void add_loss(const at::Tensor& loss, const Share& share, std::int64_t batch) {
    if (loss.is_meta()) return;
    if (loss.is_cpu()) {
      return accept(
          loss.scalar_type() == at::kFloat ? *loss.const_data_ptr<float>() : loss.item<double>(),
          share, batch);
    }
    unread_.push_back({loss.detach().reshape({}).to(at::kFloat), share, batch});
    if (unread_.size() == most_unread) read_losses();
  }

  void evaluate(const Tensors& predictions, const Tensors& labels) {
    const c10::AutoGradMode unrecorded{false};
    for (AnyEvaluator& evaluator : evaluators_) evaluator.update(predictions, labels);
    evaluated_ = true;
  }

  /// The number of records whose loss has been read.
  [[nodiscard]] std::int64_t records() const { return loss_.count(); }
  [[nodiscard]] const std::vector<AnyEvaluator>& evaluators() const { return evaluators_; }

  void persist(Archive& archive) {
    read_losses();
    archive("loss", loss_);
    archive("divisors", divisors_);
    archive("evaluated", evaluated_);
    for (AnyEvaluator& evaluator : evaluators_) archive("evaluator." + evaluator.name(), evaluator);
  }

  /// The figures so far; none before the first batch.
  [[nodiscard]] std::vector<Metric> metrics() {
    read_losses();
    std::vector<Metric> metrics;
    if (records() > 0) metrics.push_back({std::string{loss_metric}, mean_loss(), Goal::minimize});
    if (!evaluated_) return metrics;
    for (const AnyEvaluator& evaluator : evaluators_) {
      if (auto metric = evaluator.metric()) metrics.push_back(std::move(*metric));
    }
    return metrics;
  }

 private:
  struct Unread {
    at::Tensor loss;
    Share share;
    std::int64_t batch;
  };
  static constexpr std::size_t most_unread = 64;

  void accept(double loss, const Share& share, std::int64_t batch) {
    if (!is_finite(loss)) throw DivergenceError{loss, phase_, epoch_, batch};
    loss_.add(loss * share.weight(), share.records);
    if (share.divisor) divisors_.add(at::scalar_tensor(*share.divisor, at::kDouble));
  }

  [[nodiscard]] double mean_loss() const {
    const double divisor = divisors_.number();
    return divisor > 0 ? loss_.value() * static_cast<double>(records()) / divisor : loss_.value();
  }

  void read_losses() {
    if (unread_.empty()) return;
    const std::vector<Unread> batches = std::exchange(unread_, {});
    std::vector<at::Tensor> losses;
    losses.reserve(batches.size());
    for (const Unread& unread : batches) losses.push_back(unread.loss);
    const at::Tensor values = at::stack(losses).cpu();
    const auto* value = values.const_data_ptr<float>();
    for (const Unread& unread : batches) accept(*value++, unread.share, unread.batch);
  }

  std::string_view phase_;
  std::int64_t epoch_;
  std::vector<AnyEvaluator> evaluators_;
  bool evaluated_ = false;
  RunningMean loss_;
  DeviceSum divisors_;

  std::vector<Unread> unread_;
};

}  // namespace detail
}  // namespace sconce

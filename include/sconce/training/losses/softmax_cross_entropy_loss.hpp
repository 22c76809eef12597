#pragma once

#include <ATen/ops/cross_entropy_loss.h>

#include <cstdint>
#include <optional>
#include <sconce/core/indices.hpp>
#include <sconce/ndarray/creation.hpp>
#include <sconce/plan/cross_entropy.hpp>
#include <sconce/training/labels.hpp>
#include <sconce/training/loss.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace sconce {

struct SoftmaxCrossEntropyOptions {
  std::int64_t class_axis = -1;
  /// A weight for each class; the mean is then a weighted one.
  std::vector<float> class_weights{};
  /// The share of each label that is spread over all classes.
  double label_smoothing = 0;
  /// A label whose rows do not count, such as padding. A batch of only those has a loss of 0.
  std::optional<std::int64_t> ignore_index{};
};

/// The mean of -log softmax(predictions)[label], for logits or log-probabilities. Labels are class
/// numbers, or probabilities in the predictions' shape.
class SoftmaxCrossEntropyLoss : public detail::LossFunction<SoftmaxCrossEntropyLoss> {
 public:
  static constexpr std::string_view name = "SoftmaxCrossEntropyLoss";

  SoftmaxCrossEntropyLoss() : SoftmaxCrossEntropyLoss{SoftmaxCrossEntropyOptions{}} {}
  explicit SoftmaxCrossEntropyLoss(const SoftmaxCrossEntropyOptions& options) : options_{options} {
    const detail::OptionCheck check{name};
    check.fraction("label_smoothing", options.label_smoothing);
    for (const float weight : options.class_weights) check.non_negative("class_weights", weight);
    if (!options.class_weights.empty()) weights_ = create(options.class_weights).tensor();
  }

  /// What the mean divides by, if that is not the number of rows. A `Trainer` weights batches by
  /// it.
  [[nodiscard]] std::optional<double> divisor(const at::Tensor& predictions,
                                              const at::Tensor& labels) const {
    if (!is_uneven() || labels.is_meta()) return std::nullopt;
    const auto rows = checked_rows(predictions, labels);
    if (rows.has_probabilities()) return std::nullopt;
    return total_weight(checked_classes(rows));
  }

 private:
  friend LossFunction;

  [[nodiscard]] bool is_uneven() const { return options_.ignore_index || weights_.defined(); }

  [[nodiscard]] detail::ClassRows checked_rows(const at::Tensor& predictions,
                                               const at::Tensor& labels) const {
    auto rows = detail::class_rows(name, predictions, labels, options_.class_axis);
    if (weights_.defined() && weights_.numel() != rows.classes()) {
      detail::reject(name, ": expected ", weights_.numel(),
                     " classes, as class_weights has, got predictions of shape ",
                     detail::shape_of(predictions));
    }
    return rows;
  }

  [[nodiscard]] at::Tensor checked_classes(const detail::ClassRows& rows) const {
    return detail::checked_indices(name, rows.labels,
                                   {"labels", 0, rows.classes() - 1, options_.ignore_index});
  }

  [[nodiscard]] double total_weight(const at::Tensor& classes) const {
    const at::Tensor on_host = classes.cpu().contiguous();
    double total = 0;
    for (const std::int64_t label : std::span{on_host.const_data_ptr<std::int64_t>(),
                                              static_cast<std::size_t>(on_host.numel())}) {
      if (label != options_.ignore_index)
        total += weights_.defined() ? options_.class_weights[label] : 1;
    }
    return total;
  }

  [[nodiscard]] at::Tensor compute(const at::Tensor& predictions, const at::Tensor& labels) const {
    const auto rows = checked_rows(predictions, labels);
    const at::Tensor weights = weights_.defined() ? weights_.to(predictions.options()) : weights_;
    const auto general = [&](const at::Tensor& targets) {
      return at::cross_entropy_loss(
          rows.scores, targets, weights, at::Reduction::Mean,
          rows.has_probabilities() ? -100 : options_.ignore_index.value_or(-100),
          options_.label_smoothing);
    };
    if (rows.has_probabilities()) return general(rows.labels);

    const at::Tensor classes = checked_classes(rows);
    // LibTorch would divide 0 by 0, which would stop training as if it had diverged.
    if (is_uneven() && !classes.is_meta() && total_weight(classes) == 0)
      return rows.scores.narrow(0, 0, 0).sum();
    return is_uneven() || options_.label_smoothing > 0 ? general(classes)
                                                       : plan::cross_entropy(rows.scores, classes);
  }

  SoftmaxCrossEntropyOptions options_;
  at::Tensor weights_;
};

}  // namespace sconce

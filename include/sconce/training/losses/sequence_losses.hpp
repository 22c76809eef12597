#pragma once

#include <ATen/ops/ctc_loss.h>

#include <cstdint>
#include <sconce/core/indices.hpp>
#include <sconce/training/labels.hpp>
#include <sconce/training/loss.hpp>
#include <sconce/training/losses/softmax_cross_entropy_loss.hpp>
#include <span>
#include <string_view>
#include <vector>

namespace sconce {

/// Softmax cross-entropy of (B, steps, classes), for the labels {classes (B, steps), lengths (B)}.
/// As in DJL, steps past a length count as 0 in a mean over all steps.
struct MaskedSoftmaxCrossEntropyLoss {
  static constexpr std::string_view name = "MaskedSoftmaxCrossEntropyLoss";

  template <Device D>
  NDArray<D> operator()(const NDList<D>& predictions, const NDList<D>& labels) const {
    return NDArray<D>{
        compute(detail::only(detail::untagged<D>(predictions), name), detail::untagged<D>(labels))};
  }

 private:
  static at::Tensor compute(const at::Tensor& scores, const detail::Tensors& labels) {
    if (scores.dim() != 3 || labels.size() != 2 ||
        labels[0].sizes() != scores.sizes().slice(0, 2)) {
      detail::reject(name,
                     ": expected predictions (B, steps, classes) and the labels {(B, steps), "
                     "lengths (B)}, got ",
                     detail::describe(scores), " with ", detail::describe(labels));
    }
    const at::Tensor beyond =
        detail::within_lengths(name, labels[1], scores).flatten().logical_not_();
    const auto rows = detail::class_rows(name, scores, labels[0], -1);
    // What lies past a length may be anything, so it is replaced before the check.
    const at::Tensor classes = detail::checked_indices(name, rows.labels.masked_fill(beyond, 0),
                                                       {"labels", 0, rows.classes() - 1});
    constexpr std::int64_t ignored = -1;
    return at::cross_entropy_loss(rows.scores, classes.masked_fill(beyond, ignored), {},
                                  at::Reduction::Sum, ignored)
        .div_(classes.numel());
  }
};

struct CtcOptions {
  /// The class that means "no symbol".
  std::int64_t blank = 0;
  /// Gives 0, instead of infinity, to a target that is too long for its input.
  bool zero_infinity = false;
};

/// Connectionist temporal classification of logits or log-probabilities (B, steps, classes). The
/// labels are {targets (B, symbols), their lengths (B)}, and optionally the inputs' lengths (B).
/// As in PyTorch, each record's loss is divided by its target's length.
class CtcLoss {
 public:
  static constexpr std::string_view name = "CtcLoss";

  CtcLoss() = default;
  explicit CtcLoss(CtcOptions options) : options_{options} {
    detail::OptionCheck{name}.non_negative("blank", static_cast<double>(options.blank));
  }

  template <Device D>
  NDArray<D> operator()(const NDList<D>& predictions, const NDList<D>& labels) const {
    const auto loss = [&](const at::Tensor& scores) {
      return compute(scores, detail::untagged<D>(labels));
    };
    return NDArray<D>{
        detail::guarded(name, loss, detail::only(detail::untagged<D>(predictions), name))};
  }

 private:
  [[nodiscard]] at::Tensor compute(const at::Tensor& scores, const detail::Tensors& labels) const {
    if (scores.dim() != 3 || labels.size() < 2 || labels.size() > 3 || labels[0].dim() != 2 ||
        labels[0].size(0) != scores.size(0)) {
      detail::reject(name,
                     ": expected predictions (B, steps, classes) and the labels {targets (B, "
                     "symbols), lengths (B)}, got ",
                     detail::describe(scores), " with ", detail::describe(labels));
    }
    // LibTorch wants the lengths on the host, and does not check the targets at all.
    const std::vector lengths = on_host(detail::checked_lengths(name, labels[1], labels[0]));
    const std::vector steps = labels.size() == 3
                                  ? on_host(detail::checked_lengths(name, labels[2], scores))
                                  : std::vector(lengths.size(), scores.size(1));
    const at::Tensor targets = detail::as_positions(name, labels[0]);
    const std::vector symbols = on_host(targets);
    for (std::size_t row = 0; row < lengths.size(); ++row) {
      for (const std::int64_t symbol :
           std::span{symbols}.subspan(row * targets.size(1), lengths[row])) {
        if (symbol >= 0 && symbol < scores.size(2) && symbol != options_.blank) continue;
        detail::reject(name, ": expected targets from 0 to ", scores.size(2) - 1,
                       " other than the blank ", options_.blank, ", got ", symbol, " in record ",
                       row);
      }
    }
    return at::ctc_loss(scores.log_softmax(2).transpose(0, 1), targets, steps, lengths,
                        options_.blank, at::Reduction::Mean, options_.zero_infinity);
  }

  static std::vector<std::int64_t> on_host(const at::Tensor& whole_numbers) {
    const at::Tensor dense = whole_numbers.cpu().contiguous();
    const auto* first = dense.const_data_ptr<std::int64_t>();
    return {first, first + dense.numel()};
  }

  CtcOptions options_;
};

}  // namespace sconce

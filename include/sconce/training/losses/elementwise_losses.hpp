#pragma once

// Losses with one label for each prediction. Each is the mean over all elements, unless it says
// otherwise.

#include <ATen/ops/binary_cross_entropy.h>
#include <ATen/ops/binary_cross_entropy_with_logits.h>
#include <ATen/ops/eq.h>
#include <ATen/ops/huber_loss.h>
#include <ATen/ops/kl_div.h>
#include <ATen/ops/l1_loss.h>
#include <ATen/ops/mse_loss.h>

#include <atomic>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/training/labels.hpp>
#include <sconce/training/loss.hpp>
#include <string_view>

namespace sconce {
namespace detail {

/// Matches the labels, and passes them to `Derived::mean(predictions, labels)`.
template <class Derived>
class ElementwiseLoss : public LossFunction<Derived> {
  friend LossFunction<Derived>;

  [[nodiscard]] at::Tensor compute(const at::Tensor& predictions, const at::Tensor& labels) const {
    return static_cast<const Derived&>(*this).mean(
        predictions, matched_labels(Derived::name, predictions, labels));
  }
};

/// Throws unless `labels` lie in [least, 1]. An accelerator's are not read back for this.
inline void check_label_range(std::string_view who, const at::Tensor& labels, float least) {
  if (!labels.is_cpu()) return;
  if (kernels::are_optimized() && is_plain_cpu(labels) && labels.is_contiguous()) {
    const auto* values = labels.const_data_ptr<float>();
    std::atomic<bool> outside = false;
    kernels::run_rows(labels.numel(), 1, [&](auto isa, kernels::Range range) {
      if (any_outside(isa, values, range, least, 1)) outside = true;
    });
    if (!outside) return;
  }
  const auto [low, high] = labels.detach().aminmax();
  for (const double label : {low.item<double>(), high.item<double>()}) {
    if (label < least || label > 1)
      reject(who, ": expected labels from ", least, " to 1, got ", label);
  }
}

}  // namespace detail

/// |y - p|
class L1Loss : public detail::ElementwiseLoss<L1Loss> {
  friend ElementwiseLoss;
  static at::Tensor mean(const at::Tensor& p, const at::Tensor& y) { return at::l1_loss(p, y); }

 public:
  static constexpr std::string_view name = "L1Loss";
};

/// (y - p)^2, as PyTorch's MSELoss.
class MseLoss : public detail::ElementwiseLoss<MseLoss> {
  friend ElementwiseLoss;
  static at::Tensor mean(const at::Tensor& p, const at::Tensor& y) { return at::mse_loss(p, y); }

 public:
  static constexpr std::string_view name = "MseLoss";
};

/// (y - p)^2 / 2, as in DJL.
class L2Loss : public detail::ElementwiseLoss<L2Loss> {
  friend ElementwiseLoss;
  static at::Tensor mean(const at::Tensor& p, const at::Tensor& y) {
    return at::mse_loss(p, y).mul(0.5);
  }

 public:
  static constexpr std::string_view name = "L2Loss";
};

/// (y - p)^2 / 2 within `delta` of the label, and linear beyond.
class HuberLoss : public detail::ElementwiseLoss<HuberLoss> {
 public:
  static constexpr std::string_view name = "HuberLoss";
  explicit HuberLoss(double delta = 1) : delta_{delta} {
    detail::OptionCheck{name}.positive("delta", delta);
  }

 private:
  friend ElementwiseLoss;
  [[nodiscard]] at::Tensor mean(const at::Tensor& p, const at::Tensor& y) const {
    return at::huber_loss(p, y, at::Reduction::Mean, delta_);
  }
  double delta_;
};

/// max(0, margin - y p), for labels of -1 and 1. A label of 0 means -1.
class HingeLoss : public detail::ElementwiseLoss<HingeLoss> {
 public:
  static constexpr std::string_view name = "HingeLoss";
  explicit HingeLoss(double margin = 1) : margin_{margin} {
    detail::OptionCheck{name}.non_negative("margin", margin);
  }

 private:
  friend ElementwiseLoss;
  [[nodiscard]] at::Tensor mean(const at::Tensor& p, const at::Tensor& y) const {
    detail::check_label_range(name, y, -1);
    // Taken as it is, a 0 would give that class no gradient at all.
    at::Tensor opposite = y.new_empty(y.sizes());
    at::eq_out(opposite, y.detach(), 0).sub_(y);
    return p.mul(opposite).add_(margin_).relu_().mean();
  }
  double margin_;
};

/// 2 |(p - y)([y <= p] - quantile)|, which is least when p is that quantile of y.
class QuantileL1Loss : public detail::ElementwiseLoss<QuantileL1Loss> {
 public:
  static constexpr std::string_view name = "QuantileL1Loss";
  explicit QuantileL1Loss(double quantile) : quantile_{quantile} {
    detail::OptionCheck{name}.fraction("quantile", quantile);
  }

 private:
  friend ElementwiseLoss;
  [[nodiscard]] at::Tensor mean(const at::Tensor& p, const at::Tensor& y) const {
    return p.sub(y).mul(y.le(p).to(p.scalar_type()).sub_(quantile_).mul_(2)).mean();
  }
  double quantile_;
};

struct BinaryCrossEntropyOptions {
  /// Whether the predictions are probabilities already, instead of logits.
  bool from_sigmoid = false;
  /// How much more the positive class counts.
  double positive_weight = 1;
};

/// -y log s - (1 - y) log(1 - s), where s = sigmoid(p) and y is in [0, 1].
class SigmoidBinaryCrossEntropyLoss
    : public detail::ElementwiseLoss<SigmoidBinaryCrossEntropyLoss> {
 public:
  static constexpr std::string_view name = "SigmoidBinaryCrossEntropyLoss";
  SigmoidBinaryCrossEntropyLoss() = default;
  explicit SigmoidBinaryCrossEntropyLoss(BinaryCrossEntropyOptions options) : options_{options} {
    detail::OptionCheck{name}.positive("positive_weight", options.positive_weight);
  }

 private:
  friend ElementwiseLoss;
  [[nodiscard]] at::Tensor mean(const at::Tensor& p, const at::Tensor& y) const {
    detail::check_label_range(name, y, 0);
    const auto plain = [&](const at::Tensor& targets, const at::Tensor& weights) {
      return options_.from_sigmoid ? at::binary_cross_entropy(p, targets, weights)
                                   : at::binary_cross_entropy_with_logits(p, targets, weights);
    };
    if (options_.positive_weight == 1) return plain(y, {});
    // The same sum, as a weight on each element and a shifted label.
    const at::Tensor weights = y.detach().mul(options_.positive_weight - 1).add_(1);
    return plain(y.mul(options_.positive_weight).div(weights), weights);
  }
  BinaryCrossEntropyOptions options_;
};

/// y (log y - p) for log-probabilities p and probabilities y, summed and divided by the batch size.
class KlDivergenceLoss : public detail::ElementwiseLoss<KlDivergenceLoss> {
  friend ElementwiseLoss;
  static at::Tensor mean(const at::Tensor& p, const at::Tensor& y) {
    detail::check_label_range(name, y, 0);
    return at::kl_div(p, y, at::Reduction::Sum).div(p.dim() > 1 ? p.size(0) : 1);
  }

 public:
  static constexpr std::string_view name = "KlDivergenceLoss";
};

}  // namespace sconce

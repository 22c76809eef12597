#pragma once

#include <ATen/ops/_amp_foreach_non_finite_check_and_unscale.h>
#include <ATen/ops/_foreach_clamp_max.h>
#include <ATen/ops/_foreach_clamp_min.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>

#include <cstdint>
#include <optional>
#include <sconce/nn/parameter_table.hpp>
#include <sconce/training/archive.hpp>
#include <sconce/training/loss.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// Computing in 16 bits where LibTorch's autocast finds it safe. Weights stay float32.
struct MixedPrecision {
  DataType type = DataType::bfloat16;
  /// For float16: the loss is multiplied by a scale, so that small gradients survive. An overflow
  /// skips the update and halves the scale; `growth_interval` updates without one double it.
  double initial_scale = 65536;
  std::int64_t growth_interval = 2000;
};

namespace detail {

struct GradientOptions {
  std::int64_t batches_per_update = 1;
  std::optional<double> clip_norm{};
  std::optional<double> clip_value{};
  std::optional<MixedPrecision> precision{};

  [[nodiscard]] bool scales_loss() const {
    return precision && precision->type == DataType::float16;
  }
};

/// What happens to gradients between backward and the optimizer: accumulating over batches,
/// undoing the loss scale, and clipping.
class GradientPipeline {
 public:
  explicit GradientPipeline(const GradientOptions& options)
      : options_{options},
        scale_{options.scales_loss() ? options.precision.value_or(MixedPrecision{}).initial_scale
                                     : 1} {}

  [[nodiscard]] double loss_scale() const { return scale_; }
  /// Whether some batches await their update.
  [[nodiscard]] bool has_pending() const { return batches_ > 0; }

  /// The factor for the backward pass of a batch, which makes the accumulated
  /// gradient that of one large batch.
  double backward_factor(const Share& batch) {
    if (batches_ == 0) first_records_ = batch.records;
    share_ =
        options_.batches_per_update == 1 ? 1 : batch.weight() / static_cast<double>(first_records_);
    return scale_ * *share_;
  }

  /// Ends a batch, and returns whether an update is due.
  bool end_batch() {
    if (!share_ && options_.scales_loss()) {
      reject(
          "Trainer::step: expected gradients from Trainer::backward, which scales a float16 loss, "
          "got others");
    }
    shares_ += std::exchange(share_, std::nullopt).value_or(1);
    return ++batches_ >= options_.batches_per_update;
  }

  /// Makes the gradients ready for an update. Returns false if they overflowed or are gone.
  bool finish(const ParameterList& parameters) {
    const double divisor = scale_ * (shares_ > 0 ? shares_ : 1);
    discard();
    if (divisor == 1 && !options_.scales_loss() && !options_.clip_norm && !options_.clip_value)
      return true;

    const c10::AutoGradMode unrecorded{false};
    std::vector<at::Tensor> gradients;
    for (const Parameter& parameter : parameters) {
      if (parameter.trainable() && parameter.tensor().grad().defined())
        gradients.push_back(parameter.tensor().grad());
    }
    if (gradients.empty()) return false;
    if (options_.scales_loss()) {
      if (!unscale(gradients, divisor)) return false;
    } else if (divisor != 1) {
      at::_foreach_mul_(gradients, 1 / divisor);
    }
    clip(gradients);
    return true;
  }

  void discard() {
    batches_ = 0;
    shares_ = 0;
    share_.reset();
  }

  void persist(Archive& archive) {
    archive("batches", batches_);
    archive("shares", shares_);
    archive("first_records", first_records_);
    if (!options_.scales_loss()) return;
    archive("scale", scale_);
    archive("clean_updates", clean_updates_);
  }

 private:
  bool unscale(const std::vector<at::Tensor>& gradients, double divisor) {
    at::Tensor overflowed = gradients.front().new_zeros({1});
    at::_amp_foreach_non_finite_check_and_unscale_(gradients, overflowed,
                                                   overflowed.new_full({1}, 1 / divisor));
    if (overflowed.item<float>() != 0) {
      scale_ /= 2;
      clean_updates_ = 0;
      // Otherwise every update would be skipped for ever, with a loss that looks healthy.
      if (scale_ < 1e-9)
        fail(
            "Trainer: expected finite float16 gradients at some loss scale, got NaN or infinity at "
            "all");
      return false;
    }
    if (++clean_updates_ >= options_.precision.value_or(MixedPrecision{}).growth_interval &&
        scale_ < 1e30) {
      scale_ *= 2;
      clean_updates_ = 0;
    }
    return true;
  }

  void clip(const std::vector<at::Tensor>& gradients) const {
    if (options_.clip_value && gradients.front().is_cpu()) {
      for (const at::Tensor& gradient : gradients)
        gradient.clamp_(-*options_.clip_value, *options_.clip_value);
    } else if (options_.clip_value) {
      at::_foreach_clamp_min_(gradients, -*options_.clip_value);
      at::_foreach_clamp_max_(gradients, *options_.clip_value);
    }
    if (options_.clip_norm) {
      const at::Tensor norm = at::linalg_vector_norm(at::stack(at::_foreach_norm(gradients)));
      const at::Tensor factor =
          norm.add_(1e-6).reciprocal_().mul_(*options_.clip_norm).clamp_max_(1);
      // Looking is free on the CPU, and usually saves the pass.
      if (!factor.is_cpu() || factor.item<float>() != 1) at::_foreach_mul_(gradients, factor);
    }
  }

  GradientOptions options_;
  double scale_;
  std::int64_t clean_updates_ = 0;
  std::int64_t batches_ = 0;
  std::int64_t first_records_ = 1;
  // The current batch's size, and the sum of those before it, relative to the first.
  std::optional<double> share_;
  double shares_ = 0;
};

}  // namespace detail
}  // namespace sconce

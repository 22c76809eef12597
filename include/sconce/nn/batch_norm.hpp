#pragma once

#include <sconce/nn/affine.hpp>
#include <sconce/nn/layer.hpp>
#include <sconce/plan/channel_step.hpp>

namespace sconce {

struct BatchNormOptions {
  double epsilon = 1e-5;
  /// The weight of each new batch in the running statistics, as in PyTorch.
  double momentum = 0.1;
  /// Whether it learns a scale and a shift.
  bool affine = true;
};

/// Normalizes each channel of (B, channels, ...): by the batch's statistics in training, and by
/// their running averages in inference or when it is frozen.
class BatchNorm : public detail::Layer<BatchNorm> {
 public:
  using LoweredType = BatchNorm;

  BatchNorm() : BatchNorm{BatchNormOptions{}} {}
  explicit BatchNorm(const BatchNormOptions& options)
      : Layer{"BatchNorm"},
        options_{options},
        affine_{check(), {.scale = options.affine, .shift = options.affine}} {
    check().positive("epsilon", options.epsilon);
    check().fraction("momentum", options.momentum);
  }

  void visit(Visitor& visitor) {
    affine_.visit(visitor);
    visitor("running_mean", mean_);
    visitor("running_var", variance_);
    visitor("num_batches_tracked", batches_);
  }

  template <Device D>
  void lower(const detail::Pass& pass, plan::Operations& operations) const {
    operations.push_back(described(operation(pass), &plan::ChannelStep::take, pass));
  }

 private:
  friend Layer;

  [[nodiscard]] plan::Norm operation(const detail::Pass& pass) const {
    const at::Tensor& mean = pass.values(mean_, &label());
    const bool learning = pass.training() && !mean_.frozen() && !variance_.frozen();
    return {pass.values(affine_.weight()),
            pass.values(affine_.bias()),
            mean,
            pass.values(variance_),
            options_.epsilon,
            options_.momentum,
            learning ? pass.values(batches_) : at::Tensor{}};
  }

  [[nodiscard]] at::Tensor compute(const at::Tensor& input, const detail::Pass& pass) const {
    const c10::IntArrayRef channels = affine_.values(label(), input, 1, pass).sizes;
    for (const Parameter* statistic : {&mean_, &variance_})
      detail::values_over(label(), *statistic, channels, input, pass);
    const plan::Norm norm = operation(pass);
    if (norm.learning() && input.numel() == input.size(1)) {
      expected(input,
               "more than one value for each channel in training (drop_last leaves out a short "
               "last batch)");
    }
    return plan::reference(norm, input);
  }

  BatchNormOptions options_;
  detail::Affine affine_;
  Parameter mean_{ParameterType::running_mean, {Shape::unknown}};
  Parameter variance_{ParameterType::running_var, {Shape::unknown}};
  Parameter batches_{ParameterType::counter, Shape{}};
};

}  // namespace sconce

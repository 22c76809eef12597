#pragma once

#include <sconce/nn/parameter_filter.hpp>
#include <sconce/training/evaluator.hpp>
#include <sconce/training/gradient_pipeline.hpp>
#include <sconce/training/listener.hpp>
#include <sconce/training/loss.hpp>
#include <sconce/training/optimizer_groups.hpp>
#include <sconce/training/optimizers/adam.hpp>
#include <type_traits>
#include <utility>
#include <vector>

namespace sconce {

/// How to train: a loss, with Adam and the layers' own initializers unless others are given. It is
/// a value that suits every device, and each `Trainer` takes its own copy.
class TrainingConfig {
 public:
  template <class L>
    requires(!std::same_as<L, TrainingConfig>)
  explicit TrainingConfig(L loss) {
    static_assert(Loss<L>,
                  "sconce: a loss needs NDArray<D> operator()(const NDArray<D>& predictions, "
                  "const NDArray<D>& labels) const");
    if constexpr (Loss<L>) {
      loss_divisor_ = detail::divisor_of(loss);
      loss_ = detail::erase_loss(std::move(loss));
    }
    optimizer(Adam{});
  }

  /// Sets the optimizer of the parameters that pass `filter`. The last match wins.
  template <class O>
  TrainingConfig& optimizer(O optimizer, ParameterFilter filter = {}) {
    static_assert(Optimizer<O>,
                  "sconce: an optimizer needs void update(std::span<const ParameterUpdate>, "
                  "Step) const");
    optimizers_.push_back({[optimizer = std::move(optimizer)](auto parameters, Step step) {
                             optimizer.update(parameters, step);
                           },
                           std::move(filter)});
    return *this;
  }

  /// Sets the initializer of the parameters that pass `filter`. The last match wins.
  template <class I>
  TrainingConfig& initializer(I initializer, ParameterFilter filter = ParameterType::weight) {
    static_assert(Initializer<I>,
                  "sconce: an initializer needs NDArray<Cpu> operator()(const Shape&) const");
    initializers_.push_back({std::move(initializer), std::move(filter)});
    return *this;
  }

  /// Scales the gradients down together, so that their joint L2 norm is at most `limit`.
  TrainingConfig& clip_norm(double limit) {
    check().positive("clip_norm", limit);
    gradients_.clip_norm = limit;
    return *this;
  }

  /// Moves each element of each gradient into [-limit, limit], before any `clip_norm`.
  TrainingConfig& clip_value(double limit) {
    check().positive("clip_value", limit);
    gradients_.clip_value = limit;
    return *this;
  }

  /// Updates once for this many batches, and at an epoch's end, as for one batch of all their
  /// records.
  TrainingConfig& accumulate(std::int64_t batches) {
    check().positive("accumulate", static_cast<double>(batches));
    gradients_.batches_per_update = batches;
    return *this;
  }

  /// Runs the model in bfloat16 or float16. Its outputs come back as float32.
  TrainingConfig& mixed_precision(MixedPrecision precision = {}) {
    check().require(precision.type == DataType::bfloat16 || precision.type == DataType::float16,
                    "mixed_precision", "bfloat16 or float16", precision.type);
    check().positive("initial_scale", precision.initial_scale);
    check().positive("growth_interval", static_cast<double>(precision.growth_interval));
    gradients_.precision = precision;
    return *this;
  }

  /// A `name` replaces the evaluator's own.
  template <class E>
  TrainingConfig& add_evaluator(E evaluator, std::string name = {}) {
    static_assert(
        Evaluator<E>,
        "sconce: an evaluator needs name() const, update(predictions, labels) and value() const");
    detail::AnyEvaluator added{std::move(evaluator), std::move(name)};
    bool taken = added.name() == loss_metric;
    for (const auto& other : evaluators_) taken = taken || other.name() == added.name();
    if (taken)
      detail::reject("TrainingConfig: expected a new name for each metric, got \"", added.name(),
                     "\" again");
    evaluators_.push_back(std::move(added));
    return *this;
  }

  /// Listeners run in the order added. Pass `std::ref(listener)` to read it afterwards.
  template <class L>
  TrainingConfig& add_listener(L listener) {
    static_assert(
        Listener<std::unwrap_reference_t<L>>,
        "sconce: a listener needs one of the hooks, such as void on_epoch(TrainingState&)");
    listeners_.emplace_back(std::move(listener));
    return *this;
  }

 private:
  friend detail::TrainingLoop;

  static detail::OptionCheck check() { return detail::OptionCheck{"TrainingConfig"}; }

  detail::AnyLoss loss_;
  detail::LossDivisor loss_divisor_;
  detail::GradientOptions gradients_;
  std::vector<detail::OptimizerRule> optimizers_;
  std::vector<InitializerRule> initializers_;
  std::vector<detail::AnyEvaluator> evaluators_;
  std::vector<detail::AnyListener> listeners_;
};

}  // namespace sconce

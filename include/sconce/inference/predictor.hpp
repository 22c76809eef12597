#pragma once

#include <c10/core/GradMode.h>

#include <exception>
#include <sconce/inference/snapshot.hpp>
#include <sconce/inference/translator.hpp>
#include <sconce/model/model.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce {

template <Device D, class T>
class BatchingPredictor;

/// Runs a snapshot of a model, which later training does not change, through a `Translator` if it
/// is given one. Any number of threads may share one, and copies share the snapshot and metrics.
template <Device D, class T = NoTranslator>
class Predictor {
  static_assert(Translator<T>,
                "sconce: a translator needs the types Input and Output, process_input(const "
                "Input&) const, and Output process_output(const NDList<Cpu>&, const Input&) const");

 public:
  using Input = T::Input;
  using Output = T::Output;

  Predictor(const Model<D>& model, T translator)
      : snapshot_{*model.network(), /*on_host=*/true}, translator_{std::move(translator)} {
    if constexpr (requires { translator_.prepare(model.properties()); })
      translator_.prepare(model.properties());
  }

  [[nodiscard]] Output predict(const Input& input) const {
    return decode(snapshot_.run(encode(input)), input);
  }

  /// As `predict` for each input, with one run of the model for all that have one shape.
  [[nodiscard]] std::vector<Output> batch_predict(std::span<const Input> inputs) const {
    std::vector<detail::Request> requests(inputs.size());
    std::vector<detail::Request*> all;
    for (const Input& input : inputs)
      all.emplace_back(&requests[all.size()])->inputs = encode(input);
    snapshot_.run_all(std::move(all));
    std::vector<Output> results;
    results.reserve(requests.size());
    for (detail::Request& request : requests)
      results.push_back(decode(request.take_outputs(), inputs[results.size()]));
    return results;
  }

  /// Runs the model on `input`, and returns a line for each step that it took.
  [[nodiscard]] std::string plan(const Input& input) const { return snapshot_.plan(encode(input)); }

  /// A predictor whose convolutions run in int8, calibrated on `samples`: a range of inputs like
  /// those that it will get.
  template <class Samples>
  [[nodiscard]] Predictor to_int8(Samples&& samples) const {
    Predictor made = *this;
    made.snapshot_ = snapshot_.to_int8(std::forward<Samples>(samples),
                                       [&](const Input& input) { return encode(input); });
    return made;
  }

  [[nodiscard]] PredictorMetrics metrics() const { return snapshot_.stopwatches().read(); }

 private:
  friend BatchingPredictor<D, T>;

  [[nodiscard]] detail::Tensors encode(const Input& input) const {
    const c10::AutoGradMode unrecorded{false};
    return snapshot_.stopwatches().preprocess.time([&] {
      return detail::Request::checked(detail::untagged<Cpu>(translator_.process_input(input)));
    });
  }

  [[nodiscard]] Output decode(const detail::Tensors& outputs, const Input& input) const {
    const c10::AutoGradMode unrecorded{false};
    return snapshot_.stopwatches().postprocess.time([&]() -> Output {
      return translator_.process_output(detail::tagged<NDList<Cpu>>(outputs, "Predictor"), input);
    });
  }

  detail::Snapshot snapshot_;
  T translator_;
};

template <Device D>
class Predictor<D, NoTranslator> {
 public:
  explicit Predictor(const Model<D>& model) : snapshot_{*model.network(), /*on_host=*/false} {}

  /// The model's contiguous outputs for a batch; no batch axis is added. An `NDArray` gives an
  /// `NDArray`, and an `NDList` an `NDList`.
  template <Arrays Input>
  [[nodiscard]] Input predict(const Input& input) const {
    return decode(snapshot_.run(detail::untagged<D>(input)), input);
  }

  /// Runs the model on `input`, and returns a line for each step that it took.
  [[nodiscard]] std::string plan(const Arrays auto& input) const {
    return snapshot_.plan(detail::untagged<D>(input));
  }

  /// A predictor whose convolutions run in int8, calibrated on `samples`: a range of inputs like
  /// those that it will get.
  template <class Samples>
  [[nodiscard]] Predictor to_int8(Samples&& samples) const {
    Predictor made = *this;
    made.snapshot_ = snapshot_.to_int8(std::forward<Samples>(samples),
                                       [&](const auto& input) { return encode(input); });
    return made;
  }

  [[nodiscard]] PredictorMetrics metrics() const { return snapshot_.stopwatches().read(); }

 private:
  friend BatchingPredictor<D, NoTranslator>;

  [[nodiscard]] static detail::Tensors encode(const Arrays auto& input) {
    return detail::Request::checked(detail::untagged<D>(input));
  }

  template <Arrays Input>
  [[nodiscard]] Input decode(const detail::Tensors& outputs, const Input& /*input*/) const {
    return detail::tagged<Input>(outputs, snapshot_.network().label());
  }

  detail::Snapshot snapshot_;
};

template <Device D>
Predictor(const Model<D>&) -> Predictor<D>;

}  // namespace sconce

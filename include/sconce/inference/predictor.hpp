#pragma once

#include <c10/core/GradMode.h>

#include <sconce/inference/snapshot.hpp>
#include <sconce/inference/translator.hpp>
#include <sconce/model/model.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce {

/// Runs a snapshot of a model, which later training does not change, through a `Translator` if it
/// is given one. Any number of threads may share one, and copies share the snapshot.
template <Device D, class T = NoTranslator>
class Predictor {
  static_assert(Translator<T>,
                "sconce: a translator needs the types Input and Output, process_input(const "
                "Input&) const, and Output process_output(const NDList<Cpu>&, const Input&) const");

 public:
  Predictor(const Model<D>& model, T translator)
      : snapshot_{*model.network()}, translator_{std::move(translator)} {
    if constexpr (requires { translator_.prepare(model.properties()); })
      translator_.prepare(model.properties());
  }

  [[nodiscard]] T::Output predict(const T::Input& input) const {
    return std::move(batch_predict(std::span{&input, 1}).front());
  }

  /// As `predict` for each input, with one run of the model for all that have one shape.
  [[nodiscard]] std::vector<typename T::Output> batch_predict(
      std::span<const typename T::Input> inputs) const {
    const c10::AutoGradMode unrecorded{false};
    std::vector<detail::Tensors> requests;
    for (const auto& input : inputs)
      requests.push_back(detail::untagged<Cpu>(translator_.process_input(input)));
    const std::vector<detail::Tensors> outputs = snapshot_.run_all(requests);
    std::vector<typename T::Output> results;
    for (const auto& input : inputs)
      results.push_back(translator_.process_output(
          detail::tagged<NDList<Cpu>>(outputs[results.size()], "Predictor"), input));
    return results;
  }

 private:
  detail::Snapshot snapshot_;
  T translator_;
};

template <Device D>
class Predictor<D, NoTranslator> {
 public:
  explicit Predictor(const Model<D>& model) : snapshot_{*model.network()} {}

  /// The model's contiguous outputs for a batch; no batch axis is added. An `NDArray` gives an
  /// `NDArray`, and an `NDList` an `NDList`.
  template <Arrays Input>
  [[nodiscard]] Input predict(const Input& input) const {
    return detail::tagged<Input>(snapshot_.run(detail::untagged<D>(input)),
                                 snapshot_.network().label());
  }

 private:
  detail::Snapshot snapshot_;
};

template <Device D>
Predictor(const Model<D>&) -> Predictor<D>;

}  // namespace sconce

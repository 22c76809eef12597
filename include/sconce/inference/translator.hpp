#pragma once

#include <concepts>
#include <sconce/ndarray/ndlist.hpp>

namespace sconce {

/// Stands between a program's own types and a model's arrays. `process_input` gives an `NDArray` or
/// an `NDList` with a batch axis, usually of one row. `process_output` takes the model's outputs
/// for those rows, on the CPU. An optional `prepare(const Properties&)` is first given the model's
/// properties.
template <class T>
concept Translator =
    std::copy_constructible<T> &&
    requires(const T& translator, const T::Input& input, const NDList<Cpu>& outputs) {
      { translator.process_input(input) } -> Arrays;
      { translator.process_output(outputs, input) } -> std::convertible_to<typename T::Output>;
    };

/// What a `Predictor` has in place of a translator: arrays in, arrays out.
struct NoTranslator {};

}  // namespace sconce

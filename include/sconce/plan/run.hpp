#pragma once

#include <c10/util/SmallVector.h>

#include <cstddef>
#include <sconce/core/tensors.hpp>
#include <sconce/plan/operations.hpp>
#include <sconce/plan/runtime.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

namespace sconce::plan {

/// How bytes stand for numbers: `scale * (byte - zero)`. With no scale, values are what they seem.
struct ByteScale {
  double scale = 0;
  std::int64_t zero = 0;

  explicit operator bool() const { return scale != 0; }
};

/// A value between two steps. Only int8 convolutions hand each other bytes.
struct Value {
  at::Tensor tensor;
  ByteScale bytes{};

  const at::Tensor& decode() {
    if (bytes) tensor = tensor.to(at::kFloat).sub_(bytes.zero).mul_(bytes.scale);
    bytes = {};
    return tensor;
  }
};

/// A run through a list of operations. A fused step takes some from the front, and calls `finish`.
class Progress {
 public:
  const Runtime& runtime;
  std::span<const Operation> rest;
  detail::Tensors values;
  ByteScale bytes{};
  c10::SmallVector<Value, 2> kept{};
  std::string_view method{};

  /// The next operation, if it is a `Kind`.
  template <class Kind>
  [[nodiscard]] const Kind* next() const {
    return rest.empty() ? nullptr : std::get_if<Kind>(&rest.front().meaning);
  }

  void take() { rest = rest.subspan(1); }

  void finish(Value output, std::string_view how) {
    values.clear();
    values.push_back(std::move(output.tensor));
    bytes = output.bytes;
    method = how;
  }

  void decode() {
    if (bytes) values[0] = Value{values[0], std::exchange(bytes, {})}.decode();
  }

  void step() {
    const Operation& operation = rest.front();
    if (next<Fork>() != nullptr || next<Exchange>() != nullptr) return branch();
    if (next<Convolution>() == nullptr) decode();
    if (runtime.fused && operation.step != nullptr) operation.step(*this);
    if (rest.data() != &operation) return;

    decode();
    if (next<Add>() != nullptr) values.push_back(kept.pop_back_val().decode());
    values = operation.plain(values);
    take();
  }

  void logged_step(StepLog& log) {
    if (next<Fork>() != nullptr || next<Exchange>() != nullptr) return branch();
    const std::size_t line = log.lines.size();
    log.lines.emplace_back(2 * log.depth++, ' ');
    const Operation* first = rest.data();
    method = {};
    step();
    --log.depth;
    std::string& words = log.lines[line];
    for (const Operation* taken = first; taken != rest.data(); ++taken)
      words += (taken == first ? "" : " + ") + taken->name;
    if (!method.empty()) words += detail::text(" [", method, ']');
    words += " -> " + detail::describe(values);
  }

 private:
  void branch() {
    Value current{detail::only(values, "Residual"), bytes};
    if (next<Fork>() != nullptr) {
      kept.push_back(std::move(current));
    } else {
      finish(std::exchange(kept.back(), std::move(current)), {});
    }
    take();
  }
};

/// Runs `operations` in order, with each pattern that has a fused step as that step. `kept` is as
/// if a `Fork` had kept it.
inline detail::Tensors run(std::span<const Operation> operations, detail::Tensors values,
                           const Runtime& runtime, const at::Tensor& kept = {}) {
  Progress progress{runtime, operations, std::move(values)};
  if (kept.defined()) progress.kept.push_back({kept});
  while (!progress.rest.empty())
    runtime.log == nullptr ? progress.step() : progress.logged_step(*runtime.log);
  progress.decode();
  return std::move(progress.values);
}

}  // namespace sconce::plan

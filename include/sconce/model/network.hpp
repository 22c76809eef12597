#pragma once

#include <ATen/ops/zeros.h>

#include <algorithm>
#include <sconce/core/properties.hpp>
#include <sconce/nn/any_block.hpp>
#include <sconce/nn/parameter_table.hpp>
#include <sconce/plan/run.hpp>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail {

/// A root block with its parameters named and placed: a `Model` without its device tag.
class Network {
 public:
  /// Whether runs take fused steps.
  bool fused = true;

  Network(std::string name, AnyBlock root, c10::Device device, Properties properties = {})
      : label_{"Model", std::move(name)},
        root_{std::move(root)},
        device_{device},
        parameters_{root_, device},
        properties_{std::move(properties)} {}

  /// A copy that shares no memory with `other`.
  Network(const Network& other)
      : Network{other.name(), other.root_, other.device_, other.properties_} {
    fused = other.fused;
  }
  Network& operator=(const Network&) = delete;
  ~Network() = default;

  [[nodiscard]] const std::string& name() const { return label_.path; }
  [[nodiscard]] const BlockLabel& label() const { return label_; }
  [[nodiscard]] c10::Device device() const { return device_; }
  [[nodiscard]] const AnyBlock& root() const { return root_; }
  [[nodiscard]] const ParameterTable& parameters() const { return parameters_; }
  [[nodiscard]] ParameterTable& parameters() { return parameters_; }
  [[nodiscard]] const Properties& properties() const { return properties_; }
  [[nodiscard]] Properties& properties() { return properties_; }

  [[nodiscard]] bool initialized() const {
    const ParameterList& all = parameters_.list();
    return std::all_of(all.begin(), all.end(), [](const Parameter& p) { return p.initialized(); });
  }

  void require_initialized(std::string_view action) const {
    if (initialized()) return;
    reject(label_, ": expected weights to ", action,
           ", got none yet; train it, or call initialize(shape) or load(path) first");
  }

  [[nodiscard]] Pass pass(Mode mode, const plan::Runtime& runtime) const {
    return {mode, device_, &parameters_, runtime};
  }

  /// The operations borrow `pass`.
  [[nodiscard]] plan::Operations lowered(const Pass& pass) const {
    constexpr std::size_t usual_length = 16;
    plan::Operations operations;
    operations.reserve(usual_length);
    root_.lower({&label_}, pass, operations);
    return operations;
  }

  [[nodiscard]] Tensors run(const plan::Operations& operations, const Tensors& inputs,
                            const plan::Runtime& runtime) const {
    for (const at::Tensor& input : inputs) {
      if (!input.defined() || (device_.has_index() && input.device() != device_)) {
        reject(label_, ": expected inputs on ", device_, ", got ", describe(input));
      }
    }
    try {
      return plan::run(operations, inputs, runtime);
    } catch (const std::exception&) {
      rethrow_in(label_, inputs);
    }
  }

  [[nodiscard]] Tensors forward(const Tensors& inputs, Mode mode, const BufferPool& pool) const {
    const plan::Runtime runtime{pool, fused};
    return run(lowered(pass(mode, runtime)), inputs, runtime);
  }

  /// Runs the model on `inputs`, and returns a line for each step that it took.
  [[nodiscard]] std::string logged_run(const Tensors& inputs, Mode mode,
                                       plan::Runtime runtime) const {
    plan::StepLog log;
    runtime.log = &log;
    static_cast<void>(run(lowered(pass(mode, runtime)), inputs, runtime));
    std::string lines;
    for (const std::string& line : log.lines) lines += line + '\n';
    return lines;
  }

  /// Gives values to every empty parameter, with sizes inferred from one dry run on `inputs`.
  void initialize(const Tensors& inputs, std::span<const InitializerRule> initializers,
                  Trace* trace = nullptr) const {
    for (const InitializerRule& rule : initializers) parameters_.check("initializer", rule.filter);
    parameters_.fill_or_undo([&] {
      const plan::Runtime runtime{.fused = fused};
      const Pass pass{Mode::initializing, device_, &parameters_, runtime, initializers, trace};
      static_cast<void>(run(lowered(pass), inputs, runtime));
      for (const Parameter& parameter : parameters_.list()) {
        if (parameter.shape().elements() == Shape::unknown) {
          reject(label_, ": cannot infer the shape of \"", parameter.name(), "\" ",
                 parameter.shape(), ", because forward did not use it");
        }
        static_cast<void>(pass.values(parameter));
      }
    });
  }

  /// Zeros of `shapes`, for a dry run. An unknown batch size counts as 1.
  [[nodiscard]] Tensors placeholders(std::span<const Shape> shapes) const {
    Tensors inputs;
    for (const Shape& shape : shapes) {
      std::vector<std::int64_t> sizes{shape.begin(), shape.end()};
      if (!sizes.empty() && sizes.front() == Shape::unknown) sizes.front() = 1;
      if (Shape{sizes}.elements() <= 0)
        reject(label_, ": expected an input shape with positive sizes, got ", shape);
      inputs.push_back(at::zeros(sizes, at::TensorOptions{at::kFloat}.device(device_)));
    }
    return inputs;
  }

  /// Throws if the plan shows weights that could not follow one another.
  void check_sizes() const { plan::check_sizes(lowered(pass(Mode::inference, {}))); }

 private:
  BlockLabel label_;
  AnyBlock root_;
  c10::Device device_;
  ParameterTable parameters_;
  Properties properties_;
};

}  // namespace sconce::detail

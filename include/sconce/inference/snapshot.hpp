#pragma once

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <sconce/inference/metrics.hpp>
#include <sconce/model/network.hpp>
#include <sconce/plan/int8.hpp>
#include <sconce/plan/layout.hpp>
#include <span>
#include <utility>
#include <vector>

namespace sconce::detail {

/// Arrays for a model, all with one batch axis, and then what became of them.
struct Request {
  Tensors inputs{};
  /// With a `first_row`, those of a whole batch.
  Tensors outputs{};
  std::optional<std::int64_t> first_row{};
  std::exception_ptr error{};

  /// Throws if they cannot be joined with others.
  static Tensors checked(Tensors arrays) {
    const auto has_rows = [&](const at::Tensor& array) {
      return array.defined() && array.dim() > 0 && array.size(0) == arrays[0].size(0);
    };
    if (arrays.empty() || !std::all_of(arrays.begin(), arrays.end(), has_rows))
      reject(
          "Predictor: expected arrays with one batch axis from the translator or the caller, got ",
          describe(arrays));
    return arrays;
  }

  [[nodiscard]] std::int64_t rows() const { return inputs[0].size(0); }

  /// Its own outputs, or else it throws its error. The thread that asked does this share of the
  /// work.
  [[nodiscard]] Tensors take_outputs() {
    if (error) std::rethrow_exception(error);
    if (!first_row) return std::move(outputs);
    Tensors own;
    for (const at::Tensor& output : outputs) {
      // Not `narrow`, which costs more and would tie the requests together in autograd.
      c10::SmallVector<std::int64_t, 6> sizes{output.sizes().begin(), output.sizes().end()};
      sizes[0] = rows();
      own.emplace_back(output.unsafeGetTensorImpl()->shallow_copy_and_detach(0, true))
          .unsafeGetTensorImpl()
          ->set_sizes_and_strides(c10::IntArrayRef{sizes}, output.strides(),
                                  output.storage_offset() + *first_row * output.stride(0));
    }
    return own;
  }

  [[nodiscard]] bool joins(const Request& other) const {
    return std::equal(inputs.begin(), inputs.end(), other.inputs.begin(), other.inputs.end(),
                      [](const at::Tensor& a, const at::Tensor& b) {
                        return a.scalar_type() == b.scalar_type() && a.device() == b.device() &&
                               a.sizes().slice(1) == b.sizes().slice(1);
                      });
  }
};

/// A network whose weights never change, lowered once.
struct FixedNetwork {
  std::shared_ptr<const Network> network;
  std::shared_ptr<plan::Int8Convolutions> int8;
  plan::Prepared prepared;
  plan::Runtime runtime{{}, network->fused, &prepared, int8.get()};
  Pass pass = network->pass(Mode::inference, runtime);
  plan::Operations operations = network->lowered(pass);

  explicit FixedNetwork(std::shared_ptr<const Network> copy,
                        std::shared_ptr<plan::Int8Convolutions> convolutions = {})
      : network{std::move(copy)}, int8{std::move(convolutions)} {}
};

/// A copy of a model that any number of threads may run.
class Snapshot {
 public:
  /// With `on_host`, requests come from the CPU and go back to it.
  Snapshot(const Network& network, bool on_host) : on_host_{on_host} {
    network.require_initialized("predict with");
    fixed_ = std::make_shared<FixedNetwork>(std::make_shared<const Network>(network));
  }

  [[nodiscard]] const Network& network() const { return *fixed_->network; }
  [[nodiscard]] Stopwatches& stopwatches() const { return *stopwatches_; }

  [[nodiscard]] Tensors run(Tensors inputs) const {
    return stopwatches_->inference.time([&] {
      // Not LibTorch's inference mode, whose results cannot be changed in place or trained on.
      const c10::AutoGradMode unrecorded{false};
      Tensors outputs =
          network().run(fixed_->operations, placed(std::move(inputs)), fixed_->runtime);
      for (at::Tensor& output : outputs) {
        if (on_host_ && !output.is_cpu()) output = output.cpu();
        if (output.layout() == c10::kStrided)
          output = plan::contiguous(output, fixed_->runtime.pool);
      }
      return outputs;
    });
  }

  /// A snapshot of the same weights whose convolutions run in int8. `encode` makes each sample's
  /// arrays.
  [[nodiscard]] Snapshot to_int8(auto&& samples, const auto& encode) const {
    if (!network().device().is_cpu())
      reject("to_int8: expected a model on the CPU, got one on ", network().device());
    if (!network().fused)
      reject("to_int8: expected a model that uses its plan, got one after use_plan(false)");
    const auto convolutions = std::make_shared<plan::CalibratedConvolutions>();
    Snapshot made = *this;
    made.fixed_ = std::make_shared<FixedNetwork>(fixed_->network, convolutions);
    made.stopwatches_ = std::make_shared<Stopwatches>();
    bool any = false;
    for (auto&& sample : samples) {
      const Tensors inputs = encode(sample);
      any = any || inputs[0].numel() > 0;
      static_cast<void>(made.run(inputs));
    }
    if (!any) reject("to_int8: expected samples to calibrate on, got none");
    convolutions->finish_calibration();
    // Afresh, without calibration's timings and the float32 weights that it packed.
    made.fixed_ = std::make_shared<FixedNetwork>(fixed_->network, convolutions);
    made.stopwatches_ = std::make_shared<Stopwatches>();
    return made;
  }

  [[nodiscard]] std::string plan(Tensors inputs) const {
    const c10::AutoGradMode unrecorded{false};
    return network().logged_run(placed(std::move(inputs)), Mode::inference, fixed_->runtime);
  }

  /// Gives each request its outputs or its error. Those of one shape run as one batch.
  void run_all(std::vector<Request*> requests) const {
    const c10::AutoGradMode unrecorded{false};
    for (auto first = requests.begin(); first != requests.end();) {
      const auto last = std::partition(first + 1, requests.end(),
                                       [&](const Request* other) { return other->joins(**first); });
      run_group({std::exchange(first, last), last});
    }
  }

 private:
  [[nodiscard]] Tensors placed(Tensors inputs) const {
    for (at::Tensor& input : inputs) {
      if (on_host_ && !network().device().is_cpu()) input = input.to(network().device());
    }
    return inputs;
  }

  /// A batch can fail for one request's values, or because the model takes no other batch size.
  void run_group(std::span<Request* const> group) const {
    try {
      if (group.size() > 1) return run_joined(group);
      group[0]->outputs = run(group[0]->inputs);
    } catch (...) {
      if (group.size() == 1) group[0]->error = std::current_exception();
      for (std::size_t i = 0; group.size() > 1 && i < group.size(); ++i)
        run_group(group.subspan(i, 1));
    }
  }

  void run_joined(std::span<Request* const> group) const {
    Tensors inputs;
    std::vector<at::Tensor> column(group.size());
    while (inputs.size() < group[0]->inputs.size()) {
      std::transform(group.begin(), group.end(), column.begin(),
                     [&](const Request* request) { return request->inputs[inputs.size()]; });
      inputs.push_back(at::cat(column));
    }
    const Tensors outputs = run(inputs);
    const std::int64_t rows = inputs[0].size(0);
    for (const at::Tensor& output : outputs) {
      if (output.layout() != c10::kStrided || output.dim() == 0 || output.size(0) != rows)
        reject("Predictor: expected outputs of ", rows, " rows, got ", describe(output));
    }
    std::int64_t first = 0;
    for (Request* request : group) {
      request->outputs = outputs;
      request->first_row = std::exchange(first, first + request->rows());
    }
  }

  bool on_host_;
  std::shared_ptr<FixedNetwork> fixed_;
  std::shared_ptr<Stopwatches> stopwatches_ = std::make_shared<Stopwatches>();
};

}  // namespace sconce::detail

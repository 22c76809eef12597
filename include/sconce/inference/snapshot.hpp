#pragma once

#include <ATen/ops/cat.h>
#include <c10/core/GradMode.h>

#include <cstddef>
#include <map>
#include <memory>
#include <sconce/model/network.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce::detail {

/// A copy of a model that any number of threads may run.
class Snapshot {
 public:
  explicit Snapshot(const Network& network) {
    network.require_initialized("predict with");
    network_ = std::make_shared<const Network>(network);
  }

  [[nodiscard]] const Network& network() const { return *network_; }

  [[nodiscard]] Tensors run(const Tensors& inputs) const {
    // Not LibTorch's inference mode, whose results cannot be changed in place or trained on.
    const c10::AutoGradMode unrecorded{false};
    Tensors outputs = network_->forward(inputs, Mode::inference, pool_);
    for (at::Tensor& output : outputs) {
      if (output.layout() == c10::kStrided) output = output.contiguous();
    }
    return outputs;
  }

  /// Each request's outputs, on the CPU. Requests of one shape run as one batch.
  [[nodiscard]] std::vector<Tensors> run_all(const std::vector<Tensors>& requests) const {
    std::vector<Tensors> results(requests.size());
    std::map<std::string, std::vector<std::size_t>> batches;
    for (std::size_t i = 0; i < requests.size(); ++i) batches[form_of(requests[i])].push_back(i);
    for (const auto& [form, members] : batches) {
      Tensors inputs;
      for (std::size_t k = 0; k < requests[members[0]].size(); ++k) {
        std::vector<at::Tensor> column;
        for (const std::size_t member : members) column.push_back(requests[member][k]);
        inputs.push_back((column.size() == 1 ? column[0] : at::cat(column)).to(network_->device()));
      }
      for (const at::Tensor& output : run(inputs)) {
        if (output.dim() == 0 || output.size(0) != inputs[0].size(0))
          reject(network_->label(), ": expected outputs with the batch's ", inputs[0].size(0),
                 " rows for a translator, got ", describe(output));
        const at::Tensor on_host = output.cpu();
        std::int64_t row = 0;
        for (const std::size_t member : members) {
          const std::int64_t rows = requests[member][0].size(0);
          results[member].push_back(on_host.narrow(0, std::exchange(row, row + rows), rows));
        }
      }
    }
    return results;
  }

 private:
  /// Equal for requests that can be joined.
  static std::string form_of(const Tensors& request) {
    std::string form;
    for (const at::Tensor& array : request) {
      if (!array.defined() || array.dim() == 0 || array.size(0) != request[0].size(0)) break;
      form += std::to_string(static_cast<int>(array.scalar_type()));
      for (const std::int64_t size : array.sizes().slice(1)) form += ' ' + std::to_string(size);
      form += ';';
      if (&array == &request.back()) return form;
    }
    reject("Predictor: expected the translator to give arrays with one batch axis, got ",
           describe(request));
  }

  std::shared_ptr<const Network> network_;
  BufferPool pool_;
};

}  // namespace sconce::detail

#pragma once

#include <cstdint>
#include <sconce/data/batch.hpp>
#include <sconce/data/batch_range.hpp>
#include <sconce/tabular/table_features.hpp>
#include <utility>

namespace sconce {
namespace detail {

struct TableSource {
  EncodedRows inputs;
  NDArray<Cpu> targets;
  Properties kept;

  [[nodiscard]] std::int64_t size() const { return inputs.size(); }
  [[nodiscard]] NDArray<Cpu> labels() const { return targets; }
  [[nodiscard]] const Properties& properties() const { return kept; }

  [[nodiscard]] Batch<> gather(const at::Tensor& indices) const {
    return {NDArray<Cpu>{inputs.gather(positions_in(indices))},
            NDArray<Cpu>{targets.tensor().index_select(0, indices)}};
  }
};

}  // namespace detail

/// Batches of a table's inputs and labels. Training on it keeps `features` with the model.
class TableDataset : public detail::BatchRange<detail::TableSource> {
 public:
  TableDataset() = default;
  TableDataset(const Table& table, const TableFeatures& features, Sampling sampling = {})
      : BatchRange{"TableDataset",
                   {features.encode(table), features.labels(table), features.properties()},
                   std::move(sampling)} {}
};

}  // namespace sconce

// One shuffled pass over records in memory, beside LibTorch's DataLoader. Each sums its labels.

#include <memory>

#include "networks.hpp"
#include "records.hpp"

namespace bench {
namespace {

using namespace sconce;
using torch::Tensor;

Run pass(const auto& dataset) {
  return [dataset] {
    Tensor total = torch::zeros({}, at::kLong);
    for (const auto& batch : dataset) total += sconce::detail::untagged<Cpu>(batch.labels)[0].sum();
    return total;
  };
}

Run their_pass(auto dataset, std::int64_t batch_size, std::size_t workers) {
  const std::shared_ptr loader = torch::data::make_data_loader(
      std::move(dataset), torch::data::DataLoaderOptions(batch_size).workers(workers));
  return [loader] {
    Tensor total = torch::zeros({}, at::kLong);
    for (const auto& batch : *loader) total += batch.target.sum();
    return total;
  };
}

Work beside_loader(std::string name, Prepare ours, const std::function<Examples()>& source,
                   std::int64_t batch_size) {
  const auto theirs = [=](std::size_t workers) -> Prepare {
    return [=] {
      return their_pass(Records{source()}.map(torch::data::transforms::Stack<>{}), batch_size,
                        workers);
    };
  };
  return {.name = "loading/" + std::move(name) + '/' + std::to_string(batch_size),
          .sconce = std::move(ours),
          .plain = theirs(0),
          .tuned = {theirs(0), theirs(2)}};
}

std::vector<Record<>> as_records(const Examples& all) {
  std::vector<Record<>> records;
  records.reserve(all.labels.size(0));
  for (std::int64_t i = 0; i < all.labels.size(0); ++i)
    records.push_back({NDArray<Cpu>{all.features[i]}, all.labels[i].item<std::int64_t>()});
  return records;
}

void add_rows(Works& works, const std::string& name, const std::function<Examples()>& source,
              std::int64_t batch) {
  const auto arrays = [=] {
    const auto [features, labels] = source();
    return pass(ArrayDataset{
        NDArray<Cpu>{features}, NDArray<Cpu>{labels}, {.batch_size = batch, .shuffle = true}});
  };
  const auto records = [=] {
    return pass(DataLoader{as_records(source()), {.batch_size = batch, .shuffle = true}});
  };
  works.push_back(beside_loader("ArrayDataset/" + name, arrays, source, batch));
  works.push_back(beside_loader("DataLoader/" + name, records, source, batch));
}

void add_padding(Works& works) {
  const auto sequences = [] {
    set_seed(2);
    std::vector<Tensor> all(20000);
    for (std::size_t i = 0; i < all.size(); ++i)
      all[i] = torch::randint(1000, {static_cast<std::int64_t>(5 + i * 37 % 120)}, at::kLong);
    return all;
  };
  const auto ours = [=] {
    std::vector<Record<>> records;
    for (const Tensor& tokens : sequences()) records.push_back({NDArray<Cpu>{tokens}, 1});
    return pass(DataLoader{records, {.shuffle = true}, PaddingStackBatchifier{}});
  };
  struct Sequences : torch::data::datasets::Dataset<Sequences> {
    std::vector<Tensor> all;
    Tensor label = torch::tensor(1);
    torch::data::Example<> get(std::size_t index) override { return {all[index], label}; }
    [[nodiscard]] std::optional<std::size_t> size() const override { return all.size(); }
  };
  const auto theirs = [=] {
    Sequences dataset;
    dataset.all = sequences();
    const torch::data::transforms::Collate<torch::data::Example<>> pad{
        [](const std::vector<torch::data::Example<>>& examples) {
          std::vector<Tensor> data;
          std::vector<Tensor> labels;
          for (const auto& example : examples)
            data.push_back(example.data), labels.push_back(example.target);
          return torch::data::Example<>{torch::pad_sequence(data, true), torch::stack(labels)};
        }};
    return their_pass(dataset.map(pad), 32, 0);
  };
  works.push_back({.name = "loading/padded/32", .sconce = ours, .plain = theirs});
}

}  // namespace

void add_loading(Works& works) {
  for (const std::int64_t batch : {32, 256, 6000})
    add_rows(works, "60000x784", fashion_mnist, batch);
  const auto random_rows = [](std::int64_t rows, std::int64_t width) {
    return [=] { return Examples{torch::rand({rows, width}), torch::arange(rows)}; };
  };
  add_rows(works, "600000x13", random_rows(600000, 13), 100);
  add_rows(works, "600x150528", random_rows(600, 150528), 32);
  works.push_back(beside_loader(
      "FashionMnist", [] { return pass(FashionMnist{{.root = data_folder(), .shuffle = true}}); },
      fashion_mnist, 32));
  add_padding(works);
}

}  // namespace bench

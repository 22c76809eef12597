// Sconce's side of beside_python.py. Usage: beside_python centre|augment|read|encode|weights|mapped
// PATH For each line of input it does the work once, and prints its seconds, a figure to check, and
// the peak memory in megabytes.
#include <chrono>
#include <iostream>
#include <sconce/data/data_loader.hpp>
#include <sconce/io/tensor_files.hpp>
#include <sconce/tabular.hpp>
#include <sconce/vision.hpp>

#include "contestant.hpp"

using namespace sconce;

namespace {

/// The mean of the first channel's first rows, which is cheap on both sides.
double images(const std::string& folder, const Pipeline& pipeline) {
  const DataLoader batches{ImageFolder{folder}, {.batch_size = 32}, pipeline};
  double total = 0;
  for (const Batch<>& batch : batches) total += batch.data.get(":, 0, 0").mean().item<double>();
  return total / static_cast<double>(batches.size());
}

double work(const std::string& kind, const std::string& path) {
  if (kind == "centre")
    return images(path, Pipeline{ResizeShort{256}, CenterCrop{224}, Normalize{}});
  if (kind == "augment") {
    const ColorJitter jitter{{.brightness = 0.4, .contrast = 0.4, .saturation = 0.4, .hue = 0.1}};
    return images(path,
                  Pipeline{RandomResizedCrop{224}, RandomFlipLeftRight{}, jitter, Normalize{}});
  }
  if (kind == "weights" || kind == "mapped") {
    double total = 0;
    for (const auto& [name, array] : load_tensors(path, {.mapped = kind == "mapped"}))
      total += array.mean().item<double>();
    return total;
  }
  const Table table = Table::from_file(path);
  if (kind == "read") return table.numbers("n0").back();
  const TableDataset dataset{table, TableFeatures{table, {.label = "label"}}};
  return static_cast<double>(dataset.records());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  for (std::string line; std::getline(std::cin, line);) {
    const auto start = std::chrono::steady_clock::now();
    const double figure = work(argv[1], argv[2]);
    std::cout << std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count()
              << ' ' << figure << ' ' << bench::own_peak_megabytes() << '\n'
              << std::flush;
  }
}

#pragma once

#include <ATen/core/Tensor.h>

#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace bench {

/// Does the work once, and returns a result that must agree with the other contestants'.
using Run = std::function<at::Tensor()>;

/// Sets a contestant up. It is not timed.
using Prepare = std::function<Run()>;

/// One job, done by Sconce with default settings and by its LibTorch twins.
struct Work {
  std::string name;
  Prepare sconce;
  /// As the tutorials write it, on the default number of threads.
  Prepare plain{};
  /// The ways that a careful user would try. Each runs on one thread and on all; the best counts.
  std::vector<Prepare> tuned{};
  /// The largest difference between results, relative to the largest value in them.
  double tolerance = 1e-4;
  bool measure_memory = false;
  /// For other engines: the weights in order, then the inputs and any labels.
  std::function<std::vector<at::Tensor>()> materials{};
};

using Works = std::vector<Work>;

void add_training(Works& works);
void add_inference(Works& works);
void add_serving(Works& works);
void add_loading(Works& works);
void add_files(Works& works);
void add_layers(Works& works);
void add_parts(Works& works);
void add_arrays(Works& works);
void add_sweep(Works& works, unsigned seed);
/// Only if beside_engines.py has put a model and a photo in `folder`.
void add_detection(Works& works, const std::filesystem::path& folder);

/// Chooses the folder of Fashion-MNIST. If it has none, the shipped sample is repeated to full
/// size.
void use_data(const std::filesystem::path& folder);
const std::filesystem::path& data_folder();
/// For files that a benchmark writes.
std::filesystem::path scratch_folder();

struct Examples {
  at::Tensor features, labels;
};

/// The training set as LibTorch's own MNIST class holds it: float32 images and int64 labels.
Examples fashion_mnist();
/// As few records, from the shipped sample, so that reading them does not set the peak memory.
Examples fashion_sample(std::int64_t records);

}  // namespace bench

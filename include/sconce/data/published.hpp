#pragma once

// What the published image datasets share.

#include <cstdint>
#include <filesystem>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/data/batch.hpp>
#include <sconce/data/sampling.hpp>
#include <sconce/io/class_names.hpp>
#include <sconce/kernels/dispatch.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {

/// Which part of a published dataset to read.
enum class Usage : std::uint8_t { train, test };

/// The options of a published dataset; three are those of `Sampling`.
struct DatasetOptions {
  /// The folder of its files. Without one they come from the cache, and are downloaded if need be.
  std::filesystem::path root{};
  Usage usage = Usage::train;
  std::int64_t batch_size = 32;
  bool shuffle = false;
  bool drop_last = false;
  /// The URL of a folder with copies of the published files, to download from instead.
  std::string mirror{};
};

namespace detail {

inline Sampling sampling_of(const DatasetOptions& options) {
  return {
      .batch_size = options.batch_size, .shuffle = options.shuffle, .drop_last = options.drop_last};
}

inline std::string url_of(const DatasetOptions& options, std::string_view home,
                          std::string_view file) {
  const std::string_view folder = options.mirror.empty() ? home : options.mirror;
  return text(folder, folder.ends_with('/') ? "" : "/", file);
}

/// Keeps images as bytes, a quarter of their size as floats, and converts each batch.
struct PixelSource {
  at::Tensor images;  ///< uint8 (N, channels, height, width)
  at::Tensor classes;
  std::vector<std::string> class_names;
  BufferPool pool{};

  [[nodiscard]] std::int64_t size() const { return images.size(0); }
  [[nodiscard]] NDArray<Cpu> labels() const { return NDArray<Cpu>{classes}; }
  [[nodiscard]] Properties properties() const { return class_properties(class_names); }

  [[nodiscard]] Batch<> gather(const at::Tensor& indices) const {
    const std::int64_t count = indices.size(0);
    const at::Tensor batch = pool.empty({count, images.size(1), images.size(2), images.size(3)});
    const kernels::PixelGather job{.pixels = images.const_data_ptr<std::uint8_t>(),
                                   .indices = indices.const_data_ptr<std::int64_t>(),
                                   .width = batch.stride(0),
                                   .out = batch.mutable_data_ptr<float>()};
    kernels::run_rows(count, job.width,
                      [&](auto isa, kernels::Range rows) { gather_pixels(isa, job, rows); });
    return {NDArray<Cpu>{batch}, NDArray<Cpu>{classes.index_select(0, indices)}};
  }
};

/// Throws unless each of `labels`, which came from `file`, is one of `classes`.
inline void check_labels(const std::filesystem::path& file, const at::Tensor& labels,
                         std::int64_t classes) {
  const auto all = positions_in(labels);
  const auto largest = std::max_element(all.begin(), all.end());
  if (*largest >= classes)
    fail(file.string(), ": expected labels from 0 to ", classes - 1, ", got ", *largest,
         " at index ", largest - all.begin());
}

}  // namespace detail
}  // namespace sconce

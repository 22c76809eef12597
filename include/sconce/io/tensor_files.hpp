#pragma once

#include <ATen/ops/from_file.h>

#include <filesystem>
#include <map>
#include <ranges>
#include <sconce/io/cache.hpp>
#include <sconce/io/file_kind.hpp>
#include <sconce/io/json_file.hpp>
#include <sconce/io/safetensors_reader.hpp>
#include <sconce/io/safetensors_writer.hpp>
#include <sconce/ndarray/ndarray.hpp>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

struct ReadOptions {
  /// Maps safetensors into memory instead of reading them, as the Python package does. Changing the
  /// arrays leaves the file alone, but writing over the file changes them or stops the process.
  bool mapped = false;
};

namespace detail {

inline StoredTensors read_one_file(const std::filesystem::path& path, FileKind kind,
                                   ReadOptions options = {}) {
  return in_file(path, [&]() -> StoredTensors {
    const InputFile file{path};
    switch (kind.format) {
      case FileFormat::safetensors:
        return safetensors::read(
            file, options.mapped
                      ? at::from_file(path.string(), /*shared=*/false, file.size(), at::kByte)
                      : at::Tensor{});
      case FileFormat::torch_zip: return {pickled::read_zip(file)};
      case FileFormat::torch_legacy: return {pickled::read_legacy(file)};
      case FileFormat::npy: return {numpy::read_npy(file)};
      case FileFormat::npz: return {numpy::read_npz(file)};
      case FileFormat::djl: return {djl::read(file)};
      default:
        fail("expected safetensors, a state dict, .npy, .npz or DJL's .params, got ",
             kind.description);
    }
  });
}

/// The names that an index of shards promises in each of its files.
inline std::map<std::string, std::set<std::string>> shards_of(const std::filesystem::path& index) {
  return with_json_file(index, [&](const nlohmann::json& document) {
    if (!document.contains("weight_map"))
      fail(index.string(),
           ": expected weights or an index of shards, got JSON without a weight_map");
    std::map<std::string, std::set<std::string>> shards;
    for (const auto& [name, shard] :
         document["weight_map"].get<std::map<std::string, std::string>>()) {
      if (!stays_inside(shard))
        fail(index.string(), ": expected shards inside its folder, got ", shard);
      shards[std::filesystem::path{shard}.lexically_normal()].insert(name);
    }
    return shards;
  });
}

inline StoredTensors read_tensors(const std::filesystem::path& path, FileKind kind,
                                  ReadOptions options = {}) {
  if (kind.format != FileFormat::shard_index) return read_one_file(path, kind, options);
  StoredTensors all;
  for (auto [shard, promised] : shards_of(path)) {
    const std::filesystem::path file = path.parent_path() / shard;
    StoredTensors part = read_one_file(file, kind_of(file), options);
    all.metadata.merge(part.metadata);
    for (auto& tensor : part.tensors) {
      if (promised.erase(tensor.first) > 0) all.tensors.push_back(std::move(tensor));
    }
    if (!promised.empty())
      fail(path.string(), ": expected ", listed(promised), " in ", shard, ", got none");
  }
  return all;
}

}  // namespace detail

/// Arrays with names, in order.
using NamedArrays = std::vector<std::pair<std::string, NDArray<Cpu>>>;

/// The arrays of safetensors or an index of shards, a `torch.save` file, .npy, .npz or DJL's
/// .params, whatever the file is called. Nothing in it is run. Arrays that shared memory still do.
inline NamedArrays load_tensors(const std::filesystem::path& path, ReadOptions options = {}) {
  NamedArrays arrays;
  auto contents = detail::read_tensors(path, detail::kind_of(path), options);
  for (auto& [name, tensor] : contents.tensors) {
    arrays.emplace_back(std::move(name), NDArray<Cpu>{std::move(tensor)});
  }
  return arrays;
}

/// Writes (name, array) pairs, from any device, as .npy or .npz if `path` ends so, and otherwise as
/// safetensors. On failure an earlier file at `path` stays as it was.
template <std::ranges::input_range Pairs = NamedArrays>
void save_tensors(const std::filesystem::path& path, Pairs&& pairs) {
  detail::StoredTensors contents;
  for (const auto& [name, array] : pairs) contents.tensors.emplace_back(name, array.tensor());
  const std::string extension = detail::lower_ascii(path.extension().string());
  if (extension == ".npy") return detail::numpy::write_npy(path, contents.tensors);
  if (extension == ".npz") return detail::numpy::write_npz(path, contents.tensors);
  detail::safetensors::write(path, contents);
}

}  // namespace sconce

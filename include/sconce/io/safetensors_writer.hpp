#pragma once

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <numeric>
#include <sconce/core/tensors.hpp>
#include <sconce/io/atomic_file.hpp>
#include <sconce/io/json_text.hpp>
#include <sconce/io/safetensors_reader.hpp>
#include <string>
#include <vector>

namespace sconce::detail::safetensors {

inline std::string json_string(const std::string& value) {
  return json_text("save_tensors", value);
}

inline std::string entry_json(const std::string& name, const at::Tensor& tensor,
                              std::size_t begin) {
  if (name == metadata_key)
    reject("save_tensors: expected names other than ", metadata_key, ", got that");
  std::string sizes;
  for (const std::int64_t size : tensor.sizes())
    sizes += (sizes.empty() ? "" : ",") + std::to_string(size);
  return text(json_string(name), R"(:{"dtype":")",
              name_of_type(type_names, "safetensors", name, tensor), R"(","shape":[)", sizes,
              R"(],"data_offsets":[)", begin, ',', begin + tensor.nbytes(), "]}");
}

/// Writes atomically. The header keeps the given order; the data starts with the widest types,
/// so that every tensor is aligned for readers that map the file.
inline void write(const std::filesystem::path& path, const StoredTensors& contents) {
  check_storable(contents.tensors);
  const auto& tensors = contents.tensors;
  std::vector<std::size_t> order(tensors.size());
  std::iota(order.begin(), order.end(), std::size_t{0});
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    return tensors[a].second.element_size() > tensors[b].second.element_size();
  });
  std::vector<std::string> entries(tensors.size());
  std::size_t offset = 0;
  for (const std::size_t i : order) {
    entries[i] = entry_json(tensors[i].first, tensors[i].second, offset);
    offset += tensors[i].second.nbytes();
  }

  // Hugging Face's loaders ask for "format".
  std::string header = text("{\"", metadata_key, R"(":{"format":"pt")");
  for (const auto& [key, value] : contents.metadata)
    header += ',' + json_string(key) + ':' + json_string(value);
  header += '}';
  for (const std::string& entry : entries) header += ',' + entry;
  header += '}';
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const std::int64_t length = std::ssize(header);
  if (length > most_header_bytes) {
    reject("save_tensors: expected a header of at most ", most_header_bytes, " bytes, got ",
           length);
  }

  AtomicFile file{path};
  file.write(&length, sizeof length);
  file.write(header);
  for (const std::size_t i : order) file.write(bytes_of(storable(tensors[i].second)));
  file.commit();
}

}  // namespace sconce::detail::safetensors

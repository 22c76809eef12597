#pragma once

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <map>
#include <sconce/io/tensor_files.hpp>
#include <sconce/model/weights.hpp>
#include <sconce/training/archive.hpp>
#include <string>
#include <string_view>

namespace sconce::detail::checkpoint {

/// The format's version, under `checkpoint_key` in the file's metadata.
inline constexpr std::string_view version = "1";
inline constexpr std::string_view weights_prefix = "model.";
inline constexpr std::string_view file_prefix = "checkpoint-";

struct Contents {
  NamedTensors weights;
  Archive::Entries state;
  Properties properties{};
};

inline void write(const std::filesystem::path& path, const Contents& contents) {
  StoredTensors file{.metadata = as_metadata(contents.properties)};
  file.metadata.emplace(checkpoint_key, version);
  for (const auto& [name, values] : contents.weights)
    file.tensors.emplace_back(text(weights_prefix, name), values);
  file.tensors.insert(file.tensors.end(), contents.state.begin(), contents.state.end());
  safetensors::write(path, file);
}

inline Contents read(const std::filesystem::path& path) {
  StoredTensors file = read_one_file(path, kind_of(path));
  const std::string& found = file.metadata[std::string{checkpoint_key}];
  if (found.empty())
    fail(path.string(), ": expected a checkpoint, got plain weights, which Model::load reads");
  if (found != version)
    fail(path.string(), ": expected checkpoint format ", version, ", got ", found,
         ", from a newer Sconce");
  Contents contents{.weights = {}, .state = {}, .properties = properties_in(file.metadata)};
  for (auto& [name, values] : file.tensors) {
    if (name.starts_with(weights_prefix)) {
      contents.weights.emplace_back(name.substr(weights_prefix.size()), std::move(values));
    } else {
      contents.state.emplace(std::move(name), std::move(values));
    }
  }
  return contents;
}

inline std::string file_name(std::int64_t number) {
  return text(file_prefix, std::setfill('0'), std::setw(6), number, ".safetensors");
}

/// The checkpoints in `directory` by their numbers, which rise with time.
inline std::map<std::int64_t, std::filesystem::path> list(const std::filesystem::path& directory) {
  std::map<std::int64_t, std::filesystem::path> found;
  if (!std::filesystem::exists(directory)) return found;
  for (const auto& entry : std::filesystem::directory_iterator{directory}) {
    const std::string name = entry.path().filename().string();
    if (!name.starts_with(file_prefix)) continue;
    std::int64_t number = 0;
    std::from_chars(name.data() + file_prefix.size(), name.data() + name.size(), number);
    if (name == file_name(number)) found.emplace(number, entry.path());
  }
  return found;
}

}  // namespace sconce::detail::checkpoint

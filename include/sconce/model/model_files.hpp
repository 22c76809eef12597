#pragma once

// Saving a network's weights, and loading them from any format.

#include <algorithm>
#include <array>
#include <filesystem>
#include <sconce/io/tensor_files.hpp>
#include <sconce/model/djl_names.hpp>
#include <sconce/model/weights.hpp>
#include <string>
#include <string_view>
#include <utility>

namespace sconce::detail {

inline constexpr std::string_view weights_extension = ".safetensors";

/// What the weights in a published model's folder are called, the preferred first.
inline constexpr std::array<std::string_view, 4> published_weights{
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
    "pytorch_model.bin.index.json"};

/// The file that `path` means for the model `name`: `path` itself, or the model's file inside it.
inline std::filesystem::path weights_file(const std::filesystem::path& path,
                                          const std::string& name) {
  if (path.empty())
    reject("Model \"", name, "\": expected a directory or a file, got an empty path");
  std::error_code absent;
  const auto status = std::filesystem::status(path, absent);
  const bool is_file =
      exists(status) ? !is_directory(status) : path.extension() == weights_extension;
  return is_file ? path : path / text(name, weights_extension);
}

inline std::filesystem::path save_weights(const Network& network,
                                          const std::filesystem::path& path) {
  auto file = weights_file(path, network.name());
  safetensors::write(file, {weights_of(network), as_metadata(network.properties())});
  return file;
}

/// The model's name in DJL's NAME-EPOCH.params, or "" for any other file.
inline std::string djl_model_of(const std::string& file) {
  constexpr std::string_view extension = ".params";
  const std::size_t dash = file.rfind('-');
  const bool fits =
      dash != std::string::npos && file.ends_with(extension) &&
      file.find_first_not_of("0123456789", dash + 1) == file.size() - extension.size();
  return fits ? file.substr(0, dash) : "";
}

inline bool is_earlier_epoch(const std::string& a, const std::string& b) {
  return a.size() != b.size() ? a.size() < b.size() : a < b;
}

/// As `weights_file`, or else what others would have called it in that directory.
inline std::filesystem::path existing_weights(const std::filesystem::path& path,
                                              const std::string& name) {
  std::error_code absent;
  if (!exists(path, absent) && !path.empty()) return path;
  std::filesystem::path own = weights_file(path, name);
  if (exists(own, absent)) return own;
  for (const std::string_view file : published_weights) {
    if (exists(path / file, absent)) return path / file;
  }
  std::string newest;
  for (const auto& entry : std::filesystem::directory_iterator{path, absent}) {
    const std::string file = entry.path().filename();
    if (djl_model_of(file) == name) newest = std::max(newest, file, is_earlier_epoch);
  }
  return newest.empty() ? own : path / newest;
}

/// A file's arrays under the names that `options` give them, for a model with these `parameters`.
inline StoredTensors read_weights(const std::filesystem::path& file,
                                  const ParameterTable& parameters, const LoadOptions& options) {
  const FileKind kind = kind_of(file);
  const FileFormat format = kind.format;
  StoredTensors contents = read_tensors(file, kind);
  NamedTensors& weights = contents.tensors;
  in_file(file, [&] {
    if (contents.metadata.contains(std::string{checkpoint_key}))
      fail("expected weights, got a checkpoint, which Trainer::resume reads");
    if (format == FileFormat::djl) weights = djl::named_for(parameters, weights);
    const auto is_known = [&](const std::string& name) {
      return parameters.find(renamed(name, options)) != nullptr;
    };
    const bool may_nest = format == FileFormat::torch_zip || format == FileFormat::torch_legacy;
    const std::string entry =
        options.entry.empty() && may_nest ? usual_entry(weights, is_known) : options.entry;
    if (!entry.empty()) enter(weights, entry);
    rename(weights, options);
  });
  return contents;
}

inline LoadReport load_weights(Network& network, const std::filesystem::path& path,
                               const LoadOptions& options) {
  const std::filesystem::path file = existing_weights(path, network.name());
  StoredTensors contents = read_weights(file, network.parameters(), options);
  LoadReport report = set_weights(network, std::move(contents.tensors), file.string(), options);
  // With only some of the weights, the file's classes and scaling may not hold.
  if (report.missing.empty() && report.unused.empty())
    network.properties() = properties_in(contents.metadata);
  return report;
}

}  // namespace sconce::detail

#pragma once

// From a file, a directory, an archive, a URL or a hub's name to a model's files on this machine.

#include <algorithm>
#include <array>
#include <filesystem>
#include <sconce/io/hub_repository.hpp>
#include <sconce/model/model_files.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce::detail {

/// What may lie beside a model's main file and describe it.
inline constexpr std::array<std::string_view, 3> companion_files{
    "config.json", "preprocessor_config.json", "synset.txt"};

/// Which of the `names` in the folder `source` holds the model.
inline std::string main_file(const std::string& source, std::vector<std::string> names) {
  for (const std::string_view usual : published_weights) {
    if (std::find(names.begin(), names.end(), usual) != names.end()) return std::string{usual};
  }
  const std::string all = names.empty() ? "nothing" : listed(names);
  std::erase_if(names, [](const std::filesystem::path& name) {
    constexpr std::array<std::string_view, 10> extensions{
        ".safetensors", ".pt",     ".pth",         ".bin", ".ckpt",
        ".npz",         ".params", ".torchscript", ".ts",  ".pt2"};
    return name.has_parent_path() ||
           std::find(extensions.begin(), extensions.end(),
                     lower_ascii(name.extension().string())) == extensions.end();
  });
  if (names.empty()) fail(source, ": expected a model's file, got ", all, "; name one with file");
  const auto is_same_model = [&](const std::string& name) {
    return !djl_model_of(name).empty() && djl_model_of(name) == djl_model_of(names[0]);
  };
  if (names.size() > 1 && !std::all_of(names.begin(), names.end(), is_same_model))
    fail(source, ": expected one model, got ", listed(names), "; choose one with file");
  return *std::max_element(names.begin(), names.end(), is_earlier_epoch);
}

/// An archive often holds only a folder, which holds the files.
inline std::filesystem::path find_in_folder(const std::string& source, std::filesystem::path folder,
                                            const std::string& file) {
  constexpr int most_depth = 8;
  std::vector<std::string> names;
  for (int depth = 0; depth < most_depth; ++depth, folder /= names[0]) {
    if (!file.empty() && exists(folder / file)) return folder / file;
    names.clear();
    for (const auto& entry : std::filesystem::directory_iterator{folder}) {
      if (!is_clutter(entry.path().filename())) names.push_back(entry.path().filename());
    }
    if (names.size() != 1 || !is_directory(folder / names[0])) break;
  }
  std::sort(names.begin(), names.end());
  if (!file.empty()) fail(source, ": expected the file ", file, ", got only ", listed(names));
  return folder / main_file(source, names);
}

/// Fetches only what the model needs: a repository often has its weights in several formats.
inline std::filesystem::path fetch_from_hub(const std::string& source, const std::string& file,
                                            const Download& settings) {
  const HubRepository repository{source, settings};
  const std::vector<std::string> names = repository.files();
  const std::filesystem::path chosen = file.empty() ? main_file(source, names) : file;
  std::filesystem::path main = repository.fetch(chosen);
  for (const std::string_view companion : companion_files) {
    const std::string name = chosen.parent_path() / companion;
    if (std::find(names.begin(), names.end(), name) != names.end())
      static_cast<void>(repository.fetch(name));
  }
  if (kind_of(main).format != FileFormat::shard_index) return main;
  for (const auto& [shard, contents] : shards_of(main))
    static_cast<void>(repository.fetch(chosen.parent_path() / shard));
  return main;
}

/// The model's main file. Of `settings`, `checksum`, `quiet` and `refresh` count.
inline std::filesystem::path locate_model(const std::string& source, const std::string& file,
                                          Download settings) {
  const OptionCheck check{"Criteria"};
  check.require(!source.empty(), "source", "a path, a URL or hf://owner/name", "none");
  check.require(stays_inside(file), "file", "a path inside the source", file);
  const bool is_hub = source.starts_with(HubRepository::scheme);
  const bool is_url = !is_hub && source.find("://") != std::string::npos;
  check.require(is_url || settings.checksum.empty(), "checksum", "for a URL", source);
  std::filesystem::path path =
      is_hub ? fetch_from_hub(source, file, settings) : std::filesystem::path{source};
  if (is_url) {
    settings.url = source;
    settings.token = hub_token_for(source);
    path = download(settings);
    // A sign-in page must not stand in for the model from now on.
    if (const FileKind kind = kind_of(path); kind.format == FileFormat::other) {
      std::filesystem::remove(path);
      fail(public_url(source), ": expected a model, got ", kind.description);
    }
  }
  const std::string shown = is_url ? public_url(source) : source;
  if (is_directory(path)) return find_in_folder(shown, path, file);
  if (!exists(path))
    fail(source,
         ": expected a model's file or directory, got none; a model on the hub is hf://owner/name");
  if (kind_of(path).format == FileFormat::archive)
    return find_in_folder(shown, in_file(shown, [&] { return unpacked(path); }),
                          is_hub ? "" : file);
  check.require(is_hub || file.empty(), "file", "for a directory, an archive or the hub", shown);
  return path;
}

}  // namespace sconce::detail

#pragma once

#include <algorithm>
#include <filesystem>
#include <sconce/vision/image_files.hpp>
#include <sconce/vision/image_list.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

struct ImageFolderOptions {
  /// The classes in the order of their labels, such as a training set's for its test set. By
  /// default they are the folders' names, sorted.
  std::vector<std::string> class_names{};
  /// Passes over pictures of other formats, such as GIF and HEIC, instead of refusing them.
  bool skip_unsupported = false;
};

/// The pictures under a folder that has one folder for each class. It reads none of them.
class ImageFolder : public ImageList<LabelledFile> {
 public:
  ImageFolder() = default;
  explicit ImageFolder(const std::filesystem::path& root, ImageFolderOptions options = {})
      : ImageList{list(root, std::move(options))} {}

 private:
  static ImageList list(const std::filesystem::path& root, ImageFolderOptions options) {
    constexpr std::string_view who = "ImageFolder";
    std::vector<std::string>& names = options.class_names;
    const bool given = !names.empty();
    std::vector<LabelledFile> items;
    for (const auto& entry : detail::entries_of(who, root)) {
      std::error_code broken_link;
      if (!entry.is_directory(broken_link)) continue;
      const auto files = detail::ImageFinder{who, options.skip_unsupported}.find(entry.path());
      // Such as a folder of notes or of saved models.
      if (files.empty()) continue;
      const std::string name = entry.path().filename().string();
      const auto place =
          given ? std::find(names.begin(), names.end(), name) : names.insert(names.end(), name);
      if (place == names.end())
        detail::fail(who, ": expected one of the classes ", detail::listed(names), ", got ",
                     entry.path());
      for (const auto& file : files) items.push_back({file, place - names.begin()});
    }
    if (items.empty())
      detail::fail(who, ": expected a folder of pictures for each class in ", root, ", got none");
    if (!given) check_not_split(root, names);
    return {std::move(items), std::move(names)};
  }

  /// A model would otherwise learn to tell the training pictures from the test pictures.
  static void check_not_split(const std::filesystem::path& root,
                              const std::vector<std::string>& names) {
    const auto is_part = [](const std::string& name) {
      const std::string lower = detail::lower_ascii(name);
      return lower == "train" || lower == "training" || lower == "test" || lower == "testing" ||
             lower == "val" || lower == "valid" || lower == "validation";
    };
    if (std::all_of(names.begin(), names.end(), is_part))
      detail::fail("ImageFolder: expected a folder for each class in ", root, ", got the parts ",
                   detail::listed(names), "; give one of those");
  }
};

}  // namespace sconce

#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <sconce/vision/image_folder.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace sconce {

/// The pictures under a folder, with the boxes of YOLO's text files. A picture's file has its name
/// with .txt, and lies under `labels` where the picture is under `images`, or else beside it. A
/// picture without one has no objects. Class names may come from a classes.txt or obj.names.
class YoloFolder : public ImageList<AnnotatedFile> {
 public:
  YoloFolder() = default;
  explicit YoloFolder(const std::filesystem::path& images, const ImageFolderOptions& options = {})
      : ImageList{list(images, options)} {}

 private:
  using Path = std::filesystem::path;
  static constexpr std::string_view who = "YoloFolder";
  static constexpr std::int64_t most_classes = 1'000'000;

  static ImageList list(const Path& images, const ImageFolderOptions& options) {
    const std::vector<Path> files = detail::ImageFinder{who, options.skip_unsupported}.find(images);
    if (files.empty()) detail::fail(who, ": expected pictures in ", images, ", got none");
    std::vector<std::string> names =
        options.class_names.empty() ? find_names(images) : options.class_names;
    std::vector<AnnotatedFile> items;
    bool any_labels = false;
    for (const Path& file : files) {
      AnnotatedFile& item = items.emplace_back(AnnotatedFile{file, {}});
      for (Path labels : {under_labels(file), file}) {
        if (!exists(labels.replace_extension(".txt"))) continue;
        item.boxes = read_boxes(labels, names.empty() ? most_classes : std::ssize(names));
        any_labels = true;
        break;
      }
    }
    if (!any_labels)
      detail::fail(who, ": expected label files such as ",
                   under_labels(files[0]).replace_extension(".txt"), ", got none");
    return {std::move(items), std::move(names)};
  }

  /// `path` with its last folder called images changed to labels.
  static Path under_labels(const Path& path) {
    std::string name = absolute(path).lexically_normal().string();
    const std::size_t place = name.rfind("/images/");
    return place == std::string::npos ? name : name.replace(place, 8, "/labels/");
  }

  static std::vector<std::string> find_names(const Path& images) {
    const Path labels = under_labels(images / "");
    for (const Path& folder : {labels, images, labels / "..", images / "..", images / "../.."}) {
      for (const char* name : {"classes.txt", "obj.names"}) {
        if (exists(folder / name)) return detail::read_names(folder / name);
      }
    }
    return {};
  }

  /// Empty unless the line is all numbers.
  static std::vector<float> numbers_in(std::string_view line) {
    std::vector<float> numbers;
    while (!(line = detail::trimmed(line)).empty()) {
      const std::string_view word = line.substr(0, line.find_first_of(" \t"));
      const auto [end, error] = std::from_chars(word.begin(), word.end(), numbers.emplace_back());
      if (error != std::errc{} || end != word.end()) return {};
      line.remove_prefix(word.size());
    }
    return numbers;
  }

  static std::vector<LabelledBox> read_boxes(const Path& file, std::int64_t classes) {
    std::vector<LabelledBox> boxes;
    std::int64_t number = 0;
    for (const std::string& line : detail::read_lines(file)) {
      ++number;
      if (line.empty()) continue;
      const auto require = [&](bool holds, const auto&... expected) {
        if (!holds)
          detail::fail(file.string(), ": line ", number, ": expected ", expected..., ", got \"",
                       line.substr(0, 100), '"');
      };
      const std::vector<float> values = numbers_in(line);
      require(values.size() >= 5 && values.size() % 2 == 1,
              "a class and then centre x, centre y, width and height, or an outline's points");
      require(values[0] >= 0 && values[0] < static_cast<float>(classes) &&
                  values[0] == std::floor(values[0]),
              "a class from 0 to ", classes - 1);
      constexpr float slack = 0.01F;
      require(std::all_of(values.begin() + 1, values.end(),
                          [](float value) { return value >= -slack && value <= 1 + slack; }),
              "fractions of the picture's size, from 0 to 1");
      boxes.push_back({static_cast<std::int64_t>(values[0]), box_of(values)});
    }
    return boxes;
  }

  static BoundingBox box_of(const std::vector<float>& values) {
    const float x = values[1];
    const float y = values[2];
    if (values.size() == 5)
      return {x - values[3] / 2, y - values[4] / 2, x + values[3] / 2, y + values[4] / 2};
    BoundingBox box{x, y, x, y};
    for (std::size_t i = 3; i < values.size(); i += 2)
      box = {std::min(box.left, values[i]), std::min(box.top, values[i + 1]),
             std::max(box.right, values[i]), std::max(box.bottom, values[i + 1])};
    return box;
  }
};

}  // namespace sconce

#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <sconce/io/cache.hpp>
#include <sconce/vision/image_list.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {
namespace detail {

/// Takes a COCO file's entries as they are parsed, since their outlines would fill gigabytes.
class CocoReader {
 public:
  static ImageList<AnnotatedFile> read(const std::filesystem::path& file,
                                       const std::filesystem::path& images) {
    const std::string bytes = read_file(file, 16'000'000'000);
    const std::string_view json = utf8_text(file, bytes);
    CocoReader reader;
    try {
      const Json rest =
          Json::parse(json, [&](int depth, Json::parse_event_t event, const Json& value) {
            return reader.take(depth, event, value);
          });
      for (const char* section : {"images", "categories"}) {
        if (!rest.is_object() || !rest.contains(section))
          fail("expected a COCO object with \"", section, "\", got none");
      }
      return reader.finish(images);
    } catch (const Json::exception& error) {
      fail(file.string(), ": expected COCO JSON", reader.place(),
           ", got: ", std::string_view{error.what()}.substr(0, 300));
    } catch (const std::runtime_error& error) {
      fail(file.string(), ": ", error.what(), reader.place());
    }
  }

 private:
  using Json = nlohmann::json;
  struct Annotation {
    Json image, category;
    BoundingBox box;
  };

  [[nodiscard]] std::string place() const {
    return entry_ < 0 ? "" : text(" in ", section_, '[', entry_, ']');
  }

  /// Returns whether the parser should keep `value`.
  bool take(int depth, Json::parse_event_t event, const Json& value) {
    constexpr int most_depth = 64;
    if (depth > most_depth) fail("expected at most ", most_depth, " levels, got more");
    if (event == Json::parse_event_t::key && depth == 1) {
      section_ = value.get<std::string>();
      entries_ = 0;
    }
    if (event == Json::parse_event_t::key)
      return depth == 1 || (depth == 3 && value != "segmentation");
    if (event != Json::parse_event_t::object_end || depth != 2) return true;
    entry_ = entries_++;
    if (section_ == "images") take_image(value);
    if (section_ == "annotations") take_annotation(value);
    if (section_ == "categories")
      add_once(categories_, value.at("id"), value.at("name").get<std::string>());
    entry_ = -1;
    return false;
  }

  static void add_once(auto& known, const Json& id, auto value) {
    if (!id.is_number() && !id.is_string())
      fail("expected a number or a string as an id, got ", id.type_name());
    if (!known.emplace(id, std::move(value)).second) fail("expected a new id, got ", id, " again");
  }

  void take_image(const Json& image) {
    add_once(images_, image.at("id"), items_.size());
    std::string name = image.at("file_name").get<std::string>();
    std::replace(name.begin(), name.end(), '\\', '/');
    const auto side = [&](const char* key) {
      return static_cast<std::int64_t>(std::clamp(image.at(key).get<double>(), -1.0, 1e15));
    };
    const ImageSize size{side("width"), side("height")};
    if (size.width <= 0 || size.height <= 0) fail("expected a positive size, got ", size);
    items_.push_back({name, {}, size});
  }

  void take_annotation(const Json& annotation) {
    const Json crowd = annotation.value("iscrowd", Json{});
    if (crowd == 1 || crowd == true) return;
    const Json& box = annotation.at("bbox");
    if (box.size() != 4 || box.at(2) < 0 || box.at(3) < 0)
      fail("expected a bbox of left, top, width and height, got ",
           lenient_json(box).substr(0, 100));
    const auto [left, top, width, height] = box.get<std::array<float, 4>>();
    annotations_.push_back({annotation.at("image_id"),
                            annotation.at("category_id"),
                            {left, top, left + width, top + height}});
  }

  ImageList<AnnotatedFile> finish(const std::filesystem::path& folder) {
    std::vector<std::string> names;
    std::map<Json, std::int64_t> labels;
    for (const auto& [id, name] : categories_) {
      labels[id] = std::ssize(names);
      names.push_back(name);
    }
    for (const auto& [image, category, box] : annotations_) {
      if (!images_.contains(image))
        fail("expected an annotation's image_id among the images, got ", image);
      if (!labels.contains(category))
        fail("expected an annotation's category_id among the categories, got ", category);
      AnnotatedFile& item = items_[images_[image]];
      const ImageSize size = item.size.value_or(1);
      item.boxes.push_back({labels[category], moved(box, 1 / static_cast<double>(size.width),
                                                    1 / static_cast<double>(size.height))});
    }
    for (AnnotatedFile& item : items_) {
      // A tool may have noted where the picture was on its own machine.
      item.file =
          folder / (stays_inside(item.file) && exists(folder / item.file) ? item.file
                                                                          : item.file.filename());
      if (!is_regular_file(item.file))
        fail("expected the picture ", item.file, ", got no such file");
    }
    return {std::move(items_), std::move(names)};
  }

  std::string section_;
  std::int64_t entries_ = 0;
  std::int64_t entry_ = -1;
  std::map<Json, std::size_t> images_;
  std::map<Json, std::string> categories_;
  std::vector<Annotation> annotations_;
  std::vector<AnnotatedFile> items_;
};

}  // namespace detail

/// The pictures and boxes that a COCO JSON file lists. Labels number the categories in the order of
/// their ids, from 0. Crowds are left out.
class CocoDetection : public ImageList<AnnotatedFile> {
 public:
  CocoDetection() = default;
  /// The pictures are in `images`, or by default beside the file.
  explicit CocoDetection(const std::filesystem::path& annotations,
                         const std::filesystem::path& images = {})
      : ImageList{detail::CocoReader::read(annotations,
                                           images.empty() ? annotations.parent_path() : images)} {}
};

}  // namespace sconce

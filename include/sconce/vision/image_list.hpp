#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <range/v3/view/interface.hpp>
#include <sconce/io/class_names.hpp>
#include <sconce/vision/image.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

/// A picture on the disk, and its class.
struct LabelledFile {
  std::filesystem::path file;
  std::int64_t label = 0;

  [[nodiscard]] std::string name() const { return file.string(); }
};

/// A picture in memory, and its class.
struct LabelledImage {
  Image image;
  std::int64_t label = 0;
};

/// A picture on the disk, and the objects in it.
struct AnnotatedFile {
  std::filesystem::path file;
  /// In fractions of the upright picture's width and height.
  std::vector<LabelledBox> boxes;
  /// The size that the annotations were made for, if they say.
  std::optional<ImageSize> size{};

  [[nodiscard]] std::string name() const { return file.string(); }
};

/// A random-access view of records with the names of their classes. Copies share the records.
template <class Item>
class ImageList : public ranges::view_interface<ImageList<Item>, ranges::finite> {
 public:
  ImageList() = default;
  ImageList(std::vector<Item> items, std::vector<std::string> class_names) {
    Properties properties = detail::class_properties(class_names);
    contents_ = std::make_shared<const Contents>(
        Contents{std::move(items), std::move(class_names), std::move(properties)});
  }

  [[nodiscard]] auto begin() const { return contents_->items.begin(); }
  [[nodiscard]] auto end() const { return contents_->items.end(); }

  /// What each label stands for. Training keeps them with the model.
  [[nodiscard]] const std::vector<std::string>& class_names() const {
    return contents_->class_names;
  }
  [[nodiscard]] const Properties& properties() const { return contents_->properties; }

 private:
  struct Contents {
    std::vector<Item> items{};
    std::vector<std::string> class_names{};
    Properties properties{};
  };

  std::shared_ptr<const Contents> contents_ = std::make_shared<const Contents>(Contents{});
};

}  // namespace sconce

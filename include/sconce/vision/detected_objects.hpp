#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ostream>
#include <sconce/inference/classifications.hpp>
#include <sconce/vision/geometry.hpp>
#include <string>
#include <utility>
#include <vector>

namespace sconce {

/// One object that a model found.
struct DetectedObject {
  std::string class_name;
  double probability = 0;
  /// Its class's number.
  std::int64_t index = 0;
  /// In the picture's own pixels.
  BoundingBox box;

  friend nlohmann::json as_json(const DetectedObject& item) {
    const auto& [left, top, right, bottom] = item.box;
    return {{"className", item.class_name},
            {"probability", item.probability},
            {"boundingBox", {{"rect", {left, top, right, bottom}}}}};
  }
};

/// The objects in one picture, the likeliest first. It prints as JSON.
class DetectedObjects {
 public:
  DetectedObjects() = default;
  explicit DetectedObjects(std::vector<DetectedObject> items) : items_{std::move(items)} {
    for (const auto& [name, probability, index, box] : items_) {
      if (!detail::is_finite(probability + box.left + box.top + box.right + box.bottom))
        detail::reject("DetectedObjects: expected finite numbers, got others for \"", name, '"');
    }
    std::stable_sort(items_.begin(), items_.end(),
                     [](const auto& a, const auto& b) { return a.probability > b.probability; });
  }

  [[nodiscard]] const std::vector<DetectedObject>& items() const { return items_; }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] auto begin() const { return items_.begin(); }
  [[nodiscard]] auto end() const { return items_.end(); }

  /// In full precision.
  [[nodiscard]] std::string to_json() const { return detail::items_json(items_); }

  friend std::ostream& operator<<(std::ostream& out, const DetectedObjects& found) {
    return detail::print_items(out, found.items_);
  }

 private:
  std::vector<DetectedObject> items_;
};

}  // namespace sconce

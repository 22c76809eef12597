#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <sconce/vision/detected_objects.hpp>
#include <sconce/vision/model_pipeline.hpp>
#include <string>
#include <vector>

namespace sconce {

/// The defaults are Ultralytics'.
struct YoloOptions {
  /// The probability that an object must exceed.
  double threshold = 0.25;
  /// Of two boxes of one class whose intersection over union exceeds this, the less likely goes.
  double overlap = 0.7;
  std::int64_t most_objects = 300;
  /// The model's input. By default its metadata says, or else it is 640 x 640.
  std::optional<ImageSize> size{};
};

/// From an `Image` to the objects that an export of YOLO v8 or 11 finds in it.
class YoloTranslator {
 public:
  using Input = Image;
  using Output = DetectedObjects;

  YoloTranslator() = default;
  explicit YoloTranslator(const YoloOptions& options) : options_{options} {
    const detail::OptionCheck check{who};
    check.fraction("threshold", options.threshold);
    check.fraction("overlap", options.overlap);
    check.positive("most_objects", static_cast<double>(options.most_objects));
    if (options.size) use_size(*options.size);
  }

  void prepare(const Properties& properties) {
    class_names_ = detail::class_names_in(properties);
    const std::string_view output = detail::output_of(properties);
    if (!output.empty() && output != "detect")
      detail::reject(who, ": expected an export of YOLO v8 or 11 for detect, got one for ", output);
    const auto input = detail::image_input_in(properties);
    if (!options_.size && input && input->letterbox[0] != 0)
      use_size({input->letterbox[0], input->letterbox[1]});
  }

  [[nodiscard]] NDArray<Cpu> process_input(const Image& image) const {
    return pipeline_(image).expand_dims(0);
  }

  [[nodiscard]] DetectedObjects process_output(const NDList<Cpu>& outputs,
                                               const Image& image) const {
    const at::Tensor table = outputs.head().tensor().to(at::kFloat).contiguous();
    std::vector<DetectedObject> found = without_overlaps(candidates(table));
    for (DetectedObject& item : found) {
      item.class_name = item.index < std::ssize(class_names_) ? class_names_[item.index]
                                                              : std::to_string(item.index);
      item.box = letterbox_.restore(item.box, image.size());
    }
    return DetectedObjects{std::move(found)};
  }

 private:
  static constexpr std::string_view who = "YoloTranslator";

  static Letterbox letterbox_of(ImageSize size) {
    return Letterbox{size, Letterbox::usual_color, ResizeFilter::aliased_bilinear};
  }

  void use_size(ImageSize size) {
    letterbox_ = letterbox_of(size);
    pipeline_ = Pipeline{letterbox_};
  }

  /// Each anchor's best class, from rows of centre x, centre y, width, height and each class's
  /// score.
  [[nodiscard]] std::vector<DetectedObject> candidates(const at::Tensor& table) const {
    const std::int64_t classes = table.dim() == 3 && table.size(0) == 1 ? table.size(1) - 4 : 0;
    // YOLOv5 has its anchors first, and they far outnumber the classes.
    if (classes <= 0 ||
        (class_names_.empty() ? classes > table.size(2) : classes != std::ssize(class_names_)))
      detail::reject(
          who, ": expected an output of (1, 4 + ",
          class_names_.empty() ? "classes" : detail::text(class_names_.size(), " classes"),
          ", anchors), got ", detail::describe(table));
    const std::int64_t anchors = table.size(2);
    const at::Tensor best_scores = table.narrow(1, 4, classes).amax(1);
    const auto* best = best_scores.const_data_ptr<float>();
    std::vector<DetectedObject> found;
    for (std::int64_t anchor = 0; anchor < anchors; ++anchor) {
      if (!detail::is_finite(best[anchor]))
        detail::reject(who, ": expected finite scores, got ", best[anchor]);
      if (best[anchor] <= static_cast<float>(options_.threshold)) continue;
      const auto row = [column = table.const_data_ptr<float>() + anchor, anchors](std::int64_t i) {
        return column[i * anchors];
      };
      std::int64_t index = 0;
      while (row(4 + index) != best[anchor]) ++index;
      found.push_back(
          {"",
           best[anchor],
           index,
           {row(0) - row(2) / 2, row(1) - row(3) / 2, row(0) + row(2) / 2, row(1) + row(3) / 2}});
    }
    return found;
  }

  static double overlap(const BoundingBox& a, const BoundingBox& b) {
    const auto area = [](const BoundingBox& box) {
      return std::max(box.right - box.left, 0.0F) * std::max(box.bottom - box.top, 0.0F);
    };
    const float shared = area({std::max(a.left, b.left), std::max(a.top, b.top),
                               std::min(a.right, b.right), std::min(a.bottom, b.bottom)});
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
  }

  [[nodiscard]] std::vector<DetectedObject> without_overlaps(
      std::vector<DetectedObject> all) const {
    std::vector<DetectedObject> kept;
    for (const DetectedObject& item : DetectedObjects{std::move(all)}) {
      const auto hides = [&](const DetectedObject& likelier) {
        return likelier.index == item.index && overlap(likelier.box, item.box) > options_.overlap;
      };
      if (std::none_of(kept.begin(), kept.end(), hides)) kept.push_back(item);
      if (std::ssize(kept) == options_.most_objects) break;
    }
    return kept;
  }

  YoloOptions options_;
  Letterbox letterbox_ = letterbox_of(640);
  Pipeline pipeline_{letterbox_};
  std::vector<std::string> class_names_;
};

}  // namespace sconce

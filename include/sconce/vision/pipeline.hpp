#pragma once

#include <array>
#include <cmath>
#include <concepts>
#include <filesystem>
#include <functional>
#include <optional>
#include <sconce/core/buffer_pool.hpp>
#include <sconce/data/record.hpp>
#include <sconce/vision/canvas.hpp>
#include <sconce/vision/image_list.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// A `Pipeline`'s last step: (value - mean) / deviation for each channel. The defaults are
/// ImageNet's.
struct Normalize {
  std::array<float, 3> mean{0.485F, 0.456F, 0.406F};
  std::array<float, 3> deviation{0.229F, 0.224F, 0.225F};
};

/// A library transform, a function from an `Image` to an `Image`, `Normalize`, or `DecodeOptions`.
template <class T>
concept PipelineStep = std::same_as<T, Normalize> || std::same_as<T, DecodeOptions> ||
                       std::is_invocable_r_v<Image, const T&, const Image&>;

/// Takes a picture through transforms, to float32 (3, height, width) that is in [0, 1] unless it is
/// normalized. Given a file, it decodes only what the first crops and resize need.
class Pipeline {
 public:
  /// For `DataLoader`.
  static constexpr bool keeps_labels = true;
  [[nodiscard]] bool is_thread_safe() const { return only_own_steps_; }

  Pipeline() = default;
  template <PipelineStep... Steps>
  explicit Pipeline(Steps... steps) {
    (add(std::move(steps)), ...);
  }

  template <PipelineStep Step>
  Pipeline& add(Step step) {
    if constexpr (std::same_as<Step, DecodeOptions>) {
      decoding_ = step;
    } else {
      if (scaling_)
        detail::reject("Pipeline: expected Normalize to be the last step, got another after it");
      append(std::move(step));
    }
    return *this;
  }

  NDArray<Cpu> operator()(const Image& image) const { return run(detail::Canvas{image}); }
  NDArray<Cpu> operator()(const std::filesystem::path& file) const { return run(open(file)); }
  Record<> operator()(const LabelledImage& item) const { return {(*this)(item.image), item.label}; }
  Record<> operator()(const LabelledFile& item) const { return {(*this)(item.file), item.label}; }

  /// The labels are float32 (boxes, 5): class, left, top, right and bottom, in the result's pixels.
  Record<NDArray<Cpu>, NDArray<Cpu>> operator()(const AnnotatedFile& item) const {
    detail::Canvas canvas = open(item.file);
    const ImageSize size = canvas.size();
    if (item.size) check_proportions(item, *item.size, size);
    for (const auto& [label, box] : item.boxes)
      canvas.boxes().push_back({label, detail::moved(box, static_cast<double>(size.width),
                                                     static_cast<double>(size.height))});
    canvas.crop({0, 0, size.width, size.height});
    const NDArray<Cpu> picture = run(canvas);
    std::vector<float> rows;
    for (const auto& [label, box] : canvas.boxes())
      rows.insert(rows.end(),
                  {static_cast<float>(label), box.left, box.top, box.right, box.bottom});
    return {picture, create(rows, {std::ssize(canvas.boxes()), 5})};
  }

 private:
  void append(const Normalize& step) {
    kernels::PlaneScaling scaling;
    for (std::size_t channel = 0; channel < 3; ++channel) {
      detail::OptionCheck{"Normalize"}.non_negative("the size of the mean",
                                                    std::abs(step.mean[channel]));
      detail::OptionCheck{"Normalize"}.positive("deviation", step.deviation[channel]);
      scaling.mean[channel] = step.mean[channel];
      scaling.scale[channel] = 1 / step.deviation[channel];
    }
    scaling_ = scaling;
  }

  template <class Step>
  void append(Step step) {
    if constexpr (std::derived_from<Step, detail::ImageTransform<Step>>) {
      steps_.emplace_back([step](detail::Canvas& canvas) { step.apply(canvas); });
    } else {
      only_own_steps_ = false;
      steps_.emplace_back([step = std::move(step)](detail::Canvas& canvas) {
        const Image changed = step(Image{canvas.pixels()});
        if (!canvas.boxes().empty() && changed.size() != canvas.size())
          detail::reject("Pipeline: expected a step of your own to keep the size ", canvas.size(),
                         ", as boxes cannot follow it, got ", changed.size());
        canvas.replace(changed.pixels());
      });
    }
  }

  /// A picture that was only scaled since it was annotated still fits its boxes.
  static void check_proportions(const AnnotatedFile& item, ImageSize stated, ImageSize actual) {
    const auto ratio = [](ImageSize size) {
      return static_cast<double>(size.width) / static_cast<double>(size.height);
    };
    if (std::abs(ratio(stated) / ratio(actual) - 1) <= 0.02) return;
    detail::fail(item.name(), ": expected the annotations' size ", stated, ", got ", actual,
                 stated == ImageSize{actual.height, actual.width}
                     ? "; they may ignore its EXIF orientation"
                     : "");
  }

  [[nodiscard]] detail::Canvas open(const std::filesystem::path& file) const {
    return detail::Canvas{detail::ImageSource{file, decoding_}};
  }

  [[nodiscard]] NDArray<Cpu> run(detail::Canvas&& canvas) const { return run(canvas); }
  [[nodiscard]] NDArray<Cpu> run(detail::Canvas& canvas) const {
    for (const auto& step : steps_) step(canvas);
    const at::Tensor pixels = canvas.pixels();
    at::Tensor planes = pool_.empty({3, pixels.size(0), pixels.size(1)});
    detail::to_planes(pixels, planes, scaling_.value_or(kernels::PlaneScaling{}));
    return NDArray<Cpu>{std::move(planes)};
  }

  std::vector<std::function<void(detail::Canvas&)>> steps_;
  std::optional<kernels::PlaneScaling> scaling_;
  DecodeOptions decoding_;
  bool only_own_steps_ = true;
  detail::BufferPool pool_;
};

}  // namespace sconce

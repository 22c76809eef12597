#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <sconce/inference/image_input.hpp>
#include <sconce/io/json_file.hpp>
#include <sconce/vision/pipeline.hpp>
#include <sconce/vision/transforms.hpp>
#include <string>

namespace sconce {
namespace detail {

inline std::optional<ImageInput> image_input_in(const Properties& properties) {
  const auto found = properties.find(ImageInput::key);
  if (found == properties.end()) return std::nullopt;
  auto input = with_json(ImageInput::key, found->second,
                         [](const nlohmann::json& json) { return json.get<ImageInput>(); });
  if (input.format != ImageInput{}.format)
    fail(ImageInput::key, ": expected format 1, got ", input.format, ", from a newer Sconce");
  return input;
}

/// Drops the last column or row where a margin is odd, so that `CenterCrop` need not round.
struct EvenMargins : ImageTransform<EvenMargins> {
  ImageSize kept;

  void apply(Canvas& canvas) const {
    const auto [width, height] = canvas.size();
    canvas.crop({0, 0, width - std::max<std::int64_t>(width - kept.width, 0) % 2,
                 height - std::max<std::int64_t>(height - kept.height, 0) % 2});
  }
};

inline ImageInput usable_image_input(const Properties& properties) {
  const auto input = image_input_in(properties);
  if (input && input->unsupported.empty()) return *input;
  reject("Pipeline: expected a model whose files say how to prepare its pictures, got ",
         input ? "one that asks for " + input->unsupported : "one without",
         "; give the translator a Pipeline");
}

inline Normalize normalize_for(const ImageInput& input) {
  Normalize step;
  for (std::size_t channel = 0; channel < 3; ++channel) {
    step.mean[channel] = static_cast<float>(input.mean[channel]);
    step.deviation[channel] = static_cast<float>(input.deviation[channel]);
  }
  return step;
}

}  // namespace detail

/// The normalization that a model's files ask for, to end a pipeline of your own with.
inline Normalize normalize_for(const Properties& properties) {
  return detail::normalize_for(detail::usable_image_input(properties));
}

/// The preprocessing that a model's files ask for. It takes `model.properties()`.
inline Pipeline pipeline_for(const Properties& properties) {
  const detail::ImageInput input = detail::usable_image_input(properties);
  const std::map<std::string, ResizeFilter> filters{
      {"bilinear", ResizeFilter::bilinear},
      {"bicubic", ResizeFilter::bicubic},
      {"nearest", ResizeFilter::nearest},
      {"aliased_bilinear", ResizeFilter::aliased_bilinear}};
  detail::OptionCheck{"Pipeline"}.require(filters.contains(input.filter), "the model's filter",
                                          "bilinear, bicubic or nearest", input.filter);
  const ResizeFilter filter = filters.at(input.filter);
  const ImageSize crop{input.crop[0], input.crop[1]};
  Pipeline pipeline;
  if (input.resize[0] != 0) pipeline.add(Resize{{input.resize[0], input.resize[1]}, filter});
  if (input.short_side != 0) pipeline.add(ResizeShort{input.short_side, filter});
  if (input.letterbox[0] != 0)
    pipeline.add(
        Letterbox{{input.letterbox[0], input.letterbox[1]}, Letterbox::usual_color, filter});
  if (crop.width != 0 && input.crop_rounds_down) pipeline.add(detail::EvenMargins{.kept = crop});
  if (crop.width != 0) pipeline.add(CenterCrop{crop});
  return pipeline.add(detail::normalize_for(input));
}

}  // namespace sconce

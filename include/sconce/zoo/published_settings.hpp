#pragma once

// Labels and preprocessing, from the files that timm, transformers, Ultralytics and DJL write.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <sconce/inference/image_input.hpp>
#include <sconce/io/class_names.hpp>
#include <sconce/io/file_kind.hpp>
#include <sconce/io/json_file.hpp>
#include <sconce/zoo/imagenet_classes.hpp>
#include <string>
#include <vector>

namespace sconce::detail::published {

using Json = nlohmann::json;

/// From a list, or from an object whose keys are the classes' numbers.
inline void add_class_names(const Json& labels, Properties& properties) {
  std::vector<std::string> names(labels.size());
  for (std::size_t i = 0; i < names.size(); ++i)
    (labels.is_array() ? labels.at(i) : labels.at(std::to_string(i))).get_to(names[i]);
  properties.merge(class_properties(names));
}

/// Not `get`, which would make a huge or fractional number any other.
inline std::int64_t side_of(double pixels) {
  return pixels >= 1 && pixels <= 1e9 ? static_cast<std::int64_t>(pixels) : -1;
}

inline void add_timm(const Json& config, Properties& properties) {
  const Json& usual = config.at("pretrained_cfg");
  // timm leaves out the names of ImageNet's classes, as it has them itself.
  if (config.contains("label_names")) add_class_names(config["label_names"], properties);
  if (usual.value("tag", "").find("in1k") != std::string::npos &&
      config.value("num_classes", Json{}) == 1000)
    add_class_names(imagenet_classes(), properties);

  const auto [channels, height, width] = usual.at("input_size").get<std::array<double, 3>>();
  if (channels != 3)
    return ImageInput{.unsupported = text(channels, " channels")}.add_to(properties);
  const double kept = usual.value("crop_pct", 0.875);
  const std::string mode = usual.value("crop_mode", "center");
  ImageInput input{.filter = usual.value("interpolation", "bilinear"),
                   .crop = {side_of(width), side_of(height)},
                   .mean = usual.at("mean"),
                   .deviation = usual.at("std")};
  if (mode == "squash") {
    input.resize = {side_of(width / kept), side_of(height / kept)};
  } else if (mode == "center" && width == height) {
    input.short_side = side_of(width / kept);
  } else {
    input.unsupported = text("crop_mode ", mode, " for ", width, 'x', height);
  }
  input.add_to(properties);
}

inline void add_config(const Json& config, Properties& properties) {
  if (config.contains("id2label")) add_class_names(config["id2label"], properties);
  if (config.contains("pretrained_cfg")) add_timm(config, properties);
}

/// What a file leaves out depends on its processor's class. Only ViT's defaults are known here.
inline ImageInput read_processor(const Json& config) {
  const std::string type =
      config.value("image_processor_type", config.value("feature_extractor_type", "ViT"));
  const Json size = config.value("size", Json(224));
  const bool is_plain = config.contains("resample") && config.contains("image_mean") &&
                        config.contains("image_std") && size.is_object() &&
                        !size.contains("longest_edge") && !config.contains("crop_pct") &&
                        !config.value("do_pad", false) &&
                        !config.value("do_flip_channel_order", false);
  if (!type.starts_with("ViT") && !is_plain) return {.unsupported = type};
  const auto sides = [](const Json& given) {
    return given.is_object() ? std::array{side_of(given.at("width")), side_of(given.at("height"))}
                             : std::array{side_of(given), side_of(given)};
  };
  const Json resample = config.value("resample", Json(2));
  ImageInput input{.filter = text("resample ", resample), .crop_rounds_down = true};
  for (const auto& [number, filter] : {std::pair{0, "nearest"}, {2, "bilinear"}, {3, "bicubic"}}) {
    if (resample == number) input.filter = filter;
  }
  if (config.value("do_resize", true)) {
    if (size.contains("shortest_edge")) input.short_side = side_of(size["shortest_edge"]);
    if (input.short_side == 0) input.resize = sides(size);
  }
  if (config.value("do_center_crop", Json{}) == true) input.crop = sides(config.at("crop_size"));
  if (config.value("do_normalize", true)) {
    input.mean = config.value("image_mean", std::array{0.5, 0.5, 0.5});
    input.deviation = config.value("image_std", std::array{0.5, 0.5, 0.5});
  }
  const double scale =
      255 * (config.value("do_rescale", true) ? config.value("rescale_factor", 1 / 255.0) : 1);
  for (std::size_t channel = 0; channel < 3; ++channel)
    input.mean[channel] /= scale, input.deviation[channel] /= scale;
  return input;
}

inline void add_ultralytics(const Json& metadata, Properties& properties) {
  add_class_names(metadata.at("names"), properties);
  const auto [height, width] = metadata.at("imgsz").get<std::array<double, 2>>();
  const std::array size{side_of(width), side_of(height)};
  const std::string task = metadata.value("task", "detect");

  if (task == "classify") {
    ImageInput{.short_side = std::min(size[0], size[1]), .crop = size}.add_to(properties);
    properties.emplace(output_key, "probabilities");
  } else {
    ImageInput{.letterbox = size, .filter = "aliased_bilinear"}.add_to(properties);
    properties.emplace(output_key, metadata.value("end2end", false) ? "end-to-end " + task : task);
  }
}

/// What an export keeps inside its TorchScript file.
inline Properties export_metadata(const std::filesystem::path& program) {
  const std::string metadata = in_file(program, [&] {
    const InputFile file{program};
    const ZipReader zip{file};
    const std::string name = zip.in_root("extra/config.txt");
    return zip.contains(name) ? zip.contents(name) : "";
  });
  Properties properties;
  if (metadata.starts_with('{') && metadata.find("\"imgsz\"") != std::string::npos)
    with_json(text(program.string(), ": config.txt"), metadata,
              [&](const Json& json) { add_ultralytics(json, properties); });
  return properties;
}

/// Adds what the files in `folder` say, where `properties` does not say it already.
inline void add_companions(const std::filesystem::path& folder, Properties& properties) {
  if (const auto file = folder / "synset.txt"; exists(file))
    add_class_names(read_names(file), properties);
  if (const auto file = folder / "config.json"; exists(file))
    with_json_file(file, [&](const Json& config) { add_config(config, properties); });
  if (const auto file = folder / "preprocessor_config.json"; exists(file))
    with_json_file(file, [&](const Json& config) { read_processor(config).add_to(properties); });
}

}  // namespace sconce::detail::published

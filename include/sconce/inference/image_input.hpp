#pragma once

#include <array>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <sconce/core/properties.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// How a model wants its pictures, as its property holds it. Sizes are (width, height), and 0 means
/// that there is no such step.
struct ImageInput {
  static constexpr std::string_view key = "image_input";

  int format = 1;
  std::array<std::int64_t, 2> resize{};
  std::int64_t short_side = 0;
  std::array<std::int64_t, 2> letterbox{};
  std::string filter = "bilinear";
  std::array<std::int64_t, 2> crop{};
  /// Whether an odd margin's half is rounded down, and not to the even number.
  bool crop_rounds_down = false;
  std::array<double, 3> mean{0, 0, 0};
  std::array<double, 3> deviation{1, 1, 1};
  /// A step that the model's files ask for and Sconce lacks.
  std::string unsupported{};

  NLOHMANN_DEFINE_TYPE_INTRUSIVE_WITH_DEFAULT(ImageInput, format, resize, short_side, letterbox,
                                              filter, crop, crop_rounds_down, mean, deviation,
                                              unsupported)

  void add_to(Properties& properties) const {
    properties.emplace(key, nlohmann::json(*this).dump());
  }
};

/// A property that says what the outputs are: "probabilities", or a task such as "segment".
inline constexpr std::string_view output_key = "output";

inline std::string_view output_of(const Properties& properties) {
  const auto found = properties.find(output_key);
  return found == properties.end() ? std::string_view{} : found->second;
}

}  // namespace sconce::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <sconce/vision/pixels.hpp>
#include <string_view>

namespace sconce::detail {

inline constexpr std::string_view exif_prefix{"Exif\0\0", 6};

/// The orientation in a block of EXIF. As in every viewer, a damaged block means upright.
inline Orientation exif_orientation(std::string_view exif) {
  if (exif.starts_with(exif_prefix)) exif.remove_prefix(exif_prefix.size());
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return {};
  const auto number = [&](std::size_t at, std::size_t bytes) {
    std::size_t value = 0;
    for (std::size_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8U | static_cast<std::uint8_t>(exif[at + (big_endian ? i : bytes - 1 - i)]);
    return value;
  };
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  const std::size_t directory = number(4, 4);
  for (std::size_t entry = 0; entry < number(directory, 2); ++entry) {
    const std::size_t at = directory + 2 + 12 * entry;
    if (number(at, 2) != orientation_tag) continue;
    const std::size_t code = number(at + 8, number(at + 2, 2) == long_type ? 4 : 2);
    return {.mirror_x = code == 2 || code == 3 || code == 7 || code == 8,
            .mirror_y = code == 3 || code == 4 || code == 6 || code == 7,
            .transpose = code >= 5 && code <= 8};
  }
  return {};
}

}  // namespace sconce::detail

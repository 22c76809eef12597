#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <sconce/io/read_file.hpp>
#include <string>
#include <string_view>

namespace sconce {

enum class ImageFormat : std::uint8_t { jpeg, png, webp };

namespace detail {

/// How much of a file's start tells its format.
inline constexpr std::size_t signature_bytes = 12;

inline std::optional<ImageFormat> format_of_content(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return ImageFormat::jpeg;
  if (bytes.starts_with("\x89PNG")) return ImageFormat::png;
  if (bytes.size() >= signature_bytes && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WEBP")
    return ImageFormat::webp;
  return std::nullopt;
}

/// Says what a file of none of those formats seems to be.
inline std::string_view other_content(std::string_view bytes) {
  if (bytes.starts_with("GIF8")) return "a GIF";
  if (bytes.starts_with("BM")) return "a BMP";
  if (bytes.starts_with("II*") || bytes.starts_with(std::string_view{"MM\0*", 4})) return "a TIFF";
  if (bytes.size() >= 8 && bytes.substr(4, 4) == "ftyp")
    return "a HEIC or AVIF picture, or a video";
  return describe_unknown(bytes);
}

inline std::optional<ImageFormat> format_of_name(const std::filesystem::path& path) {
  const std::string extension = lower_ascii(path.extension().string());
  if (extension == ".jpg" || extension == ".jpeg" || extension == ".jpe" || extension == ".jfif")
    return ImageFormat::jpeg;
  if (extension == ".png") return ImageFormat::png;
  return extension == ".webp" ? std::optional{ImageFormat::webp} : std::nullopt;
}

}  // namespace detail
}  // namespace sconce

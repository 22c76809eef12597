#pragma once

// Finding the pictures in a folder.

#include <algorithm>
#include <array>
#include <filesystem>
#include <sconce/vision/image_format.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sconce {
namespace detail {

/// Without clutter, in the order of their names' bytes.
inline std::vector<std::filesystem::directory_entry> entries_of(
    std::string_view who, const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::directory_entry> entries;
  for (const auto& entry : std::filesystem::directory_iterator{folder, error}) {
    if (!is_clutter(entry.path().filename().string())) entries.push_back(entry);
  }
  if (error) fail(who, ": expected a folder at ", folder, ", got: ", error.message());
  std::sort(entries.begin(), entries.end(),
            [](const auto& a, const auto& b) { return a.path().native() < b.path().native(); });
  return entries;
}

class ImageFinder {
 public:
  ImageFinder(std::string_view who, bool skip_unsupported)
      : who_{who}, skip_unsupported_{skip_unsupported} {}

  /// The pictures in `folder`, and then those in the folders inside it.
  std::vector<std::filesystem::path> find(const std::filesystem::path& folder) {
    search(folder);
    return std::exchange(found_, {});
  }

 private:
  void search(const std::filesystem::path& folder) {
    const auto entries = entries_of(who_, folder);
    // A link may lead back to a folder that is being searched.
    const std::filesystem::path real = std::filesystem::canonical(folder);
    if (std::find(open_.begin(), open_.end(), real) != open_.end()) return;
    open_.push_back(real);
    std::error_code broken_link;
    for (const auto& entry : entries) {
      if (!entry.is_directory(broken_link) && is_picture(entry)) found_.push_back(entry.path());
    }
    for (const auto& entry : entries) {
      if (entry.is_directory(broken_link)) search(entry.path());
    }
    open_.pop_back();
  }

  [[nodiscard]] bool is_picture(const std::filesystem::directory_entry& entry) const {
    const std::filesystem::path& path = entry.path();
    if (format_of_name(path)) return true;
    constexpr std::array<std::string_view, 10> unsupported{
        ".bmp", ".gif", ".tif", ".tiff", ".heic", ".heif", ".avif", ".jxl", ".ppm", ".pgm"};
    const bool is_other = std::find(unsupported.begin(), unsupported.end(),
                                    lower_ascii(path.extension().string())) != unsupported.end();
    std::error_code broken_link;
    if ((path.has_extension() && !is_other) || !entry.is_regular_file(broken_link)) return false;
    if (format_of_content(read_file(path, signature_bytes, signature_bytes))) return true;
    // Passing over it in silence could lose half of a phone's photos.
    if (is_other && !skip_unsupported_)
      fail(who_, ": expected JPEG, PNG or WebP pictures, got ", path,
           "; convert it, or set skip_unsupported");
    return false;
  }

  std::string_view who_;
  bool skip_unsupported_;
  std::vector<std::filesystem::path> open_;
  std::vector<std::filesystem::path> found_;
};

}  // namespace detail

/// The pictures under `folder`, found as `ImageFolder` finds them. Throws if there are none.
inline std::vector<std::filesystem::path> image_files(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> files = detail::ImageFinder{"image_files", false}.find(folder);
  if (files.empty()) detail::fail("image_files: expected pictures in ", folder, ", got none");
  return files;
}

}  // namespace sconce

#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <sconce/ndarray/ndarray.hpp>
#include <sconce/vision/drawing.hpp>
#include <sconce/vision/image_source.hpp>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace sconce {

struct EncodeOptions {
  /// For JPEG and WebP, from 1 to 100. A WebP of 100 is lossless, as every PNG is.
  int quality = 90;
};

/// An upright picture in 8-bit RGB. Copies share the pixels, and no transform changes them.
class Image {
 public:
  /// Reads a JPEG, PNG or WebP, whatever its name, and applies its EXIF orientation.
  static Image from_file(const std::filesystem::path& path, const DecodeOptions& options = {}) {
    return Image{detail::ImageSource{path, options}.read()};
  }

  /// As `from_file`, for a file's contents.
  static Image from_bytes(std::string_view bytes, const DecodeOptions& options = {}) {
    return Image{detail::ImageSource{"Image", std::string{bytes}, options}.read()};
  }
  static Image from_bytes(std::span<const std::uint8_t> bytes, const DecodeOptions& options = {}) {
    return from_bytes({reinterpret_cast<const char*>(bytes.data()), bytes.size()}, options);
  }

  /// A copy of bytes (height, width, channels), or of floats in [0, 1] (channels, height, width).
  /// There may be 1, 3 or 4 channels, or no such axis; alpha is dropped.
  template <Device D>
  static Image from_array(const NDArray<D>& array) {
    return from_tensor(array.to(Cpu{}).tensor().detach());
  }

  /// For the transforms.
  explicit Image(at::Tensor pixels) : pixels_{std::move(pixels)} {
    if (!pixels_.defined() || !detail::is_plain_cpu(pixels_, at::kByte) || pixels_.dim() != 3 ||
        pixels_.size(2) != 3 || pixels_.numel() == 0)
      detail::reject("Image: expected uint8 (height, width, 3), got ", detail::describe(pixels_));
    if (pixels_.stride(1) != 3 || pixels_.stride(2) != 1) pixels_ = pixels_.contiguous();
  }
  [[nodiscard]] const at::Tensor& pixels() const { return pixels_; }

  [[nodiscard]] std::int64_t width() const { return pixels_.size(1); }
  [[nodiscard]] std::int64_t height() const { return pixels_.size(0); }
  [[nodiscard]] ImageSize size() const { return {width(), height()}; }

  /// uint8 (height, width, 3), contiguous. It may alias the pixels.
  [[nodiscard]] NDArray<Cpu> to_array() const { return NDArray<Cpu>{pixels_.contiguous().alias()}; }

  /// Outlines and labels each object. Copies of the picture stay as they were.
  void draw_bounding_boxes(const DetectedObjects& found) {
    pixels_ = pixels_.clone(c10::MemoryFormat::Contiguous);
    detail::BoxPainter{pixels_}.draw(found);
  }

  /// The contents of a file of `format`.
  [[nodiscard]] std::string encode(ImageFormat format, const EncodeOptions& options = {}) const {
    detail::OptionCheck{"Image"}.require(options.quality >= 1 && options.quality <= 100, "quality",
                                         "from 1 to 100", options.quality);
    const at::Tensor dense = pixels_.contiguous();
    if (format == ImageFormat::png) return detail::encode_png(dense);
    return format == ImageFormat::jpeg ? detail::encode_jpeg(dense, options.quality)
                                       : detail::encode_webp(dense, options.quality);
  }

  /// Writes the format that the extension names. The file appears whole or not at all.
  void save(const std::filesystem::path& path, const EncodeOptions& options = {}) const {
    const auto format = detail::format_of_name(path);
    if (!format)
      detail::reject("Image::save: expected a name that ends in .png, .jpg or .webp, got ", path);
    const std::string bytes = encode(*format, options);
    detail::AtomicFile file{path};
    file.write(bytes);
    file.commit();
  }

 private:
  static Image from_tensor(const at::Tensor& array) {
    const bool is_float = array.is_floating_point();
    const std::int64_t axis = is_float ? 0 : 2;
    const at::Tensor full = array.dim() == 2 ? array.unsqueeze(axis) : array;
    const std::int64_t channels = full.dim() == 3 && full.numel() > 0 ? full.size(axis) : 0;
    if ((!is_float && array.scalar_type() != at::kByte) ||
        (channels != 1 && channels != 3 && channels != 4)) {
      detail::reject(
          "Image::from_array: expected uint8 (height, width, channels) or floats (channels, "
          "height, width), with 1, 3 or 4 channels, got ",
          detail::describe(array));
    }
    const at::Tensor rgb =
        channels == 1 ? full.repeat_interleave(3, axis) : full.narrow(axis, 0, 3);
    if (!is_float) return Image{rgb.clone(c10::MemoryFormat::Contiguous)};
    const auto [low, high] = rgb.aminmax();
    for (const double value : {low.item<double>(), high.item<double>()}) {
      constexpr double rounding = 1e-3;
      detail::OptionCheck{"Image::from_array"}.require(value >= -rounding && value <= 1 + rounding,
                                                       "floats", "in [0, 1]", value);
    }
    return Image{detail::from_planes(rgb.to(at::kFloat).contiguous())};
  }

  at::Tensor pixels_;
};

}  // namespace sconce

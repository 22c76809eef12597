#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <sconce/io/input_file.hpp>
#include <sconce/vision/image_format.hpp>
#include <sconce/vision/jpeg.hpp>
#include <sconce/vision/png.hpp>
#include <sconce/vision/resample.hpp>
#include <sconce/vision/webp.hpp>
#include <stdexcept>
#include <string>
#include <utility>

namespace sconce {

struct DecodeOptions {
  /// A larger picture is refused from its header.
  std::int64_t most_pixels = detail::usual_most_pixels;
};

namespace detail {

/// The `wanted` part of the `from` part of a picture, stretched to `size`.
struct Resizing {
  Region from;
  ImageSize size;
  Region wanted;
  ResizeFilter filter;
};

/// An upright picture that is read once. A JPEG is decoded only then, so that a resize can take its
/// rows as they come, and only those it needs.
class ImageSource {
 public:
  explicit ImageSource(at::Tensor pixels) : pixels_{std::move(pixels)} {}

  ImageSource(const std::filesystem::path& file, const DecodeOptions& options)
      : ImageSource{file.string(), read_file(file, most_file_bytes), options} {}

  /// Errors start with `name`.
  ImageSource(std::string name, std::string bytes, const DecodeOptions& options)
      : name_{std::move(name)} {
    OptionCheck{"Image"}.positive("most_pixels", static_cast<double>(options.most_pixels));
    in_file(name_, [&] {
      const auto format = format_of_content(bytes);
      if (!format) fail("expected a JPEG, PNG or WebP, got ", other_content(bytes));
      if (format == ImageFormat::jpeg) {
        jpeg_ = std::make_unique<Jpeg>(std::move(bytes), options.most_pixels);
      } else {
        pixels_ = format == ImageFormat::png ? PngReader{bytes}.read(options.most_pixels)
                                             : read_webp(bytes, options.most_pixels);
      }
    });
  }

  [[nodiscard]] ImageSize size() const {
    return jpeg_ ? jpeg_->reader.orientation().upright(jpeg_->reader.size()) : size_of(pixels_);
  }

  at::Tensor read() {
    return jpeg_ ? in_file(name_,
                           [&] {
                             return jpeg_->reader.orientation().upright(jpeg_->reader.read_all());
                           })
                 : pixels_;
  }

  at::Tensor read(const Resizing& plan) {
    Taps across{{plan.from.left, plan.from.width},
                plan.size.width,
                {plan.wanted.left, plan.wanted.width},
                plan.filter};
    Taps down{{plan.from.top, plan.from.height},
              plan.size.height,
              {plan.wanted.top, plan.wanted.height},
              plan.filter};
    if (!jpeg_) {
      const auto row_at = [&](std::int64_t y) {
        return row_of(pixels_, down.used().begin + y) + 3 * across.used().begin;
      };
      return resample(row_at, across, down, plan.filter, false);
    }
    // Turning the small result is far cheaper than turning the photo.
    JpegReader& reader = jpeg_->reader;
    const Orientation turn = reader.orientation();
    if (turn.transpose) std::swap(across, down);
    if (turn.mirror_x) across.mirror(reader.size().width);
    if (turn.mirror_y) down.mirror(reader.size().height);
    return in_file(name_, [&] {
      reader.start({across.used().begin, down.used().begin, across.used().size, down.used().size},
                   down.view().count);
      const at::Tensor stored = resample([&](std::int64_t y) { return reader.row(y); }, across,
                                         down, plan.filter, turn.transpose);
      reader.finish();
      return turn.upright(stored);
    });
  }

 private:
  static constexpr std::uintmax_t most_file_bytes = 4'000'000'000;

  struct Jpeg {
    Jpeg(std::string file, std::int64_t most_pixels)
        : bytes{std::move(file)}, reader{bytes, most_pixels} {}
    std::string bytes;
    JpegReader reader;
  };

  std::filesystem::path name_;
  at::Tensor pixels_;
  std::unique_ptr<Jpeg> jpeg_;
};

}  // namespace detail
}  // namespace sconce

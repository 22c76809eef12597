#pragma once

#include <png.h>

#include <cstdint>
#include <sconce/vision/exif.hpp>
#include <sconce/vision/long_jump.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// Reads any PNG as Pillow converts it to RGB: without alpha or gamma, and 16 bits by their high
/// byte.
class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_{bytes} {
    if (info_ == nullptr) throw std::bad_alloc{};
  }
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  at::Tensor read(std::int64_t most_pixels) {
    jump_.run([&] {
      png_set_read_fn(png_, this, &supply);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      // Text and colour profiles are not used, and may be compressed a thousandfold.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER,
                                  reinterpret_cast<png_const_bytep>("zTXt\0iTXt\0iCCP"), 3);
      png_read_info(png_, info_);
    });
    const ImageSize size{png_get_image_width(png_, info_), png_get_image_height(png_, info_)};
    check_declared_size(size, most_pixels);

    const at::Tensor pixels = empty_pixels(size);
    jump_.run([&] {
      png_set_expand(png_);
      png_set_strip_16(png_);
      png_set_strip_alpha(png_);
      png_set_gray_to_rgb(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (std::int64_t line = 0; line < passes * size.height; ++line)
        png_read_row(png_, row_of(pixels, line % size.height), nullptr);
      png_read_end(png_, info_);
    });
    png_uint_32 length = 0;
    png_bytep exif = nullptr;
    png_get_eXIf_1(png_, info_, &length, &exif);
    return exif_orientation({reinterpret_cast<const char*>(exif), length}).upright(pixels);
  }

 private:
  static PngReader& self(png_structp png) {
    return *static_cast<PngReader*>(png_get_error_ptr(png));
  }
  static void leave(png_structp png, const char* cause) { self(png).jump_.leave(cause); }
  static void ignore(png_structp /*png*/, const char* /*warning*/) {}

  static void supply(png_structp png, png_bytep to, std::size_t count) {
    std::string_view& rest = self(png).rest_;
    if (count > rest.size()) leave(png, "Premature end of file");
    rest.remove_prefix(rest.copy(reinterpret_cast<char*>(to), count));
  }

  std::string_view rest_;
  LongJump jump_{"expected a whole PNG, got: "};
  png_structp png_ = png_create_read_struct(PNG_LIBPNG_VER_STRING, this, &leave, &ignore);
  png_infop info_ = png_create_info_struct(png_);
};

inline std::string encode_png(const at::Tensor& pixels) {
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(pixels.size(1));
  image.height = static_cast<png_uint_32>(pixels.size(0));
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.const_data_ptr(), 0,
                                nullptr) == 0)
    fail("cannot encode a PNG: ", image.message);
  return bytes.substr(0, size);
}

}  // namespace sconce::detail

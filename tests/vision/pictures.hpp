#pragma once

#include <sconce/vision.hpp>

#include "../support.hpp"

namespace testing {

inline sconce::Image noise(std::int64_t width, std::int64_t height) {
  return sconce::Image::from_array(wrap(torch::randint(256, {height, width, 3}, torch::kByte)));
}

/// A picture that lossy formats keep well.
inline sconce::Image gradient(std::int64_t width, std::int64_t height) {
  const at::Tensor x = torch::linspace(0, 1, width).expand({height, width});
  const at::Tensor y = torch::linspace(0, 1, height).unsqueeze(1).expand({height, width});
  return sconce::Image::from_array(wrap(torch::stack({x, y, (1 - x) * y})));
}

/// The largest difference between bytes, or 256 for another shape.
inline int gap(const sconce::Image& image, const at::Tensor& expected) {
  if (image.pixels().sizes() != expected.sizes()) return 256;
  return (image.pixels().to(torch::kInt) - expected.to(torch::kInt)).abs().max().item<int>();
}
inline int gap(const sconce::Image& image, const sconce::Image& expected) {
  return gap(image, expected.pixels());
}

inline std::string big_endian(std::size_t value, int bytes) {
  std::string result;
  while (bytes-- > 0) result += static_cast<char>(value >> (8 * bytes));
  return result;
}

inline std::string exif(int orientation) {
  return "MM" + big_endian(42, 2) + big_endian(8, 4) + big_endian(1, 2) + big_endian(0x112, 2) +
         big_endian(3, 2) + big_endian(1, 4) + big_endian(orientation, 2) + big_endian(0, 6);
}

struct JpegForm {
  J_COLOR_SPACE given = JCS_RGB;
  J_COLOR_SPACE stored = JCS_YCbCr;
  int across = 2;
  int down = 2;
  bool progressive = false;
  int orientation = 1;
};

/// A JPEG of bytes (height, width, channels).
inline std::string jpeg_of(const at::Tensor& samples, const JpegForm& form = {}) {
  const at::Tensor dense = samples.contiguous();
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = dense.size(0);
  info.image_width = dense.size(1);
  info.input_components = static_cast<int>(dense.size(2));
  info.in_color_space = form.given;
  jpeg_set_defaults(&info);
  jpeg_set_colorspace(&info, form.stored);
  jpeg_set_quality(&info, 98, TRUE);
  info.comp_info[0].h_samp_factor = form.across;
  info.comp_info[0].v_samp_factor = form.down;
  if (form.progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  const std::string marker = std::string{"Exif\0\0", 6} + exif(form.orientation);
  jpeg_write_marker(&info, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                    marker.size());
  while (info.next_scanline < info.image_height) {
    auto* row = dense[info.next_scanline].mutable_data_ptr<std::uint8_t>();
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file{reinterpret_cast<const char*>(bytes), size};
  std::free(bytes);
  return file;
}

}  // namespace testing

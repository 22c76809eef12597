#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <sconce/vision/exif.hpp>
#include <sconce/vision/long_jump.hpp>
#include <string>
#include <string_view>
#include <vector>

// clang-format off: these need <cstdio> first, and in this order.
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace sconce::detail {

/// One of libjpeg's two kinds of state, with errors as exceptions.
template <class Info>
struct JpegCodec {
  explicit JpegCodec(std::string_view context) : jump{context} {
    info.err = jpeg_std_error(&errors);
    info.client_data = &jump;
    errors.error_exit = &leave;
  }
  JpegCodec(const JpegCodec&) = delete;
  JpegCodec& operator=(const JpegCodec&) = delete;
  ~JpegCodec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(&info)); }

  static void leave(j_common_ptr state) {
    std::array<char, JMSG_LENGTH_MAX> cause{};
    state->err->format_message(state, cause.data());
    static_cast<LongJump*>(state->client_data)->leave(cause.data());
  }

  Info info{};
  jpeg_error_mgr errors{};
  LongJump jump;
};

/// Reads a JPEG's stored rows from the top down, with the settings that Pillow uses.
class JpegReader {
 public:
  /// Reads only the header. `bytes` must outlive the reader.
  JpegReader(std::string_view bytes, std::int64_t most_pixels) {
    codec_.errors.emit_message = &warn;
    progress_.progress_monitor = &limit_scans;
    codec_.jump.run([&] {
      jpeg_create_decompress(&info_);
      info_.progress = &progress_;
      jpeg_mem_src(&info_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&info_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&info_, TRUE);
    });
    check_declared_size(size(), most_pixels);
    for (const auto* marker = info_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data{reinterpret_cast<const char*>(marker->data), marker->data_length};
      if (!data.starts_with(exif_prefix)) continue;
      orientation_ = exif_orientation(data);
      break;
    }
    info_.out_color_space = info_.num_components == 4 ? JCS_CMYK : JCS_RGB;
  }

  [[nodiscard]] ImageSize size() const { return {info_.image_width, info_.image_height}; }
  [[nodiscard]] Orientation orientation() const { return orientation_; }

  at::Tensor read_all() {
    at::Tensor pixels = empty_pixels(size());
    start({0, 0, size().width, size().height}, 1);
    for (std::int64_t y = 0; y < size().height; ++y) read_row(row_of(pixels, y));
    finish();
    return pixels;
  }

  /// Leaves out most of the work on what is outside `region`. The last `kept` rows stay valid.
  void start(const Region& region, std::int64_t kept) {
    // Chroma is smoothed with its neighbours, so the outermost columns of a crop would differ.
    constexpr std::int64_t margin = 8;
    auto left = static_cast<JDIMENSION>(std::max<std::int64_t>(region.left - margin, 0));
    auto width =
        static_cast<JDIMENSION>(std::min(region.left + region.width + margin, size().width) - left);
    codec_.jump.run([&] {
      jpeg_start_decompress(&info_);
      // Blocks of a file whose scans are incomplete are smoothed over a far wider margin.
      if (is_smoothed()) left = 0, width = info_.output_width;
      jpeg_crop_scanline(&info_, &left, &width);
      if (region.top > 0) jpeg_skip_scanlines(&info_, static_cast<JDIMENSION>(region.top));
    });
    skipped_bytes_ = 3 * (region.left - left);
    top_ = region.top;
    kept_ = kept;
    row_bytes_ = 3 * std::int64_t{width};
    rows_.resize(kept * row_bytes_);
    if (info_.out_color_space == JCS_CMYK) inks_.resize(4 * std::size_t{width});
  }

  /// Row `y` of the region.
  const std::uint8_t* row(std::int64_t y) {
    const auto place = [&](std::int64_t line) { return rows_.data() + line % kept_ * row_bytes_; };
    while (info_.output_scanline <= top_ + y) read_row(place(info_.output_scanline));
    return place(top_ + y) + skipped_bytes_;
  }

  /// Goes on to the end of the file, so that damage is found wherever it is.
  void finish() {
    const JDIMENSION rest = info_.output_height - info_.output_scanline;
    // Skipping the last row too would skip all reading.
    if (rest > 1) codec_.jump.run([&] { jpeg_skip_scanlines(&info_, rest - 1); });
    if (rest > 0) read_row(rows_.data());
    codec_.jump.run([&] { jpeg_finish_decompress(&info_); });
  }

 private:
  using Codec = JpegCodec<jpeg_decompress_struct>;

  /// libjpeg would fill what it cannot read with grey, and carry on.
  static void warn(j_common_ptr state, int level) {
    const auto& info = *reinterpret_cast<j_decompress_ptr>(state);
    const int code = state->err->msg_code;
    if (level >= 0 || code == JWRN_ADOBE_XFORM || code == JWRN_JFIF_MAJOR ||
        code == JWRN_NOT_SEQUENTIAL)
      return;
    if (code == JWRN_EXTRANEOUS_DATA && is_padding(info, state->err->msg_parm.i[0])) return;
    Codec::leave(state);
  }

  /// Cameras leave stray bytes in headers and pad their scans. Other data left over from a scan
  /// means that its decoding went astray.
  static bool is_padding(const jpeg_decompress_struct& info, int count) {
    constexpr int few = 8;
    if (info.input_scan_number == 0 || count <= few) return true;
    const JOCTET* end = info.src->next_input_byte;
    return std::all_of(end - (count - few), end,
                       [](JOCTET byte) { return byte == 0 || byte == 0xFF; });
  }

  /// Each scan is a pass over the whole image, and can take only a few bytes.
  static void limit_scans(j_common_ptr state) {
    constexpr int most_scans = 500;
    if (reinterpret_cast<j_decompress_ptr>(state)->input_scan_number > most_scans)
      static_cast<LongJump*>(state->client_data)->leave("more than 500 scans");
  }

  [[nodiscard]] bool is_smoothed() const {
    for (int component = 0; info_.coef_bits != nullptr && component < info_.num_components;
         ++component) {
      const int* bits = info_.coef_bits[component];
      if (std::any_of(bits, bits + DCTSIZE2, [](int missing) { return missing != 0; })) return true;
    }
    return false;
  }

  void read_row(std::uint8_t* rgb) {
    JSAMPROW target = inks_.empty() ? rgb : inks_.data();
    codec_.jump.run([&] { jpeg_read_scanlines(&info_, &target, 1); });
    // Adobe's files, and so all, store each ink as the light that it leaves.
    for (std::size_t i = 0; i < inks_.size(); i += 4) {
      const int light = inks_[i + 3];
      for (std::size_t ink = 0; ink < 3; ++ink)
        *rgb++ = static_cast<std::uint8_t>((inks_[i + ink] * light + 127) / 255);
    }
  }

  Codec codec_{"expected a whole JPEG, got: "};
  jpeg_decompress_struct& info_ = codec_.info;
  jpeg_progress_mgr progress_{};
  Orientation orientation_;
  std::vector<std::uint8_t> rows_;
  std::vector<std::uint8_t> inks_;
  std::int64_t top_ = 0;
  std::int64_t kept_ = 1;
  std::int64_t row_bytes_ = 0;
  std::int64_t skipped_bytes_ = 0;
};

inline std::string encode_jpeg(const at::Tensor& pixels, int quality) {
  JpegCodec<jpeg_compress_struct> codec{"cannot encode a JPEG: "};
  jpeg_compress_struct& info = codec.info;
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  codec.jump.run([&] {
    jpeg_create_compress(&info);
    info.image_width = static_cast<JDIMENSION>(pixels.size(1));
    info.image_height = static_cast<JDIMENSION>(pixels.size(0));
    info.input_components = 3;
    info.in_color_space = JCS_RGB;
    jpeg_set_defaults(&info);
    jpeg_set_quality(&info, quality, TRUE);
    jpeg_mem_dest(&info, &bytes, &size);
    jpeg_start_compress(&info, TRUE);
    while (info.next_scanline < info.image_height) {
      JSAMPROW row = row_of(pixels, info.next_scanline);
      jpeg_write_scanlines(&info, &row, 1);
    }
    jpeg_finish_compress(&info);
  });
  const std::unique_ptr<unsigned char, decltype(&std::free)> owned{bytes, &std::free};
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace sconce::detail

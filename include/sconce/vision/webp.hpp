#pragma once

#include <webp/decode.h>
#include <webp/demux.h>
#include <webp/encode.h>

#include <cstdint>
#include <memory>
#include <sconce/vision/exif.hpp>
#include <string>
#include <string_view>

namespace sconce::detail {

/// The picture, or an animation's first frame, without alpha.
inline at::Tensor read_webp(std::string_view bytes, std::int64_t most_pixels) {
  const auto require = [](bool holds) {
    if (!holds) fail("expected a whole WebP, got a truncated or damaged one");
  };
  const WebPData data{reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size()};
  const std::unique_ptr<WebPDemuxer, decltype(&WebPDemuxDelete)> file{WebPDemux(&data),
                                                                      &WebPDemuxDelete};
  require(file != nullptr);
  const ImageSize size{WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_WIDTH),
                       WebPDemuxGetI(file.get(), WEBP_FF_CANVAS_HEIGHT)};
  check_declared_size(size, most_pixels);

  WebPIterator frame{};
  require(WebPDemuxGetFrame(file.get(), 1, &frame) != 0 &&
          frame.x_offset + frame.width <= size.width &&
          frame.y_offset + frame.height <= size.height);
  const at::Tensor pixels = empty_pixels(size);
  if (ImageSize{frame.width, frame.height} != size) pixels.zero_();
  const std::int64_t offset = frame.y_offset * pixels.stride(0) + 3 * frame.x_offset;
  require(WebPDecodeRGBInto(frame.fragment.bytes, frame.fragment.size, row_of(pixels, 0) + offset,
                            pixels.numel() - offset,
                            static_cast<int>(pixels.stride(0))) != nullptr);

  WebPChunkIterator exif{};
  WebPDemuxGetChunk(file.get(), "EXIF", 1, &exif);
  return exif_orientation({reinterpret_cast<const char*>(exif.chunk.bytes), exif.chunk.size})
      .upright(pixels);
}

/// A quality of 100 is lossless.
inline std::string encode_webp(const at::Tensor& pixels, int quality) {
  const ImageSize size = size_of(pixels);
  if (std::max(size.width, size.height) > WEBP_MAX_DIMENSION)
    fail("cannot encode a WebP: expected sides of at most ", WEBP_MAX_DIMENSION, ", got ", size);
  const auto width = static_cast<int>(size.width);
  const auto height = static_cast<int>(size.height);
  std::uint8_t* bytes = nullptr;
  const std::size_t count =
      quality == 100 ? WebPEncodeLosslessRGB(row_of(pixels, 0), width, height, 3 * width, &bytes)
                     : WebPEncodeRGB(row_of(pixels, 0), width, height, 3 * width,
                                     static_cast<float>(quality), &bytes);
  const std::unique_ptr<std::uint8_t, decltype(&WebPFree)> owned{bytes, &WebPFree};
  if (count == 0) fail("cannot encode a WebP of ", size);
  return {reinterpret_cast<const char*>(bytes), count};
}

}  // namespace sconce::detail

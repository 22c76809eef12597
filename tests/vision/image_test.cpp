#include <zlib.h>

#include "pictures.hpp"

using namespace sconce;
using namespace testing;
using namespace std::string_literals;

namespace {

constexpr std::array formats{ImageFormat::jpeg, ImageFormat::png, ImageFormat::webp};

std::string chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return big_endian(data.size(), 4) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()), 4);
}

/// A PNG of one row, written from the specification.
std::string png_of(std::size_t width, int depth, int color_type, const std::string& row,
                   const std::string& chunks = "", std::size_t height = 1) {
  const std::string filtered = '\0' + row;
  std::string packed(compressBound(filtered.size()), '\0');
  uLongf size = packed.size();
  compress(reinterpret_cast<Bytef*>(packed.data()), &size,
           reinterpret_cast<const Bytef*>(filtered.data()), filtered.size());
  const std::string header = big_endian(width, 4) + big_endian(height, 4) + big_endian(depth, 1) +
                             big_endian(color_type, 1) + big_endian(0, 3);
  return "\x89PNG\r\n\x1a\n" + chunk("IHDR", header) + chunks +
         chunk("IDAT", packed.substr(0, size)) + chunk("IEND", "");
}

std::vector<int> values(const std::string& file) {
  return Image::from_bytes(file).to_array().to_vector<int>();
}

}  // namespace

TEST_CASE("every kind of PNG gives three channels of eight bits") {
  const std::vector black_white{0, 0, 0, 255, 255, 255};
  CHECK(values(png_of(2, 1, 0, "\x40")) == black_white);
  CHECK(values(png_of(2, 2, 0, "\x60")) == std::vector{85, 85, 85, 170, 170, 170});
  CHECK(values(png_of(2, 16, 0, "\0\xF0\xFF\x01"s)) == black_white);
  CHECK(values(png_of(2, 8, 4, "\0\x80\xFF\0"s)) == black_white);
  const std::vector one_two_three{1, 2, 3};
  CHECK(values(png_of(1, 8, 6, "\1\2\3\0"s)) == one_two_three);
  CHECK(values(png_of(1, 16, 2, "\1\7\2\7\3\7", chunk("gAMA", big_endian(100000, 4)))) ==
        one_two_three);
  CHECK(values(png_of(1, 4, 3, "\x10", chunk("PLTE", "abc\1\2\3") + chunk("tRNS", "\0\0"s))) ==
        one_two_three);
  CHECK(Image::from_bytes(png_of(2, 1, 0, "\x40", chunk("eXIf", exif(6)))).size() ==
        ImageSize{1, 2});
}

TEST_CASE("every kind of JPEG gives its colours") {
  const at::Tensor rgb = gradient(67, 45).pixels();
  for (const JpegForm& form : {JpegForm{},
                               {.across = 1, .down = 1},
                               {.down = 1},
                               {.progressive = true},
                               {.stored = JCS_RGB, .across = 1, .down = 1}})
    CHECK(gap(Image::from_bytes(jpeg_of(rgb, form)), rgb) <= 7);
  const at::Tensor grey = rgb.narrow(2, 0, 1);
  CHECK(gap(Image::from_bytes(jpeg_of(grey, {.given = JCS_GRAYSCALE, .stored = JCS_GRAYSCALE})),
            grey.expand_as(rgb)) <= 2);
  const at::Tensor inks = torch::cat({rgb, torch::full_like(grey, 128)}, 2);
  for (const J_COLOR_SPACE stored : {JCS_CMYK, JCS_YCCK})
    CHECK(gap(Image::from_bytes(jpeg_of(inks, {.given = JCS_CMYK, .stored = stored})),
              rgb.div(2)) <= 5);
}

TEST_CASE("each EXIF orientation is undone" * doctest::test_suite("kernels")) {
  const at::Tensor samples = noise(131, 70).pixels();
  const at::Tensor s = Image::from_bytes(jpeg_of(samples)).pixels();
  const std::array upright{s,           s,
                           s.flip(1),   s.rot90(2),
                           s.flip(0),   s.transpose(0, 1),
                           s.rot90(-1), s.transpose(0, 1).rot90(2),
                           s.rot90(1),  s};
  for (int code = 0; code <= 9; ++code)
    CHECK(gap(Image::from_bytes(jpeg_of(samples, {.orientation = code})), upright[code]) == 0);
  for (std::size_t size = 0; size < 19; ++size)
    CHECK_FALSE(sconce::detail::exif_orientation(exif(6).substr(0, size)).transpose);
}

TEST_CASE("saving follows the extension, and reading the content") {
  const Folder folder;
  const Image image = Crop{{3, 1, 60, 40}}(gradient(67, 45));
  for (const auto& [name, quality, most] :
       {std::tuple{"a.PNG", 1, 0}, {"a.webp", 100, 0}, {"b.webp", 90, 12}, {"a.jpeg", 95, 8}}) {
    image.save(folder / name, {.quality = quality});
    std::filesystem::rename(folder / name, folder / "misnamed.jpg");
    CHECK(gap(Image::from_file(folder / "misnamed.jpg"), image) <= most);
  }
  CHECK_REJECTS(image.save(folder / "a.gif"), ".png", "a.gif");
  CHECK_REJECTS(image.save(folder / "a.jpg", {.quality = 0}), "quality");
  CHECK_FAILS(noise(70000, 1).encode(ImageFormat::jpeg), "JPEG", "65500");
  const FullDisk full;
  CHECK_FAILS(noise(400, 400).save(folder / "misnamed.jpg", {.quality = 100}), "cannot write");
  CHECK(gap(Image::from_file(folder / "misnamed.jpg"), image) <= 8);
}

TEST_CASE("an array becomes a picture of its own" * doctest::test_suite("kernels")) {
  const at::Tensor bytes = noise(37, 3).pixels();
  const Image image = Image::from_array(wrap(bytes));
  CHECK(gap(Image::from_array(wrap(strided(bytes.permute({2, 0, 1}) / 255.0))), image) == 0);
  CHECK(gap(Image::from_array(wrap(torch::cat({bytes, bytes.narrow(2, 0, 1)}, 2))), image) == 0);
  CHECK(gap(Image::from_array(wrap(bytes.select(2, 0))), bytes.narrow(2, 0, 1).expand_as(bytes)) ==
        0);
  bytes.zero_();
  CHECK(gap(image, bytes) > 200);
  CHECK_REJECTS(Image::from_array(ones({8, 8, 3})), "(channels, height, width)", "(8, 8, 3)");
  CHECK_REJECTS(Image::from_array(full({3, 2, 2}, 255)), "[0, 1]", "255");
}

TEST_CASE("a file cut short anywhere is named, and never gives a picture") {
  const Folder folder;
  const auto file = folder / "cut.jpg";
  const Image image = noise(40, 200);
  std::vector<std::string> files{jpeg_of(image.pixels(), {.progressive = true})};
  for (const ImageFormat format : formats) files.push_back(image.encode(format));
  // It needs only the top of the picture.
  const Pipeline top{Crop{{0, 0, 9, 9}}, Resize{4}};
  for (const std::string& whole : files) {
    for (std::size_t missing = 2; missing <= whole.size(); missing += 1 + missing / 8) {
      write_file(file, whole.substr(0, whole.size() - missing));
      CHECK_FAILS(Image::from_file(file), "cut.jpg", "expected");
      CHECK_FAILS(top(file), "cut.jpg", "expected");
    }
  }
  CHECK_FAILS(Image::from_file(folder / "absent.png"), "absent.png", "No such file");
  CHECK_FAILS(Image::from_file(folder.path), "directory");
  CHECK_FAILS(Image::from_bytes("GIF89a"), "JPEG, PNG or WebP", "GIF");
  CHECK_FAILS(Image::from_bytes(""), "empty");
}

TEST_CASE("damage is refused, and what cameras add is not") {
  const std::string jpeg = jpeg_of(noise(64, 64).pixels());
  const Image expected = Image::from_bytes(jpeg);
  const std::size_t end = jpeg.size() - 2;
  CHECK(gap(Image::from_bytes(jpeg + "a motion photo's video"), expected) == 0);
  CHECK(gap(Image::from_bytes(std::string{jpeg}.insert(end, 500, '\0')), expected) == 0);
  CHECK(gap(Image::from_bytes(
                std::string{jpeg}.insert(jpeg.find("\xFF\xDB"), "twenty bytes of junk")),
            expected) == 0);
  CHECK_FAILS(Image::from_bytes(std::string{jpeg}.erase(end / 2, 500)), "Corrupt");
  CHECK_FAILS(Image::from_bytes(std::string{jpeg}.insert(end / 2, 500, 'x')), "Corrupt");
  std::string png = expected.encode(ImageFormat::png);
  png[png.size() / 2] ^= 1;
  CHECK_FAILS(Image::from_bytes(png), "whole PNG");

  std::mt19937 random{1};  // NOLINT(*-random-generator-seed)
  int refused = 0;
  for (int trial = 0; trial < 900; ++trial) {
    std::string file = noise(9, 9).encode(formats[trial % 3]);
    file[random() % file.size()] = static_cast<char>(random());
    try {
      static_cast<void>(Image::from_bytes(file, {.most_pixels = 10000}));
    } catch (const std::runtime_error&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
}

TEST_CASE("a huge picture is refused from its header") {
  CHECK_FAILS(Image::from_bytes(png_of(2'000'000'000, 8, 2, "abc", "", 2'000'000'000)),
              "200000000 pixels", "2000000000x2000000000");
  std::string jpeg = noise(8, 8).encode(ImageFormat::jpeg);
  jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(10001, 2) + big_endian(20000, 2));
  CHECK_FAILS(Image::from_bytes(jpeg), "200000000 pixels", "20000x10001");
  for (const ImageFormat format : formats) {
    CHECK(Image::from_bytes(noise(5, 4).encode(format), {.most_pixels = 20}).width() == 5);
    CHECK_FAILS(Image::from_bytes(noise(5, 4).encode(format), {.most_pixels = 19}), "most_pixels",
                "5x4");
  }
}

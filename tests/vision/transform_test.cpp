#include <set>

#include "pictures.hpp"

using namespace sconce;
using namespace testing;

namespace {

/// The calls that torchvision makes for bytes.
at::Tensor their_resize(const Image& image, ImageSize size,
                        ResizeFilter filter = ResizeFilter::bilinear) {
  const at::Tensor batch = image.pixels().contiguous().unsqueeze(0).permute({0, 3, 1, 2});
  const std::array sizes{size.height, size.width};
  const auto resize = [&] {
    switch (filter) {
      case ResizeFilter::bilinear: return at::_upsample_bilinear2d_aa(batch, sizes, false);
      case ResizeFilter::bicubic: return at::_upsample_bicubic2d_aa(batch, sizes, false);
      case ResizeFilter::nearest: return at::_upsample_nearest_exact2d(batch, sizes);
      default: return at::upsample_bilinear2d(batch.to(at::kFloat), sizes, false).round();
    }
  };
  return resize()[0].permute({1, 2, 0});
}

at::Tensor part(const at::Tensor& pixels, const Region& r) {
  return pixels.narrow(0, r.top, r.height).narrow(1, r.left, r.width);
}
std::int64_t between(std::int64_t least, std::int64_t most) {
  return torch::randint(least, most + 1, {}).item<std::int64_t>();
}

Region inside(ImageSize size) {
  const std::int64_t left = between(0, size.width - 1);
  const std::int64_t top = between(0, size.height - 1);
  return {left, top, between(1, size.width - left), between(1, size.height - top)};
}

}  // namespace

TEST_SUITE_BEGIN("kernels");

TEST_CASE("resizing is within one level of torchvision's") {
  const Image photo = noise(640, 480);
  CHECK(gap(ResizeShort{224}(photo), their_resize(photo, {298, 224})) <= 1);
  CHECK(ResizeShort{224}(noise(48, 64)).size() == ImageSize{224, 298});
  for (int trial = 0; trial < 60; ++trial) {
    const Image image = Crop{inside(200)}(photo);
    const ImageSize size{between(2, 90), trial % 5 == 0 ? image.height() : between(1, 90)};
    CAPTURE(image.size());
    CAPTURE(size);
    for (const ResizeFilter filter : {ResizeFilter::bilinear, ResizeFilter::aliased_bilinear})
      CHECK(gap(Resize{size, filter}(image), their_resize(image, size, filter)) <= 1);
    // LibTorch's own weights have 16 bits, and a cubic magnifies its first pass's rounding.
    CHECK(gap(Resize{size, ResizeFilter::bicubic}(image),
              their_resize(image, size, ResizeFilter::bicubic)) <= 2);
  }
  CHECK(gap(Resize{{128, 960}, ResizeFilter::nearest}(photo),
            their_resize(photo, {128, 960}, ResizeFilter::nearest)) == 0);
  CHECK_REJECTS((Resize{0, 5}), "Resize", "0x5");
  CHECK_REJECTS(ResizeShort{2000}(noise(1000, 1)), "200 megapixels");
}

TEST_CASE("a pipeline that reads a JPEG in part gives what its steps give one by one") {
  const Folder folder;
  const auto file = folder / "a.jpg";
  for (int trial = 0; trial < 240; ++trial) {
    CAPTURE(trial);
    JpegForm form{.across = 1 << between(0, 2),
                  .down = 1 << between(0, 1),
                  .progressive = trial % 3 == 0,
                  .orientation = 1 + trial % 8};
    at::Tensor samples = noise(between(1, 120), between(1, 120)).pixels();
    if (trial % 11 == 0) {
      form = {.given = JCS_CMYK, .stored = JCS_YCCK, .orientation = form.orientation};
      samples = torch::cat({samples, samples.narrow(2, 0, 1)}, 2);
    }
    write_file(file, jpeg_of(samples, form));
    const Image image = Image::from_file(file);
    const ImageSize size{between(1, 60), between(1, 60)};
    const Crop before{inside(image.size())};
    const auto filter = static_cast<ResizeFilter>(between(0, 3));
    const Resize resize{size, filter};
    const Crop after{inside(size)};
    // The sums may run in another order.
    const int rounding = filter == ResizeFilter::bicubic ? 2 : 1;
    CHECK(gap(Image::from_array(Pipeline{before, resize, after}(file)),
              after(resize(before(image)))) <= rounding);
  }
}

TEST_CASE("a pipeline ends with planes, normalized or not") {
  for (const std::int64_t width : {1, 5, 6, 11, 16, 43}) {
    const Image image = noise(width, 3);
    const at::Tensor planes = image.pixels().permute({2, 0, 1}) / 255.0;
    CHECK_CLOSE(Pipeline{}(image), planes, 0);
    const auto channels = [](const std::vector<float>& values) {
      return torch::tensor(values).view({3, 1, 1});
    };
    CHECK_CLOSE(Pipeline{Normalize{}}(image),
                (planes - channels({0.485, 0.456, 0.406})) / channels({0.229, 0.224, 0.225}), 1e-6);
  }
  const Image image = noise(9, 7);
  const auto invert = [](const Image& given) {
    return Image::from_array(wrap(255 - given.pixels()));
  };
  const Pipeline mixed{Resize{30}, Resize{5}, invert, CenterCrop{3}};
  CHECK(gap(Image::from_array(mixed(image)), CenterCrop{3}(invert(Resize{5}(Resize{30}(image))))) ==
        0);
  CHECK_FALSE(mixed.is_thread_safe());
  CHECK_REJECTS((Pipeline{Normalize{}, Resize{4}}), "Normalize", "last");
  CHECK_REJECTS((Pipeline{Normalize{.deviation = {1, 0, 1}}}), "deviation");
}

TEST_CASE("colours change by their formulas") {
  const Image image = noise(37, 5);
  const at::Tensor x = image.pixels().to(at::kDouble);
  const at::Tensor grey = x.matmul(torch::tensor({0.2989, 0.587, 0.114}, at::kDouble)).unsqueeze(2);
  const auto blend = [&](const at::Tensor& other, double share) {
    return (share * x + (1 - share) * other).clamp(0, 255).round();
  };
  CHECK(gap(AdjustColor{{.brightness = 1.3}}(image), blend(grey * 0, 1.3)) <= 1);
  CHECK(gap(AdjustColor{{.contrast = 0.4}}(image), blend(grey.mean(), 0.4)) <= 1);
  CHECK(gap(AdjustColor{{.saturation = 1.7}}(image), blend(grey, 1.7)) <= 1);
  CHECK(gap(AdjustColor{{.hue = 1.0 / 3}}(image), x.roll(1, 2)) == 0);
  CHECK(gap(AdjustColor{{.hue = -0.5}}(image), x.amax(2, true) + x.amin(2, true) - x) == 0);
  CHECK(gap(ColorJitter{{}}(image), image) == 0);

  const Image level = Image::from_array(full({2, 2}, 100, Cpu{}, DataType::uint8));
  std::set<int> seen;
  for (int trial = 0; trial < 400; ++trial)
    seen.insert(ColorJitter{{.brightness = 0.2, .hue = 0.5}}(level).pixels().max().item<int>());
  CHECK(*seen.begin() == 80);
  CHECK(*seen.rbegin() == 120);
  CHECK_REJECTS((ColorJitter{{.hue = 0.6}}), "hue", "0.6");
}

TEST_SUITE_END();

TEST_CASE("crops, pads and flips put pixels where torchvision does") {
  const Image image = noise(9, 7);
  const at::Tensor x = image.pixels().clone();
  CHECK(gap(CenterCrop{4}(image), part(x, {2, 2, 4, 4})) == 0);  // 2.5 and 1.5 both round to 2.
  CHECK(gap(CenterCrop{12, 1}(image), at::constant_pad_nd(part(x, {0, 3, 9, 1}), {0, 0, 1, 2})) ==
        0);
  CHECK(gap(Pad{{1, 0, 2, 3}, {7, 7, 7}}(image), at::constant_pad_nd(x, {0, 0, 1, 2, 0, 3}, 7)) ==
        0);
  CHECK(Pad{1, {1, 2, 3}}(image).to_array().get(0, 5).to_vector<int>() == std::vector{1, 2, 3});
  CHECK(gap(FlipLeftRight{}(CenterCrop{4}(image)), part(x, {2, 2, 4, 4}).flip(1)) == 0);
  CHECK(gap(RandomFlipTopBottom{1}(image), x.flip(0)) == 0);
  CHECK(gap(RandomFlipLeftRight{0}(image), x) == 0);
  CHECK_REJECTS((Crop{{5, 0, 5, 5}}(image)), "10x5", "9x7");
  CHECK_REJECTS(Pad{-1}, "margin");
}

TEST_CASE("a letterbox keeps proportions, and brings boxes back") {
  const Image frame = noise(1280, 720);
  const Letterbox letterbox{640};
  CHECK(gap(letterbox(frame), at::constant_pad_nd(their_resize(frame, {640, 360}),
                                                  {0, 0, 0, 0, 140, 140}, 114)) <= 1);
  CHECK(letterbox.restore({100, 190, 200, 290}, frame.size()) == BoundingBox{200, 100, 400, 300});
  CHECK(letterbox(noise(1, 5000)).size() == 640);
}

TEST_CASE("random crops cover their ranges, and follow the seed") {
  const Image image = Image::from_array(arange(12).reshape({3, 4}).to(DataType::uint8));
  std::set<int> corners;
  for (int trial = 0; trial < 100; ++trial)
    corners.insert(RandomCrop{2}(image).to_array().get(0, 0, 0).item<int>());
  CHECK(corners == std::set{0, 1, 2, 4, 5, 6});

  const RandomResizedCrop crop{{.size = 8, .scale = {0.1, 0.5}}};
  double area = 0;
  double log_ratio = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    const Region region = crop.choose(1000);
    area += static_cast<double>(region.width * region.height) / 1e6 / 2000;
    log_ratio +=
        std::log(static_cast<double>(region.width) / static_cast<double>(region.height)) / 2000;
  }
  CHECK(std::abs(area - 0.3) < 0.01);
  CHECK(std::abs(log_ratio) < 0.01);
  CHECK(crop.choose({3000, 30}).size() == ImageSize{40, 30});

  const Image photo = noise(50, 40);
  set_seed(3);
  const Region region = crop.choose(photo.size());
  set_seed(3);
  CHECK(gap(crop(photo), their_resize(Crop{region}(photo), 8)) <= 1);
  CHECK_REJECTS((RandomResizedCrop{{.size = 8, .scale = {0.5, 0.1}}}), "scale", "0.5, 0.1");
}

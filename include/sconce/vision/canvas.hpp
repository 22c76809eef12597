#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <sconce/vision/image.hpp>
#include <utility>
#include <vector>

namespace sconce {

/// Red, green and blue.
using Color = std::array<std::uint8_t, 3>;

/// Pixels to add on each side.
struct Margins {
  std::int64_t left = 0;
  std::int64_t top = 0;
  std::int64_t right = 0;
  std::int64_t bottom = 0;
};

namespace detail {

/// A picture on its way through transforms, with the boxes that move with it. A crop, a resize and
/// another crop wait until pixels are needed, and are then done as one.
class Canvas {
 public:
  explicit Canvas(ImageSource source)
      : source_{std::move(source)}, window_{whole(source_.size())} {}
  explicit Canvas(const Image& image) : Canvas{ImageSource{image.pixels()}} {}

  [[nodiscard]] ImageSize size() const { return (resizing_ ? resizing_->wanted : window_).size(); }
  /// In the pixels of the picture as it is now.
  [[nodiscard]] std::vector<LabelledBox>& boxes() { return boxes_; }

  /// `region` must lie inside. Boxes are cut to it, and dropped if nothing is left.
  void crop(const Region& region) {
    Region& current = resizing_ ? resizing_->wanted : window_;
    current = {current.left + region.left, current.top + region.top, region.width, region.height};
    move_boxes(1, 1, -region.left, -region.top);
    for (LabelledBox& item : boxes_) item.box = clipped(item.box, size());
    std::erase_if(boxes_, [](const LabelledBox& item) {
      return item.box.right <= item.box.left || item.box.bottom <= item.box.top;
    });
  }

  void resize(ImageSize target, ResizeFilter filter) {
    const ImageSize old = size();
    if (target == old) return;
    if (resizing_) pixels();
    resizing_ = {window_, target, whole(target), filter};
    move_boxes(static_cast<double>(target.width) / static_cast<double>(old.width),
               static_cast<double>(target.height) / static_cast<double>(old.height), 0, 0);
  }

  void pad(const Margins& margins, Color color) {
    const ImageSize old = size();
    const ImageSize grown{margins.left + old.width + margins.right,
                          margins.top + old.height + margins.bottom};
    if (grown == old) return;
    const at::Tensor inner = pixels();
    const at::Tensor outer = empty_pixels(checked_size("Pad", grown));
    std::uint8_t* first_row = row_of(outer, 0);
    for (std::int64_t x = 0; x < grown.width; ++x)
      std::copy(color.begin(), color.end(), first_row + 3 * x);
    for (std::int64_t y = grown.height - 1; y >= 0; --y) {
      if (y > 0) std::copy_n(first_row, 3 * grown.width, row_of(outer, y));
      if (y >= margins.top && y < margins.top + old.height)
        std::copy_n(row_of(inner, y - margins.top), 3 * old.width,
                    row_of(outer, y) + 3 * margins.left);
    }
    replace(outer);
    move_boxes(1, 1, margins.left, margins.top);
  }

  void flip(Orientation mirror) {
    replace(mirror.upright(pixels()));
    move_boxes(mirror.mirror_x ? -1 : 1, mirror.mirror_y ? -1 : 1,
               mirror.mirror_x ? size().width : 0, mirror.mirror_y ? size().height : 0);
  }

  /// Does the work that was waiting.
  at::Tensor pixels() {
    if (resizing_) checked_size("Resize", size());
    at::Tensor done = resizing_ ? source_.read(*resizing_) : cropped(source_.read(), window_);
    replace(done);
    return done;
  }

  /// Leaves the boxes where they are.
  void replace(const at::Tensor& pixels) {
    source_ = ImageSource{pixels};
    window_ = whole(size_of(pixels));
    resizing_.reset();
  }

 private:
  static Region whole(ImageSize size) { return {0, 0, size.width, size.height}; }

  void move_boxes(double scale_x, double scale_y, std::int64_t shift_x, std::int64_t shift_y) {
    for (LabelledBox& item : boxes_)
      item.box = moved(item.box, scale_x, scale_y, static_cast<double>(shift_x),
                       static_cast<double>(shift_y));
  }

  ImageSource source_;
  Region window_;
  std::optional<Resizing> resizing_;
  std::vector<LabelledBox> boxes_;
};

/// The base of library transforms, whose logic is `Derived::apply(Canvas&)`.
template <class Derived>
struct ImageTransform {
  Image operator()(const Image& image) const {
    Canvas canvas{image};
    static_cast<const Derived&>(*this).apply(canvas);
    return Image{canvas.pixels()};
  }
};

}  // namespace detail
}  // namespace sconce

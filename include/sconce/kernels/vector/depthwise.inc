// A convolution with one filter for each channel. Channels must be innermost.

/// The places of a window's axis that fall on `size` values, when it stops at `place`.
[[gnu::always_inline]] inline Range taps_inside(const WindowAxis& axis, Index place, Index size) {
  const Index first = place * axis.stride - axis.padding;
  Range taps{0, axis.kernel};
  while (taps.begin < taps.end && first + taps.begin * axis.dilation < 0) ++taps.begin;
  while (taps.begin < taps.end && first + (taps.end - 1) * axis.dilation >= size) --taps.end;
  return taps;
}

/// Where the window of `row`'s first pixel starts, which may be outside the image.
[[gnu::always_inline]] inline Index corner_of(const Sweep& sweep, Index row) {
  const WindowAxis& down = sweep.window.down;
  return row / sweep.height * sweep.in.image_stride +
         (row % sweep.height * down.stride - down.padding) * sweep.in.row_stride -
         sweep.window.across.padding * sweep.in.pixel_stride;
}

/// The places that lie inside the image, in `count` windows side by side.
struct Taps {
  const Index* offsets;  ///< For each, where its input and its weight are.
  Index count;
};

/// `Pixels` pixels, whose windows are `step` floats apart and have the same taps.
template <int Pixels>
[[gnu::always_inline]] inline void depthwise_pixels(const Convolution& conv, Index corner,
                                                    Index step, Taps taps, Index pixel) {
  const Index channels = conv.filters;
  const Destination to{conv.out, channels, conv.finish};
  const float* const in = conv.sweep.in.data;
  const float* const weights = conv.packed;
  const Index* const last = taps.offsets + 2 * taps.count;
  for (Index next = 0; next < channels; next += lanes) {
    // A last part of a vector is computed with the channels before it.
    const Index channel = smaller(next, channels - lanes);
    Vec sums[Pixels][1] = {};
    for (const Index* tap = taps.offsets; tap != last; tap += 2) {
      const Vec weight = load(weights + tap[1] + channel);
      const float* from = in + (corner + tap[0] + channel);
#pragma GCC unroll 8
      for (int p = 0; p < Pixels; ++p)
        sums[p][0] = multiply_add(load(from + p * step), weight, sums[p][0]);
    }
    finish_tile(to, {pixel, pixel + Pixels}, {channel, channel + lanes}, sums);
  }
}

inline Taps list_taps(const Convolution& conv, Range down, Range across, Index* offsets) {
  const Window& window = conv.sweep.window;
  const Index padded = divide_up(conv.filters, lanes) * lanes;
  Index* next = offsets;
  for (Index y = down.begin; y < down.end; ++y) {
    for (Index x = across.begin; x < across.end; ++x) {
      *next++ = y * window.down.dilation * conv.sweep.in.row_stride +
                x * window.across.dilation * conv.sweep.in.pixel_stride;
      *next++ = (y * window.across.kernel + x) * padded;
    }
  }
  return {offsets, (next - offsets) / 2};
}

/// There must be a whole vector of channels.
inline void convolve_depthwise(Isa /*isa*/, const Convolution& conv, Range rows, Index* offsets) {
  const Sweep& sweep = conv.sweep;
  const WindowAxis across = sweep.window.across;
  const Index step = across.stride * sweep.in.pixel_stride;
  const Index last_whole = sweep.in.width + across.padding - span_of(across, 1);
  const Index whole_end = last_whole < 0 ? 0 : last_whole / across.stride + 1;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range down = taps_inside(sweep.window.down, row % sweep.height, sweep.in.height);
    const Index corner = corner_of(sweep, row);
    const Index pixel = row * sweep.width;
    for (Index x = 0; x < sweep.width;) {
      const Range inside = taps_inside(across, x, sweep.in.width);
      const Taps taps = list_taps(conv, down, inside, offsets);
      const Index end = inside.end - inside.begin == across.kernel ? whole_end : x + 1;
      for (; x + 6 <= end; x += 6)
        depthwise_pixels<6>(conv, corner + x * step, step, taps, pixel + x);
      for (; x + 3 <= end; x += 3)
        depthwise_pixels<3>(conv, corner + x * step, step, taps, pixel + x);
      for (; x < end; ++x) depthwise_pixels<1>(conv, corner + x * step, step, taps, pixel + x);
    }
  }
}

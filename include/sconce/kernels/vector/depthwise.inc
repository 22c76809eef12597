// A convolution with one filter for each channel, and its gradients.

struct WeightedTaps {
  static constexpr int pixels = 6;
  const float* source;
  const float* weights;  ///< A whole number of vectors for each place.
  Destination to;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    const Index padded = divide_up(to.stride, lanes) * lanes;
    Tile<Pixels, 1> tile{};
    for (const Tap* tap = at.taps; tap != at.taps_end; ++tap) {
      const Vec weight = load(weights + tap->place * padded + channel);
      const float* from = source + (at.source + tap->offset + channel);
#pragma GCC unroll 8
      for (int p = 0; p < Pixels; ++p)
        tile.at(p) = multiply_add(load(from + p * at.source_step, count), weight, tile.at(p));
    }
    tile.finish(to, at.pixel, channel, Pixels, count, at.pixel_step);
  }
};

/// Output pixels side by side, of a kernel three wide. Each input is read once for all that use it.
template <int Stride>
struct Strip {
  static constexpr int pixels = 7;
  static constexpr int inputs = (pixels - 1) * Stride + 3;

  /// The first and the last input may be padding.
  [[gnu::always_inline]] static void add_line(Tile<pixels, 1>& tile, const float* in, Index first,
                                              Index step, const float* weights, Index weight_step,
                                              bool has_first, bool has_last) {
    const Vec taps[] = {load(weights), load(weights + weight_step),
                        load(weights + 2 * weight_step)};
#pragma GCC unroll 16
    for (int i = 0; i < inputs; ++i, first += step) {
      const bool is_padding = (i == 0 && !has_first) || (i == inputs - 1 && !has_last);
      if (is_padding) continue;
      const Vec value = load(in + first);
#pragma GCC unroll 3
      for (int k = 0; k < 3; ++k) {
        const int p = (i - k) / Stride;
        if (i >= k && (i - k) % Stride == 0 && p < pixels)
          tile.at(p) = multiply_add(value, taps[k], tile.at(p));
      }
    }
  }

  /// A last strip, or a last vector, that would overhang is moved back.
  static void run(const Convolution& shared, Range rows) {
    const Convolution conv = shared;  // A copy, so that the stores cannot alias it.
    const Sweep& sweep = conv.sweep;
    const Planes& in = sweep.in;
    const auto [down, across] = sweep.window;
    const Index padded = divide_up(in.channels, lanes) * lanes;
    for (Index row = rows.begin; row < rows.end; ++row) {
      const Range lines = taps_inside(down, row % sweep.height, in.height);
      const Index corner = corner_of(sweep, row);
      for (Index next = 0; next < sweep.width; next += pixels) {
        const Index x = smaller(next, sweep.width - pixels);
        const Index left = x * Stride - across.padding;
        for (Index vector = 0; vector < in.channels; vector += lanes) {
          const Index channel = smaller(vector, in.channels - lanes);
          Tile<pixels, 1> tile{};
          for (Index y = lines.begin; y < lines.end; ++y) {
            add_line(
                tile, in.data,
                corner + y * down.dilation * in.row_stride + x * Stride * in.pixel_stride + channel,
                in.pixel_stride, conv.packed + 3 * y * padded + channel, padded, left >= 0,
                left + inputs <= in.width);
          }
          tile.finish(conv.to, row * sweep.width + x, channel, pixels, lanes);
        }
      }
    }
  }
};

inline void convolve_depthwise(Isa /*isa*/, const Convolution& conv, Range rows, Tap* taps) {
  const WindowAxis across = conv.sweep.window.across;
  if (across.kernel == 3 && across.dilation == 1 && across.padding <= 1 && across.stride <= 2 &&
      conv.sweep.width >= Strip<1>::pixels && conv.filters >= lanes) {
    return across.stride == 1 ? Strip<1>::run(conv, rows) : Strip<2>::run(conv, rows);
  }
  sweep_forwards(conv.sweep, rows, taps, WeightedTaps{conv.sweep.in.data, conv.packed, conv.to});
}

/// `rows` are rows of the input, whose gradient this is.
inline void spread_depthwise(Isa /*isa*/, const Spreading& job, Range rows, Tap* taps) {
  const Index channels = job.sweep.in.channels;
  sweep_backwards(job.sweep, rows, channels, taps,
                  WeightedTaps{job.slope, job.factors, {job.out, channels, {}}});
}

struct TapProducts {
  static constexpr int pixels = 6;
  const float* source;
  const float* slope;
  Index channels;
  float* sums;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    Tile<Pixels, 1> slopes{};
    slopes.add(slope + at.pixel * channels + channel, channels, Pixels, count);
    for (const Tap* tap = at.taps; tap != at.taps_end; ++tap) {
      const float* from = source + (at.source + tap->offset + channel);
      Vec sum{};
#pragma GCC unroll 8
      for (int p = 0; p < Pixels; ++p)
        sum = multiply_add(load(from + p * at.source_step, count), slopes.at(p), sum);
      float* out = sums + tap->place * channels + channel;
      store(out, load(out, count) + sum, count);
    }
  }
};

/// As `sum_filter_gradient`, for all the filters.
inline void sum_depthwise_gradient(Isa /*isa*/, const FilterGradient& gradient, Range rows,
                                   Tap* taps, float* out) {
  const Index size = depth_of(gradient.sweep) * gradient.filters;
  for (Index i = 0; i < size; i += lanes) store(out + i, Vec{}, size - i);
  sweep_forwards(gradient.sweep, rows, taps,
                 TapProducts{gradient.sweep.in.data, gradient.slope, gradient.filters, out});
}

struct OwnTaps {
  static constexpr int pixels = 4;
  const float* source;
  Destination to;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    Tile<Pixels, 1> tile{};
    for (const Tap* tap = at.taps; tap != at.taps_end; ++tap)
      tile.add(source + (at.source + tap->offset + tap->place * to.stride + channel),
               at.source_step, Pixels, count);
    tile.write(to.out + at.pixel * to.stride + channel, at.pixel_step * to.stride, Pixels, count);
  }
};

/// Adds up overlapping windows, of which the slope has all the values.
inline void fold_windows(Isa /*isa*/, const Spreading& job, Range rows, Tap* taps) {
  sweep_backwards(job.sweep, rows, depth_of(job.sweep), taps,
                  OwnTaps{job.slope, {job.out, job.sweep.in.channels, {}}});
}

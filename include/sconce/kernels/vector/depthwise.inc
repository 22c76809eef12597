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

inline void convolve_depthwise(Isa /*isa*/, const Convolution& conv, Range rows, Tap* taps) {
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
  const Index size = depth_of(gradient.sweep);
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

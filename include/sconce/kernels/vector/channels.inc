// Sums and linear maps for each channel, of which BatchNorm and its gradient are made.

inline void sum_channels(Isa /*isa*/, const ChannelSums& arguments, Range runs) {
  const ChannelSums s = arguments;  // A copy, so that the stores cannot alias it.
  constexpr Index group = 16;       // Pixels that are summed in registers.
  for (Index run = runs.begin; run < runs.end; ++run) {
    const Range pixels{run * s.run, smaller((run + 1) * s.run, s.pixels)};
    const float* centres = s.centre != nullptr ? s.centre : s.a + pixels.begin * s.channels;
    float* const out = s.partial + run * 2 * s.stride;
    append_zeros(out, 2 * s.stride);
    for (Index first = pixels.begin; first < pixels.end; first += group) {
      const Index end = smaller(first + group, pixels.end) * s.channels;
      for (Index channel = 0; channel < s.channels; channel += lanes) {
        const Index count = s.channels - channel;
        const Vec centre = load(centres + channel, count);
        const Vec shift = s.centre != nullptr ? Vec{} : centre;
        Vec sum{};
        Vec products{};
        for (Index i = first * s.channels + channel; i < end; i += s.channels) {
          const Vec a = load(s.a + i, count) - shift;
          sum += a;
          products = multiply_add(a, load(s.b + i, count) - centre, products);
        }
        store(out + channel, load(out + channel) + sum);
        store(out + s.stride + channel, load(out + s.stride + channel) + products);
      }
    }
  }
}

/// Adds the runs up, in double precision. With a centre, `totals` receives each channel's two sums;
/// without, its mean and its sum of squares about the mean. They must start as zeros.
inline void join_runs(Isa /*isa*/, const ChannelSums& s, double* totals) {
  for (Index first = 0; first < s.pixels; first += s.run) {
    const float* partial = s.partial + first / s.run * 2 * s.stride;
    const auto count = static_cast<double>(smaller(s.run, s.pixels - first));
    const double each = 1 / count;
    const double share = count / (static_cast<double>(first) + count);
    for (Index c = 0; c < s.channels; ++c) {
      const double sum = partial[c];
      totals[2 * c + 1] += partial[s.stride + c];
      if (s.centre != nullptr) {
        totals[2 * c] += sum;
        continue;
      }
      // Chan, Golub and LeVeque's rule for joining two groups' moments.
      const double gap = s.a[first * s.channels + c] + sum * each - totals[2 * c];
      totals[2 * c] += gap * share;
      totals[2 * c + 1] += gap * gap * share * static_cast<double>(first) - sum * sum * each;
    }
  }
}

template <int Pixels>
[[gnu::always_inline]] inline void map_vector(const ChannelMap& m, Index pixel, Index channel,
                                              Index count) {
  const Index first = pixel * m.channels + channel;
  const Vec scale = m.scale == nullptr ? splat(1) : load(m.scale + channel, count);
  Tile<Pixels, 1> tile;
#pragma GCC unroll 4
  for (int p = 0; p < Pixels; ++p) tile.at(p) = load(m.in + first + p * m.channels, count) * scale;
  if (m.other != nullptr) {
    const Vec other_scale = load(m.other_scale + channel, count);
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p)
      tile.at(p) =
          multiply_add(load(m.other + first + p * m.channels, count), other_scale, tile.at(p));
  }
  tile.finish({m.out, m.channels, m.finish}, pixel, channel, Pixels, count);
}

struct MappedPixels {
  static constexpr int pixels = 4;
  ChannelMap map;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    map_vector<Pixels>(map, at.pixel, channel, count);
  }
};

inline void map_channels(Isa /*isa*/, const ChannelMap& map, Range pixels) {
  visit_stretch(MappedPixels{map}, {nullptr, nullptr, 0, 0, pixels.begin, 1},
                pixels.end - pixels.begin, map.channels);
}

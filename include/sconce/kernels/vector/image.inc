using Quad = float __attribute__((vector_size(16)));
using ByteVec = std::uint8_t __attribute__((vector_size(lanes)));

[[gnu::always_inline]] inline Vec lesser(Vec a, Vec b) { return a < b ? a : b; }
[[gnu::always_inline]] inline Vec clamped(Vec x, float most) {
  return lesser(larger(x, Vec{}), splat(most));
}

/// As `load_bytes`, reading no more than `count`.
[[gnu::always_inline]] inline Vec load_bytes(const std::uint8_t* from, Index count) {
  if (count >= lanes) return load_bytes(from);
  std::uint8_t some[lanes] = {};
  for (Index i = 0; i < count; ++i) some[i] = from[i];
  return load_bytes(some);
}

/// Stores the nearest bytes.
[[gnu::always_inline]] inline void store_bytes(std::uint8_t* to, Vec value, Index count) {
  const ByteVec bytes =
      __builtin_convertvector(__builtin_convertvector(clamped(value, 255) + 0.5F, IntVec), ByteVec);
  if (count >= lanes) {
    __builtin_memcpy(to, &bytes, lanes);
  } else {
    for (Index i = 0; i < count; ++i) to[i] = bytes[i];
  }
}

template <int Vectors>
[[gnu::always_inline]] inline void blend_rows(const RowResample& job, Index at, Index count) {
  Vec sums[Vectors] = {};
  for (Index row = 0; row < job.row_count; ++row) {
    const Vec weight = splat(job.row_weights[row]);
    const std::uint8_t* from = job.rows[row] + at;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; ++v)
      sums[v] = multiply_add(load_bytes(from + v * lanes, count), weight, sums[v]);
  }
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; ++v) store(job.blended + at + v * lanes, sums[v], count);
}

/// Several at once, as each one's sum is a chain of dependent steps.
template <int Pixels>
[[gnu::always_inline]] inline void blend_pixels(const RowResample& job, Index first) {
  const Index taps = job.across.count;
  const float* weights = job.across.weights + first * taps;
  const float* from[Pixels];
  Quad sums[Pixels] = {};
#pragma GCC unroll 8
  for (int p = 0; p < Pixels; ++p) from[p] = job.blended + 3 * job.across.firsts[first + p];
  for (Index tap = 0; tap < taps; ++tap) {
#pragma GCC unroll 8
    for (int p = 0; p < Pixels; ++p) {
      Quad pixel;
      __builtin_memcpy(&pixel, from[p] + 3 * tap, sizeof pixel);
      sums[p] += pixel * weights[p * taps + tap];
    }
  }
  float* to = job.resampled + 3 * first;
#pragma GCC unroll 8
  for (int p = 0; p < Pixels; ++p) __builtin_memcpy(to + 3 * p, &sums[p], sizeof(Quad));
}

inline void resample_row(Isa /*isa*/, const RowResample& job) {
  constexpr int together = 4;
  const Index values = 3 * job.width;
  Index i = 0;
  for (; i + together * lanes <= values; i += together * lanes) blend_rows<together>(job, i, lanes);
  for (; i < values; i += lanes) blend_rows<1>(job, i, values - i);

  const Index pixels = job.across.outputs;
  for (i = 0; i + together <= pixels; i += together) blend_pixels<together>(job, i);
  for (; i < pixels; ++i) blend_pixels<1>(job, i);

  const float* from = job.resampled;
  std::uint8_t* to = job.out;
  for (i = 0; i < 3 * pixels; i += lanes)
    store_bytes(to + i, load(from + i, 3 * pixels - i), 3 * pixels - i);
}

inline void copy_pixels(Isa /*isa*/, PixelCopy job) {
  // In strips, so that a transposing copy reads each cache line once.
  constexpr Index strip = 64;
  const Index width = job.step_x == 3 || job.step_x == -3 ? job.width : strip;
  for (Index left = 0; left < job.width; left += width) {
    const Index count = smaller(width, job.width - left);
    for (Index y = 0; y < job.height; ++y) {
      const std::uint8_t* from = job.first + y * job.step_y + left * job.step_x;
      std::uint8_t* to = job.out + 3 * (y * job.width + left);
      for (Index x = 0; x < count; ++x) __builtin_memcpy(to + 3 * x, from + x * job.step_x, 3);
    }
  }
}

/// Every third lane of three vectors in a row, from lane `First`.
template <int First, int... Lane>
[[gnu::always_inline]] inline Vec every_third(Vec a, Vec b, Vec c,
                                              std::integer_sequence<int, Lane...> /*lanes*/) {
  const Vec early = __builtin_shufflevector(a, b, ((3 * Lane + First) % (2 * lanes))...);
  return __builtin_shufflevector(
      early, c, (3 * Lane + First < 2 * lanes ? Lane : 3 * Lane + First - lanes)...);
}

/// Vector `Part` of the three that the lanes of a, b and c make in turn.
template <int Part, int... Lane>
[[gnu::always_inline]] inline Vec in_turn(Vec a, Vec b, Vec c,
                                          std::integer_sequence<int, Lane...> /*lanes*/) {
  constexpr int start = Part * lanes;
  const Vec two = __builtin_shufflevector(
      a, b, ((start + Lane) / 3 + ((start + Lane) % 3 == 1 ? lanes : 0))...);
  return __builtin_shufflevector(two, c,
                                 ((start + Lane) % 3 == 2 ? lanes + (start + Lane) / 3 : Lane)...);
}

inline void split_planes(Isa /*isa*/, PlaneSplit job) {
  const Index plane = job.width * job.height;
  for (Index y = 0; y < job.height; ++y) {
    for (Index x = 0; x < job.width; x += lanes) {
      const Index count = job.width - x;
      const std::uint8_t* from = job.pixels + y * job.row_step + 3 * x;
      const Vec a = load_bytes(from, 3 * count);
      const Vec b = 3 * count > lanes ? load_bytes(from + lanes, 3 * count - lanes) : Vec{};
      const Vec c =
          3 * count > 2 * lanes ? load_bytes(from + 2 * lanes, 3 * count - 2 * lanes) : Vec{};
      const Vec rgb[] = {every_third<0>(a, b, c, LaneNumbers{}),
                         every_third<1>(a, b, c, LaneNumbers{}),
                         every_third<2>(a, b, c, LaneNumbers{})};
#pragma GCC unroll 3
      for (int channel = 0; channel < 3; ++channel)
        store(job.planes + channel * plane + y * job.width + x,
              (rgb[channel] / 255 - job.scaling.mean[channel]) * job.scaling.scale[channel], count);
    }
  }
}

inline void join_planes(Isa /*isa*/, const float* planes, Index pixels, std::uint8_t* out) {
  for (Index i = 0; i < pixels; i += lanes) {
    const Index count = pixels - i;
    const Vec r = load(planes + i, count) * 255;
    const Vec g = load(planes + pixels + i, count) * 255;
    const Vec b = load(planes + 2 * pixels + i, count) * 255;
    store_bytes(out + 3 * i, in_turn<0>(r, g, b, LaneNumbers{}), 3 * count);
    if (3 * count > lanes)
      store_bytes(out + 3 * i + lanes, in_turn<1>(r, g, b, LaneNumbers{}), 3 * count - lanes);
    if (3 * count > 2 * lanes)
      store_bytes(out + 3 * i + 2 * lanes, in_turn<2>(r, g, b, LaneNumbers{}),
                  3 * count - 2 * lanes);
  }
}

[[gnu::always_inline]] inline Vec grey(const Vec (&rgb)[3]) {
  return 0.2989F * rgb[0] + 0.587F * rgb[1] + 0.114F * rgb[2];
}

/// Turns the hue of HSV, keeping the largest and the least channel.
[[gnu::always_inline]] inline void turn_hue(Vec (&rgb)[3], float turn) {
  const Vec most = larger(rgb[0], larger(rgb[1], rgb[2]));
  const Vec range = most - lesser(rgb[0], lesser(rgb[1], rgb[2]));
  const Vec green_or_blue =
      most == rgb[1] ? rgb[2] - rgb[0] + 2 * range : rgb[0] - rgb[1] + 4 * range;
  const Vec sixths =
      (most == rgb[0] ? rgb[1] - rgb[2] : green_or_blue) / (range > 0 ? range : splat(1)) +
      6 * turn;
#pragma GCC unroll 3
  for (int channel = 0; channel < 3; ++channel) {
    Vec place = sixths + static_cast<float>(11 - 2 * channel);
    place -= 6 * __builtin_convertvector(__builtin_convertvector(place / 6, IntVec), Vec);
    rgb[channel] = most - range * clamped(lesser(place, 4 - place), 1);
  }
}

inline void change_color(Isa /*isa*/, float* planes, Index pixels, ColorStep step, float amount) {
  double total = 0;
  for (Index i = 0; step == ColorStep::contrast && i < pixels; i += lanes) {
    const Vec rgb[] = {load(planes + i, pixels - i), load(planes + pixels + i, pixels - i),
                       load(planes + 2 * pixels + i, pixels - i)};
    total += lane_sum(grey(rgb));
  }
  const Vec level = splat(static_cast<float>(total / static_cast<double>(pixels)));
  for (Index i = 0; i < pixels; i += lanes) {
    Vec rgb[] = {load(planes + i, pixels - i), load(planes + pixels + i, pixels - i),
                 load(planes + 2 * pixels + i, pixels - i)};
    if (step == ColorStep::hue) {
      turn_hue(rgb, amount);
    } else {
      const Vec rest = (step == ColorStep::saturation ? grey(rgb) : level) * (1 - amount);
#pragma GCC unroll 3
      for (Vec& channel : rgb) channel = clamped(channel * amount + rest, 1);
    }
#pragma GCC unroll 3
    for (int channel = 0; channel < 3; ++channel)
      store(planes + channel * pixels + i, rgb[channel], pixels - i);
  }
}

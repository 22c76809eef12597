// Operations on one vector, written in terms of an instruction set's primitives.

using IntVec = int __attribute__((vector_size(sizeof(Vec))));
using LaneNumbers = std::make_integer_sequence<int, lanes>;

[[gnu::always_inline]] inline Index smaller(Index a, Index b) { return a < b ? a : b; }
[[gnu::always_inline]] inline Index divide_up(Index a, Index b) { return (a + b - 1) / b; }

// Subtracting zero changes no value, not even -0, so it compiles to a bare broadcast.
[[gnu::always_inline]] inline Vec splat(float value) { return value - Vec{}; }

/// Reads `count` floats, or a whole vector if there are more; the other lanes are 0.
[[gnu::always_inline]] inline Vec load(const float* from, Index count = lanes) {
  if (count < lanes) return load_some(from, count);
  Vec value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

[[gnu::always_inline]] inline void store(float* to, Vec value, Index count = lanes) {
  if (count < lanes) {
    store_some(to, value, count);
  } else {
    __builtin_memcpy(to, &value, sizeof value);
  }
}

template <int... Lane>
[[gnu::always_inline]] inline IntVec numbered(std::integer_sequence<int, Lane...> /*lanes*/) {
  return IntVec{Lane...};
}

/// `value` in the first `count` lanes, and `filler` in the others.
[[gnu::always_inline]] inline Vec padded(Vec value, Index count, float filler) {
  if (count >= lanes) return value;
  return numbered(LaneNumbers{}) < static_cast<int>(count) ? value : splat(filler);
}

template <int Distance, int... Lane>
[[gnu::always_inline]] inline Vec swapped(Vec x, std::integer_sequence<int, Lane...> /*lanes*/) {
  return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
}

template <int Distance = lanes / 2>
[[gnu::always_inline]] inline float lane_sum(Vec x) {
  x += swapped<Distance>(x, LaneNumbers{});
  if constexpr (Distance > 1) return lane_sum<Distance / 2>(x);
  return x[0];
}

/// Whether a comparison held in any lane.
[[gnu::always_inline]] inline bool any_lane(IntVec held) {
  return lane_sum(__builtin_convertvector(held, Vec)) != 0;
}

[[gnu::always_inline]] inline IntVec is_not_a_number(Vec x) {
  constexpr int infinity = 0x7F800000;
  return (__builtin_bit_cast(IntVec, x) & 0x7FFFFFFF) > infinity;
}

/// NaN stays NaN.
[[gnu::always_inline]] inline Vec at_least_zero(Vec x) { return x < 0 ? Vec{} : x; }

[[gnu::always_inline]] inline Vec at_most(Vec x, Vec limit) { return x > limit ? limit : x; }

[[gnu::always_inline]] inline Vec larger(Vec a, Vec b) { return a > b ? a : b; }

template <int Distance = lanes / 2>
[[gnu::always_inline]] inline float lane_max(Vec x) {
  x = larger(x, swapped<Distance>(x, LaneNumbers{}));
  if constexpr (Distance > 1) return lane_max<Distance / 2>(x);
  return x[0];
}

template <int Distance, int... Lane>
[[gnu::always_inline]] inline void exchange(Vec& upper, Vec& lower,
                                            std::integer_sequence<int, Lane...> /*lanes*/) {
  const Vec a = upper;
  const Vec b = lower;
  upper =
      __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? lanes + Lane - Distance : Lane)...);
  lower =
      __builtin_shufflevector(a, b, ((Lane & Distance) != 0 ? lanes + Lane : Lane + Distance)...);
}

/// Transposes a square by exchanging its off-diagonal blocks at every scale.
template <int Distance = lanes / 2>
[[gnu::always_inline]] inline void transpose(Vec (&square)[lanes]) {
#pragma GCC unroll 16
  for (int row = 0; row < lanes; ++row) {
    if ((row & Distance) == 0) {
      exchange<Distance>(square[row], square[row | Distance], LaneNumbers{});
    }
  }
  if constexpr (Distance > 1) transpose<Distance / 2>(square);
}

/// e^x for x <= 0. NaN stays NaN. Results under 2e-28 become 0, which keeps the gradients made
/// from them clear of slow denormals.
[[gnu::always_inline]] inline Vec exp_of_negative(Vec x) {
  constexpr float cutoff = -64;
  constexpr float log2_e = std::numbers::log2e_v<float>;
  // ln 2 in two parts, the first with so few bits that its product is exact.
  constexpr float ln2_high = 355.0F / 512;
  constexpr float ln2_low = -2.12194440e-4F;

  const IntVec power = __builtin_convertvector(larger(x, splat(cutoff)) * log2_e - 0.5F, IntVec);
  const Vec whole = __builtin_convertvector(power, Vec);
  const Vec rest = multiply_add(whole, splat(-ln2_low), multiply_add(whole, splat(-ln2_high), x));

  // |rest| <= ln(2) / 2, where the Taylor series is exact to float32 after the seventh power.
  constexpr float inverse_factorials[] = {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1, 1};
  Vec series = splat(1.0F / 5040);
#pragma GCC unroll 8
  for (const float term : inverse_factorials) series = multiply_add(series, rest, splat(term));

  const Vec two_to_power = __builtin_bit_cast(Vec, (power + 127) << 23);
  return x < cutoff ? Vec{} : series * two_to_power;
}

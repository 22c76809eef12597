// The steps that follow a sum.

/// x / (1 + e^-x). Four at a time, because each alone is one long chain of waits.
[[gnu::noinline]] inline void apply_silu(Vec* values, int count) {
  constexpr int group = 4;
  constexpr float log2_e = std::numbers::log2e_v<float>;
  // 2^t for |t| <= 1/2, through Chebyshev's points; it is off by less than 3e-7.
  constexpr float terms[] = {
      0.00133908634F, 0.00967603192F, 0.0555035711F, 0.240221075F, std::numbers::ln2_v<float>,
      1.00000008F};
  for (const Vec* end = values + count; values < end; values += group) {
    Vec rest[group];
    Vec power[group];
    Vec series[group];
#pragma GCC unroll 4
    for (int i = 0; i < group; ++i) {
      // At the lower limit the power becomes infinite, and the result 0.
      const Vec x = at_most(larger(values[i], splat(-88.5F)), splat(64));
      const IntVec exponent =
          __builtin_convertvector(multiply_add(x, splat(-log2_e), splat(127.5F)), IntVec);
      rest[i] = multiply_add(x, splat(-log2_e), __builtin_convertvector(127 - exponent, Vec));
      power[i] = __builtin_bit_cast(Vec, exponent << 23);
      series[i] = splat(terms[0]);
    }
#pragma GCC unroll 5
    for (int term = 1; term < 6; ++term) {
#pragma GCC unroll 4
      for (int i = 0; i < group; ++i)
        series[i] = multiply_add(series[i], rest[i], splat(terms[term]));
    }
#pragma GCC unroll 4
    for (int i = 0; i < group; ++i) values[i] /= multiply_add(series[i], power[i], splat(1));
  }
}

/// `passed` wherever a ReLU or a ReLU6 let its input through to `output`, and `stopped` elsewhere.
[[gnu::always_inline]] inline Vec gated(Activation activation, Vec output, Vec passed,
                                        Vec stopped) {
  passed = output <= 0 ? stopped : passed;
  if (activation == Activation::relu6) passed = output >= 6 ? stopped : passed;
  return passed;
}

/// Some channels of some consecutive pixels. Only the last vector of a row may be short.
template <int Rows, int Vectors>
struct Tile {
  Vec sums[Rows][Vectors];

  [[gnu::always_inline]] Vec& at(int i) { return sums[i / Vectors][i % Vectors]; }

  /// NaN stays NaN.
  [[gnu::always_inline]] void activate(Activation activation) {
    constexpr int size = Rows * Vectors;
    if (activation == Activation::none) return;
    if (activation == Activation::silu) {
      // Copied out, because an array whose address escapes would not stay in registers.
      Vec spilled[(size + 3) / 4 * 4] = {};
#pragma GCC unroll 24
      for (int i = 0; i < size; ++i) spilled[i] = at(i);
      apply_silu(spilled, size);
#pragma GCC unroll 24
      for (int i = 0; i < size; ++i) at(i) = spilled[i];
      return;
    }
#pragma GCC unroll 24
    for (int i = 0; i < size; ++i) at(i) = at_least_zero(at(i));
    if (activation == Activation::relu) return;
#pragma GCC unroll 24
    for (int i = 0; i < size; ++i) at(i) = at_most(at(i), splat(6));
  }

  [[gnu::always_inline]] void add(const float* from, Index stride, Index rows, Index last) {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        sums[r][v] += load(from + Index{v} * lanes, v + 1 < Vectors ? lanes : last);
      if (r + 1 < rows) from += stride;
    }
  }

  /// Becomes 0 wherever a ReLU's `output`, for a whole tile, is.
  [[gnu::always_inline]] void gate(const float* output, Index stride) {
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i)
      at(i) = gated(Activation::relu,
                    load(output + i / Vectors * stride + Index{i % Vectors} * lanes), at(i), Vec{});
  }

  [[gnu::always_inline]] void write(float* to, Index stride, Index rows, Index last) const {
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r, to += stride) {
      if (r == rows) return;
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        store(to + Index{v} * lanes, sums[r][v], v + 1 < Vectors ? lanes : last);
    }
  }

  /// Stores `rows` pixels from `pixel`, whose last vector has `last` channels. Only without an
  /// addend
  /// may they be more than one `step` apart.
  [[gnu::always_inline]] void finish(const Destination& to, Index pixel, Index channel, Index rows,
                                     Index last, Index step = 1) {
    const Finish& steps = to.finish;
    if (steps.bias != nullptr) add(steps.bias + channel, 0, Rows, last);
    const Index addend = pixel * steps.addend_stride + channel;
    if (steps.addend != nullptr && !steps.adds_last)
      add(steps.addend + addend, steps.addend_stride, rows, last);
    activate(steps.activation);
    if (steps.adds_last) add(steps.addend + addend, steps.addend_stride, rows, last);
    write(to.out + pixel * to.stride + channel, step * to.stride, rows, last);
  }
};

inline void gate(Isa /*isa*/, Activation activation, const float* slope, const float* output,
                 float* out, Range values) {
  for (Index i = values.begin; i < values.end; i += lanes) {
    const Index count = values.end - i;
    store(out + i, gated(activation, load(output + i, count), load(slope + i, count), Vec{}),
          count);
  }
}

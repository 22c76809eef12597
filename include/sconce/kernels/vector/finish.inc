// The steps that follow a sum.

[[gnu::always_inline]] inline Vec silu(Vec x) {
  const Vec small = exp_of_negative(x < 0 ? x : -x);
  return (x < 0 ? x * small : x) / (small + 1);
}

/// NaN stays NaN.
[[gnu::always_inline]] inline Vec activated(Activation activation, Vec x) {
  if (activation == Activation::none) return x;
  if (activation == Activation::silu) return silu(x);
  x = at_least_zero(x);
  return activation == Activation::relu6 ? at_most(x, splat(6)) : x;
}

/// `count` channels of one pixel.
[[gnu::always_inline]] inline Vec finished(const Finish& finish, Vec sum, Index pixel,
                                           Index channel, Index count) {
  if (finish.bias != nullptr) sum += load(finish.bias + channel, count);
  if (finish.addend == nullptr) return activated(finish.activation, sum);
  const Vec addend = load(finish.addend + pixel * finish.addend_stride + channel, count);
  sum = activated(finish.activation, finish.adds_last ? sum : sum + addend);
  return finish.adds_last ? sum + addend : sum;
}

/// Where sums go: rows of `stride` floats, one for each pixel.
struct Destination {
  float* out;
  Index stride;
  Finish finish;
};

/// Finishes and stores the sums of consecutive pixels, which are `step` vectors apart.
[[gnu::noinline]] inline void write_pixels(const Destination& destination, Range pixels,
                                           Range channels, const Vec* sums, Index step) {
  const Destination to = destination;  // A copy, so that the stores cannot alias it.
  for (Index channel = channels.begin; channel < channels.end; channel += lanes, ++sums) {
    const Index count = channels.end - channel;
    const Vec* sum = sums;
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel, sum += step) {
      store(to.out + pixel * to.stride + channel, finished(to.finish, *sum, pixel, channel, count),
            count);
    }
  }
}

/// Passes `slope` on wherever a ReLU or a ReLU6 let its input through to `output`.
inline void gate(Isa /*isa*/, Activation activation, const float* slope, const float* output,
                 float* out, Range values) {
  for (Index i = values.begin; i < values.end; i += lanes) {
    const Index count = values.end - i;
    const Vec y = load(output + i, count);
    Vec passed = y <= 0 ? Vec{} : load(slope + i, count);
    if (activation == Activation::relu6) passed = y >= 6 ? Vec{} : passed;
    store(out + i, passed, count);
  }
}

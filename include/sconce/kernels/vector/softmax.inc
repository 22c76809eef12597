/// A softmax before its division: the largest score, and the sum of the powers.
struct Powers {
  float peak, sum;
};

/// Finds e^(scale * (score - peak)) of each score, and writes them to `out` if it is given.
[[gnu::always_inline]] inline Powers exponentiate(const float* scores, Index size, float scale,
                                                  float* out) {
  constexpr float lowest = -__builtin_inff();
  Vec peaks = splat(lowest);
  for (Index i = 0; i < size; i += lanes)
    peaks = larger(padded(load(scores + i, size - i), size - i, lowest), peaks);
  const float peak = lane_max(peaks);

  Vec sums{};
  for (Index i = 0; i < size; i += lanes) {
    const Index count = size - i;
    const Vec powers =
        exp_of_negative(padded((load(scores + i, count) - peak) * scale, count, lowest));
    sums += powers;
    if (out != nullptr) store(out + i, powers, count);
  }
  return {peak, lane_sum(sums)};
}

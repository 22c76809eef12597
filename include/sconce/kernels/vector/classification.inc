inline void cross_entropy(Isa /*isa*/, const CrossEntropy& job, Range rows) {
  const Index classes = job.input.classes;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* scores = job.input.scores + row * classes;
    float* gradient = job.gradient == nullptr ? nullptr : job.gradient + row * classes;

    const auto [peak, sum] = exponentiate(scores, classes, 1, gradient);
    const Index label = job.input.labels[row];
    job.losses[row] = __builtin_logf(sum) - (scores[label] - peak);

    if (gradient == nullptr) continue;
    for (Index i = 0; i < classes; i += lanes) {
      const Vec softmax = load(gradient + i, classes - i) * (1 / sum);
      const IntVec is_label = numbered(LaneNumbers{}) == static_cast<int>(label - i);
      store(gradient + i, (is_label ? softmax - 1 : softmax) * job.scale, classes - i);
    }
  }
}

/// How many rows have their label where ATen's argmax is: at the first NaN, or else at the first
/// of the largest scores.
inline Index count_correct(Isa /*isa*/, const Classification& job, Range rows) {
  Index correct = 0;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const float* scores = job.scores + row * job.classes;
    const Index label = job.labels[row];
    const Vec own = splat(scores[label]);
    IntVec beaten{};
    for (Index i = 0; i < job.classes; i += lanes) {
      const Vec rivals = load(scores + i, job.classes - i);
      const IntVec position = numbered(LaneNumbers{}) + static_cast<int>(i);
      const IntVec earlier = position < static_cast<int>(label);
      const IntVec is_nan = is_not_a_number(rivals);
      const IntVec wins = is_not_a_number(own)
                              ? is_nan & earlier
                              : is_nan | (rivals > own) | ((rivals == own) & earlier);
      beaten |= wins & (position < static_cast<int>(job.classes));
    }
    correct += any_lane(beaten) ? 0 : 1;
  }
  return correct;
}

/// Whether any of `range` in `values` lies outside [low, high], which must include 0.
inline bool any_outside(Isa /*isa*/, const float* values, Range range, float low, float high) {
  IntVec outside{};
  for (Index i = range.begin; i < range.end; i += lanes) {
    const Vec some = load(values + i, range.end - i);
    outside |= (some < low) | (some > high);
  }
  return any_lane(outside);
}

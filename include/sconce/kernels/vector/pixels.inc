inline void gather_pixels(Isa /*isa*/, const PixelGather& job, Range rows) {
  // A true division, so that the values equal torchvision's to the bit.
  constexpr float white = 255;
  constexpr Index line_bytes = cache_line * sizeof(float);
  constexpr Index rows_ahead = 4;
  const Index width = job.width;
  for (Index row = rows.begin; row < rows.end; ++row) {
    // Shuffled rows lie where the hardware cannot foresee them.
    const std::uint8_t* later =
        job.pixels + job.indices[smaller(row + rows_ahead, rows.end - 1)] * width;
    for (Index i = 0; i < width; i += line_bytes) __builtin_prefetch(later + i);

    const std::uint8_t* from = job.pixels + job.indices[row] * width;
    float* to = job.out + row * width;
    Index i = 0;
    for (; i + lanes <= width; i += lanes) store(to + i, load_bytes(from + i) / white);
    for (; i < width; ++i) to[i] = static_cast<float>(from[i]) / white;
  }
}

/// Returns false if any of `values` is NaN.
inline bool round_to_bytes(Isa /*isa*/, Rounding rounding, Range values) {
  using Bytes = std::uint8_t __attribute__((vector_size(lanes)));
  IntVec faults{};
  for (Index i = values.begin; i < values.end; i += lanes) {
    const Index count = values.end - i;
    const Vec x = multiply_add(load(rounding.in + i, count), splat(rounding.scale),
                               splat(rounding.zero + 0.5F));
    faults |= is_not_a_number(x);
    const IntVec whole = __builtin_convertvector(at_most(larger(x, Vec{}), splat(255)), IntVec);
    const Bytes bytes = __builtin_convertvector(whole, Bytes);
    if (count >= lanes) {
      __builtin_memcpy(rounding.out + i, &bytes, lanes);
    } else {
      for (int lane = 0; lane < count; ++lane) rounding.out[i + lane] = bytes[lane];
    }
  }
  return !any_lane(faults);
}

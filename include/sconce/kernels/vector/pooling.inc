// Max pooling and its gradient, for windows that are not dilated. As in ATen, the first of equal
// values wins, and NaN beats them all.

template <bool NotesWinners>
[[gnu::always_inline]] inline void pool_pixel(const MaxPooling& p, Index corner, Range down,
                                              Range across, Index pixel) {
  const Planes& in = p.sweep.in;
  const auto kernel = static_cast<int>(p.sweep.window.across.kernel);
  const auto first_place = static_cast<int>(down.begin * kernel + across.begin);
  for (Index channel = 0; channel < in.channels; channel += lanes) {
    const Index count = in.channels - channel;
    const Vec scale = p.scale == nullptr ? splat(1) : load(p.scale + channel, count);
    const Vec bias = p.scale == nullptr ? splat(-0.0F) : load(p.bias + channel, count);
    Vec best = splat(-__builtin_inff());
    IntVec row_place = IntVec{} + first_place;
    IntVec winner = row_place;
    for (Index y = down.begin; y < down.end; ++y, row_place += kernel) {
      const float* from = in.data + (corner + y * in.row_stride + across.begin * in.pixel_stride);
      IntVec place = row_place;
      for (Index x = across.begin; x < across.end; ++x, place += 1, from += in.pixel_stride) {
        const Vec value = multiply_add(load(from + channel, count), scale, bias);
        const IntVec wins = (value > best) | is_not_a_number(value);
        best = wins ? value : best;
        if constexpr (NotesWinners) winner = wins ? place : winner;
      }
    }
    const Index i = pixel * in.channels + channel;
    store(p.out + i, activated(p.activation, best), count);
    if constexpr (NotesWinners) store(p.winners + i, __builtin_convertvector(winner, Vec), count);
  }
}

inline void pool_rows(Isa /*isa*/, const MaxPooling& arguments, Range rows) {
  const MaxPooling p = arguments;  // A copy, so that the stores cannot alias it.
  const Sweep& sweep = p.sweep;
  const Index step = sweep.window.across.stride * sweep.in.pixel_stride;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range down = taps_inside(sweep.window.down, row % sweep.height, sweep.in.height);
    Index corner = corner_of(sweep, row);
    for (Index x = 0; x < sweep.width; ++x, corner += step) {
      const Range across = taps_inside(sweep.window.across, x, sweep.in.width);
      if (p.winners == nullptr) {
        pool_pixel<false>(p, corner, down, across, row * sweep.width + x);
      } else {
        pool_pixel<true>(p, corner, down, across, row * sweep.width + x);
      }
    }
  }
}

/// The windows that cover `place`, given those of an earlier place.
[[gnu::always_inline]] inline Range covering(const WindowAxis& axis, Index windows, Index place,
                                             Range earlier) {
  place += axis.padding;
  while (earlier.end < windows && earlier.end * axis.stride <= place) ++earlier.end;
  while (earlier.begin * axis.stride + axis.kernel <= place) ++earlier.begin;
  return earlier;
}

/// `rows` are rows of the pooling's input.
inline void unpool_rows(Isa /*isa*/, const Unpooling& arguments, Range rows) {
  const Unpooling u = arguments;  // A copy, so that the stores cannot alias it.
  const Sweep& sweep = u.sweep;
  const Window& window = sweep.window;
  const Index channels = sweep.in.channels;
  float* out = u.out + rows.begin * sweep.in.width * channels;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index y = row % sweep.in.height;
    const Index first_row = row / sweep.in.height * sweep.height;
    const Index passed = (y + window.down.padding - window.down.kernel) / window.down.stride;
    const Index skipped = passed < 0 ? 0 : smaller(passed, sweep.height);
    const Range down = covering(window.down, sweep.height, y, {skipped, skipped});
    Range across;
    for (Index x = 0; x < sweep.in.width; ++x, out += channels) {
      across = covering(window.across, sweep.width, x, across);
      for (Index channel = 0; channel < channels; channel += lanes) {
        const Index count = channels - channel;
        Vec sum{};
        for (Index i = down.begin; i < down.end; ++i) {
          const Index left =
              (y + window.down.padding - i * window.down.stride) * window.across.kernel + x +
              window.across.padding;
          for (Index j = across.begin; j < across.end; ++j) {
            const Index at = ((first_row + i) * sweep.width + j) * channels + channel;
            const auto place = static_cast<float>(left - j * window.across.stride);
            sum += load(u.winners + at, count) == place ? load(u.slope + at, count) : Vec{};
          }
        }
        store(out + channel, sum, count);
      }
    }
  }
}

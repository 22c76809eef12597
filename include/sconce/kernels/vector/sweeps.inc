// Walks over windows whose channels never mix, forwards or backwards. Channels must be innermost.
// A `Body` has `run<Pixels>(stretch, channel, count)`, for one vector of channels of 1 pixel, or of
// `Body::pixels`.

/// Pixels that use the same taps.
struct Stretch {
  const Tap* taps;
  const Tap* taps_end;
  Index source, source_step;  ///< In floats; a tap's offset is added to it.
  Index pixel, pixel_step;    ///< In pixels of the result.
};

template <int Pixels, class Body>
[[gnu::always_inline]] inline void visit_channels(const Body& body, Stretch& stretch,
                                                  Index channels) {
  Index channel = 0;
  for (; channel + lanes <= channels; channel += lanes)
    body.template run<Pixels>(stretch, channel, lanes);
  if (channel < channels) body.template run<Pixels>(stretch, channel, (channels - channel) % lanes);
  stretch.source += Pixels * stretch.source_step;
  stretch.pixel += Pixels * stretch.pixel_step;
}

template <class Body>
[[gnu::always_inline]] inline void visit_stretch(const Body& body, Stretch stretch, Index pixels,
                                                 Index channels) {
  for (; pixels >= Body::pixels; pixels -= Body::pixels)
    visit_channels<Body::pixels>(body, stretch, channels);
  for (; pixels > 0; --pixels) visit_channels<1>(body, stretch, channels);
}

/// Where the first window of `row` starts, which may be outside the image.
[[gnu::always_inline]] inline Index corner_of(const Sweep& sweep, Index row) {
  const auto [down, across] = sweep.window;
  return row / sweep.height * sweep.in.image_stride +
         (row % sweep.height * down.stride - down.padding) * sweep.in.row_stride -
         across.padding * sweep.in.pixel_stride;
}

/// Visits `rows` of the windows, with the taps that fall inside the image. `taps` has room for a
/// whole window.
template <class Body>
void sweep_forwards(const Sweep& sweep, Range rows, Tap* taps, const Body& shared) {
  const Body body = shared;  // A copy, so that the stores cannot alias it.
  const Planes in = sweep.in;
  const auto [down, across] = sweep.window;
  const Index step = across.stride * in.pixel_stride;
  const Index last_whole = in.width + across.padding - span_of(across, 1);
  const Index whole_end = last_whole < 0 ? 0 : last_whole / across.stride + 1;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range lines = taps_inside(down, row % sweep.height, in.height);
    const Index corner = corner_of(sweep, row);
    for (Index x = 0; x < sweep.width;) {
      const Range columns = taps_inside(across, x, in.width);
      Tap* end = taps;
      for (Index i = lines.begin; i < lines.end; ++i) {
        for (Index j = columns.begin; j < columns.end; ++j)
          *end++ = {i * down.dilation * in.row_stride + j * across.dilation * in.pixel_stride,
                    i * across.kernel + j};
      }
      const Index pixels = columns.end - columns.begin == across.kernel ? whole_end - x : 1;
      visit_stretch(body, {taps, end, corner + x * step, step, row * sweep.width + x, 1}, pixels,
                    in.channels);
      x += pixels;
    }
  }
}

/// The windows of an axis that cover `place`, were there no edges, from the last to the first.
inline Tap* list_covering(const WindowAxis& axis, Index place, Tap* taps) {
  for (Index k = 0; k < axis.kernel; ++k) {
    const Index start = place + axis.padding - k * axis.dilation;
    if (axis.stride == 1) {  // Spares the division.
      *taps++ = {start, k};
    } else if (start % axis.stride == 0) {
      *taps++ = {start / axis.stride, k};
    }
  }
  return taps;
}

/// Those of `covering` that exist, when all are moved on by `shift` windows.
struct Covering {
  const Tap* begin;
  const Tap* end;

  [[nodiscard, gnu::always_inline]] Covering inside(Index shift, Index windows) const {
    Covering found = *this;
    while (found.begin != found.end && found.begin->offset + shift >= windows) ++found.begin;
    while (found.begin != found.end && found.end[-1].offset + shift < 0) --found.end;
    return found;
  }
};

[[gnu::always_inline]] inline Tap* list_products(Covering lines, Covering columns,
                                                 const Sweep& sweep, Index step, Tap* taps) {
  const Index width = sweep.width;
  const Index kernel = sweep.window.across.kernel;
  for (const Tap* line = lines.begin; line != lines.end; ++line) {
    for (const Tap* column = columns.begin; column != columns.end; ++column)
      *taps++ = {(line->offset * width + column->offset) * step,
                 line->place * kernel + column->place};
  }
  return taps;
}

/// Visits `rows` of the input, with a tap for each window that covers a pixel. The source has
/// `step` floats for each window. `room` is for three windows' taps.
template <class Body>
void sweep_backwards(const Sweep& sweep, Range rows, Index step, Tap* room, const Body& shared) {
  const Body body = shared;  // A copy, so that the stores cannot alias it.
  const Planes in = sweep.in;
  const auto [down, across] = sweep.window;
  Tap* const taps = room + down.kernel + across.kernel;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Covering lines =
        Covering{room, list_covering(down, row % in.height, room)}.inside(0, sweep.height);
    const Index image = row / in.height * sweep.height * sweep.width * step;
    // Pixels a stride apart are covered alike.
    for (Index phase = 0; phase < smaller(across.stride, in.width); ++phase) {
      const Covering all{room + down.kernel, list_covering(across, phase, room + down.kernel)};
      const Index count = divide_up(in.width - phase, across.stride);
      const Index whole_end =
          all.begin == all.end ? count : smaller(count, sweep.width - all.begin->offset);
      for (Index x = 0; x < count;) {
        const Covering columns = all.inside(x, sweep.width);
        const Index pixels = columns.end - columns.begin == all.end - all.begin ? whole_end - x : 1;
        visit_stretch(body,
                      {taps, list_products(lines, columns, sweep, step, taps), image + x * step,
                       step, row * in.width + phase + x * across.stride, across.stride},
                      pixels, in.channels);
        x += pixels;
      }
    }
  }
}

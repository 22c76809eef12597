// Direct convolution: each output pixel's window is one row of a product.

[[gnu::always_inline]] inline Index span_of(const WindowAxis& axis, Index places) {
  return (places - 1) * axis.stride + (axis.kernel - 1) * axis.dilation + 1;
}

[[gnu::always_inline]] inline Index depth_of(const Sweep& sweep) {
  return sweep.window.down.kernel * sweep.window.across.kernel * sweep.in.channels / sweep.groups;
}

[[gnu::always_inline]] inline bool is_padded(const Sweep& sweep) {
  return sweep.window.down.padding != 0 || sweep.window.across.padding != 0;
}

/// The places of a window's axis that fall on `size` values, when it stops at `place`.
[[gnu::always_inline]] inline Range taps_inside(const WindowAxis& axis, Index place, Index size) {
  const Index first = place * axis.stride - axis.padding;
  Range taps{0, axis.kernel};
  while (taps.begin < taps.end && first + taps.begin * axis.dilation < 0) ++taps.begin;
  while (taps.begin < taps.end && first + (taps.end - 1) * axis.dilation >= size) --taps.end;
  return taps;
}

/// The floats that `gather_windows` needs for `rows` rows.
inline Index staging_size(const Sweep& sweep, Index rows) {
  if (!is_padded(sweep)) return 0;
  const Index images = divide_up(rows, sweep.height) + 1;
  return (rows * sweep.window.down.stride + images * span_of(sweep.window.down, 1)) *
             span_of(sweep.window.across, sweep.width) * sweep.in.channels +
         lanes;
}

/// May write up to a vector past the end.
[[gnu::always_inline]] inline float* append_zeros(float* to, Index count) {
  for (Index i = 0; i < count; i += lanes) store(to + i, Vec{});
  return to + count;
}

/// Copies row `y` of an image, or zeros if there is none, to `width` padded pixels.
inline float* stage_row(const Planes& in, Index image, Index y, Index padding, Index width,
                        float* to) {
  const Index channels = in.channels;
  if (y < 0 || y >= in.height || padding >= width) return append_zeros(to, width * channels);
  to = append_zeros(to, padding * channels);
  const Index pixels = smaller(in.width, width - padding);
  const float* from = in.data + image * in.image_stride + y * in.row_stride;
  const Index pixel_stride = in.pixel_stride;
  if (in.channel_stride != 1) {
    for (Index c = 0; c < channels; ++c, from += in.channel_stride) {
      for (Index x = 0; x < pixels; ++x) to[x * channels + c] = from[x * pixel_stride];
    }
  } else {
    const Index runs = pixel_stride == channels ? 1 : pixels;
    const Index run = pixels * channels / runs;
    for (Index x = 0; x < runs; ++x, from += pixel_stride) {
      for (Index i = 0; i < run; i += lanes) store(to + x * run + i, load(from + i, run - i));
    }
  }
  return append_zeros(to + pixels * channels, (width - padding - pixels) * channels);
}

/// The input as windows read it: itself, or a padded copy of a few rows in `staged`.
inline Planes source_of(const Sweep& sweep, const float* staged) {
  if (!is_padded(sweep)) return sweep.in;
  const Index channels = sweep.in.channels;
  return {.data = staged,
          .channels = channels,
          .channel_stride = 1,
          .row_stride = span_of(sweep.window.across, sweep.width) * channels,
          .pixel_stride = channels};
}

/// Where each value of a window lies, from its corner.
inline void list_steps(const Sweep& sweep, const Planes& source, Index* steps) {
  const Window window = sweep.window;
  const Index channels = source.channels / sweep.groups;
  const Index channel_stride = source.channel_stride;
  for (Index y = 0; y < window.down.kernel; ++y) {
    for (Index x = 0; x < window.across.kernel; ++x) {
      const Index pixel = y * window.down.dilation * source.row_stride +
                          x * window.across.dilation * source.pixel_stride;
      for (Index c = 0; c < channels; ++c) *steps++ = pixel + c * channel_stride;
    }
  }
}

/// Lists the corner of each window of `rows`, after copying what they cover if it needs padding.
inline void gather_windows(const Sweep& sweep, Range rows, float* staged, Index* starts) {
  const Planes source = source_of(sweep, staged);
  const WindowAxis down = sweep.window.down;
  const WindowAxis across = sweep.window.across;
  const Index width = sweep.width;
  float* to = staged;
  for (Index row = rows.begin; row < rows.end;) {
    const Index image = row / sweep.height;
    const Index first = row % sweep.height;
    const Index count = smaller(sweep.height - first, rows.end - row);
    Index corner = image * source.image_stride + first * down.stride * source.row_stride;
    if (is_padded(sweep)) {
      corner = to - staged;
      for (Index y = 0; y < span_of(down, count); ++y) {
        to = stage_row(sweep.in, image, first * down.stride - down.padding + y, across.padding,
                       span_of(across, width), to);
      }
    }
    for (Index y = 0; y < count; ++y, corner += down.stride * source.row_stride) {
      for (Index x = 0; x < width; ++x)
        *starts++ = corner + x * across.stride * source.pixel_stride;
    }
    row += count;
  }
}

/// For each window of `rows`, the depths that are not the padding above or below the image. Null if
/// leaving those out would save little.
inline const Range* list_nonzero(const Sweep& sweep, Range rows, Range* ranges) {
  const WindowAxis down = sweep.window.down;
  if (down.padding * 16 < sweep.in.height || depth_of(sweep) < 64) return nullptr;
  const Index line = depth_of(sweep) / down.kernel;
  Range* next = ranges;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range lines = taps_inside(down, row % sweep.height, sweep.in.height);
    for (Index x = 0; x < sweep.width; ++x) *next++ = {lines.begin * line, lines.end * line};
  }
  return ranges;
}

/// How far apart the groups lie: in the input, among the filters, and among the packed weights.
struct GroupSteps {
  Index input, filters, packed;

  GroupSteps(const Sweep& sweep, const Planes& source, Index all_filters)
      : input{source.channels / sweep.groups * source.channel_stride},
        filters{all_filters / sweep.groups},
        packed{divide_up(filters, cache_line) * cache_line * depth_of(sweep)} {}

  [[nodiscard, gnu::always_inline]] Range columns(Index group, Range panel) const {
    return {group * filters + panel.begin, group * filters + panel.end};
  }
};

/// Computes `rows` of the output, for `filters` of each group.
inline void convolve_directly(Isa /*isa*/, const Convolution& conv, Range rows, Range filters,
                              const Workspace& space) {
  const Sweep& sweep = conv.sweep;
  const Planes source = source_of(sweep, space.values);
  const Index depth = depth_of(sweep);
  Index* const starts = space.offsets + depth;
  list_steps(sweep, source, space.offsets);
  const GroupSteps apart{sweep, source, conv.filters};
  // Filters that stay in the second-level cache can meet few pixels at a time, which then stay in
  // the first, and the output is written nearly in order.
  constexpr Index cached_floats = 40'000;
  const bool stay_cached = sweep.groups * depth * (filters.end - filters.begin) <= cached_floats;

  for (Index row = rows.begin; row < rows.end; row += space.batch) {
    const Range band{row, smaller(row + space.batch, rows.end)};
    gather_windows(sweep, band, space.values, starts);
    const Index pixels = (band.end - band.begin) * sweep.width;
    const Range* nonzero = list_nonzero(sweep, band, space.ranges);
    const Index blocks = stay_cached ? divide_up(pixels, 8 * tile_rows) : 1;
    const Index block = divide_up(pixels, blocks * tile_rows) * tile_rows;
    for (Index pixel = 0; pixel < pixels; pixel += block) {
      Gathered left{source.data,   starts + pixel,
                    space.offsets, smaller(block, pixels - pixel),
                    depth,         nonzero == nullptr ? nullptr : nonzero + pixel};
      for (Index group = 0; group < sweep.groups; ++group, left.data += apart.input) {
        for (Index filter = filters.begin; filter < filters.end; filter += panel_columns) {
          const float* packed = conv.packed + group * apart.packed + filter * depth;
          multiply_gathered(left,
                            {reinterpret_cast<const Vec*>(packed),
                             apart.columns(group, panel_at(filter, filters))},
                            conv.to, row * sweep.width + pixel);
        }
      }
    }
  }
}

/// Sums the gradient of `filters` of each group over `rows` into `out`. It is the same product with
/// its two tables exchanged.
inline void sum_filter_gradient(Isa /*isa*/, const FilterGradient& gradient, Range rows,
                                Range filters, const Workspace& space, float* out) {
  const Sweep& sweep = gradient.sweep;
  const Planes source = source_of(sweep, space.values);
  const Index depth = depth_of(sweep);
  Index* const starts = space.offsets + depth;
  list_steps(sweep, source, space.offsets);
  const GroupSteps apart{sweep, source, gradient.filters};
  Destination to{out, gradient.filters, {.addend_stride = gradient.filters}};

  PanelRoom room;
  Panel slopes{};
  for (Index row = rows.begin; row < rows.end; row += space.batch) {
    const Range band{row, smaller(row + space.batch, rows.end)};
    gather_windows(sweep, band, space.values, starts);
    const Index pixels = (band.end - band.begin) * sweep.width;
    const Index block = divide_up(pixels, divide_up(pixels, panel_depth));
    for (Index pixel = 0; pixel < pixels; pixel += block, to.finish.addend = out) {
      Gathered left{source.data, space.offsets, starts + pixel, depth,
                    smaller(block, pixels - pixel)};
      slopes.depth = {row * sweep.width + pixel, row * sweep.width + pixel + left.depth};
      for (Index group = 0; group < sweep.groups; ++group, left.data += apart.input) {
        for (Index filter = filters.begin; filter < filters.end; filter += panel_columns) {
          slopes.columns = apart.columns(group, panel_at(filter, filters));
          pack_rows({gradient.slope, gradient.filters, 1}, slopes, room);
          multiply_gathered(left, {room, slopes.columns}, to, 0);
        }
      }
    }
  }
}

/// Adds `slices` results of `sum_filter_gradient`, and writes `filters` in PyTorch's order.
inline void collect_filter_gradient(Isa /*isa*/, const FilterGradient& gradient, const float* sums,
                                    Index slices, Range filters, float* out) {
  const Index channels = gradient.sweep.in.channels / gradient.sweep.groups;
  const Index taps = gradient.sweep.window.down.kernel * gradient.sweep.window.across.kernel;
  const Index depth = taps * channels;
  const Index stride = gradient.filters;
  for (Index first = 0; first < depth; first += lanes) {
    const Index count = smaller(depth - first, lanes);
    const float* from[lanes];
    for (int i = 0; i < lanes; ++i) {
      const Index k = first + smaller(i, count - 1);
      from[i] = sums + (k % taps * channels + k / taps) * stride;
    }
    for (Index filter = filters.begin; filter < filters.end; filter += lanes) {
      const Index width = smaller(filters.end - filter, lanes);
      Vec square[lanes] = {};
      for (Index slice = 0; slice < slices; ++slice) {
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i)
          square[i] += load(from[i] + slice * depth * stride + filter, width);
      }
      transpose(square);
      for (Index i = 0; i < width; ++i) store(out + (filter + i) * depth + first, square[i], count);
    }
  }
}

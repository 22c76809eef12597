// Winograd's F(Side x Side, 3 x 3) (Lavin and Gray, 2016), at the points 0, 1, -1, 2, -2 and
// infinity.

/// One axis of each transform. They write vectors `step` apart.
template <int Side>
struct Winograd;

template <>
struct Winograd<2> {
  [[gnu::always_inline]] static void spread_input(const Vec (&d)[4], Vec* out, Index step) {
    out[0] = d[0] - d[2];
    out[step] = d[1] + d[2];
    out[2 * step] = d[2] - d[1];
    out[3 * step] = d[1] - d[3];
  }
  [[gnu::always_inline]] static void spread_filter(const Vec (&g)[3], Vec* out, Index step) {
    out[0] = g[0];
    out[step] = (g[0] + g[2] + g[1]) * 0.5F;
    out[2 * step] = (g[0] + g[2] - g[1]) * 0.5F;
    out[3 * step] = g[2];
  }
  [[gnu::always_inline]] static void gather_output(const Vec (&m)[4], Vec* out, Index step) {
    out[0] = m[0] + m[1] + m[2];
    out[step] = m[1] - m[2] - m[3];
  }
};

template <>
struct Winograd<4> {
  [[gnu::always_inline]] static void spread_input(const Vec (&d)[6], Vec* out, Index step) {
    const Vec even_one = multiply_add(d[2], splat(-4), d[4]);
    const Vec odd_one = multiply_add(d[1], splat(-4), d[3]);
    const Vec even_two = d[4] - d[2];
    const Vec odd_two = d[3] - d[1];
    out[0] = multiply_add(d[0] - d[2], splat(4), even_two);
    out[step] = even_one + odd_one;
    out[2 * step] = even_one - odd_one;
    out[3 * step] = multiply_add(odd_two, splat(2), even_two);
    out[4 * step] = multiply_add(odd_two, splat(-2), even_two);
    out[5 * step] = multiply_add(odd_two, splat(-4), d[5] - d[3]);
  }
  [[gnu::always_inline]] static void spread_filter(const Vec (&g)[3], Vec* out, Index step) {
    const Vec even_two = multiply_add(g[2], splat(4), g[0]);
    out[0] = g[0] * 0.25F;
    out[step] = (g[0] + g[2] + g[1]) * (-1.0F / 6);
    out[2 * step] = (g[0] + g[2] - g[1]) * (-1.0F / 6);
    out[3 * step] = multiply_add(g[1], splat(2), even_two) * (1.0F / 24);
    out[4 * step] = multiply_add(g[1], splat(-2), even_two) * (1.0F / 24);
    out[5 * step] = g[2];
  }
  [[gnu::always_inline]] static void gather_output(const Vec (&m)[6], Vec* out, Index step) {
    const Vec even_one = m[1] + m[2];
    const Vec odd_one = m[1] - m[2];
    const Vec even_two = m[3] + m[4];
    const Vec odd_two = m[3] - m[4];
    out[0] = m[0] + even_one + even_two;
    out[step] = multiply_add(odd_two, splat(2), odd_one);
    out[2 * step] = multiply_add(even_two, splat(4), even_one);
    out[3 * step] = multiply_add(odd_two, splat(8), odd_one) + m[5];
  }
};

/// Applies `Transform` along both axes of an In x In square, whose vector i is `read(i)`, and
/// writes the Out x Out result with vectors `step` apart.
template <int In, int Out, auto Transform, class Reader>
[[gnu::always_inline]] inline void transform_square(const Reader& read, Vec* out, Index step) {
  Vec half[Out][In];
#pragma GCC unroll 1
  for (int x = 0; x < In; ++x) {
    Vec column[In];
#pragma GCC unroll 6
    for (int y = 0; y < In; ++y) column[y] = read(y * In + x);
    Transform(column, &half[0][0] + x, In);
  }
#pragma GCC unroll 1
  for (int y = 0; y < Out; ++y) Transform(half[y], out + y * Out * step, step);
}

struct SpacedVectors {
  const Vec* first;
  Index step;
  [[gnu::always_inline]] Vec operator()(int i) const { return first[i * step]; }
};

struct PixelVectors {
  const float* const* pixels;
  Index channel;
  [[gnu::always_inline]] Vec operator()(int i) const { return load(pixels[i] + channel); }
};

/// The sizes of a thread's transformed tiles, in vectors. Odd counts of cache lines keep the rows
/// and the points of a tile in different cache sets.
struct WinogradLayout {
  Index row, input_point, output_point;

  WinogradLayout(Index channels, Index tiles)
      : row{odd_lines(channels)},
        input_point{odd_lines(tiles * row * lanes)},
        output_point{odd_lines(tiles * panel_columns)} {}

  [[gnu::always_inline]] static Index odd_lines(Index floats) {
    return (divide_up(floats, cache_line) | 1) * cache_line / lanes;
  }
};

/// The floats that `convolve_by_tiles` needs.
inline Index winograd_size(Isa /*isa*/, Index side, Index channels, Index tiles) {
  const WinogradLayout layout{channels, tiles};
  return (layout.row + (side + 2) * (side + 2) * (layout.input_point + layout.output_point)) *
         lanes;
}

/// Where a tile lies in the output.
struct TilePlace {
  Index image, y, x;
};

template <int Side>
[[gnu::always_inline]] inline TilePlace place_of(const Sweep& sweep, Index tile) {
  const Index across = divide_up(sweep.width, Side);
  const Index down = divide_up(sweep.height, Side);
  return {tile / across / down, tile / across % down * Side, tile % across * Side};
}

/// There must be a whole vector of channels. A last part of one is read with the channels before
/// it.
template <int Side>
void spread_tile(const Sweep& sweep, TilePlace place, const float* zeros, Vec* out, Index step) {
  constexpr int wide = Side + 2;
  const Planes in = sweep.in;
  const float* pixels[wide * wide];
  for (int i = 0; i < wide; ++i) {
    const Index y = place.y + i - sweep.window.down.padding;
    for (int j = 0; j < wide; ++j) {
      const Index x = place.x + j - sweep.window.across.padding;
      const bool inside = y >= 0 && y < in.height && x >= 0 && x < in.width;
      pixels[i * wide + j] =
          inside ? in.data + place.image * in.image_stride + y * in.row_stride + x * in.pixel_stride
                 : zeros;
    }
  }
  for (Index channel = 0; channel < in.channels; channel += lanes) {
    transform_square<wide, wide, Winograd<Side>::spread_input>(
        PixelVectors{pixels, smaller(channel, in.channels - lanes)}, out++, step);
  }
}

/// Returns zeros, unless a sum is not finite.
template <int Side>
Vec gather_tile(const Sweep& sweep, TilePlace place, SpacedVectors products, Range filters,
                const Destination& destination) {
  const Destination to = destination;  // A copy, so that the stores cannot alias it.
  const Index corner = (place.image * sweep.height + place.y) * sweep.width + place.x;
  const Index width = sweep.width;
  const Index rows = smaller(sweep.height - place.y, Side);
  const Index columns = smaller(width - place.x, Side);
  Vec faults{};
  for (Index filter = filters.begin; filter < filters.end; filter += lanes, ++products.first) {
    Vec sums[Side * Side];
    transform_square<Side + 2, Side, Winograd<Side>::gather_output>(products, sums, 1);
    const Index count = filters.end - filter;
    for (Index y = 0; y < rows; ++y) {
      Tile<Side, 1> line;
      Vec total{};
#pragma GCC unroll 4
      for (int x = 0; x < Side; ++x) total += line.at(x) = sums[y * Side + x];
      if (columns == Side && count >= lanes) {
        line.finish(to, corner + y * width, filter, Side, lanes);
      } else {
        line.finish(to, corner + y * width, filter, columns, count);
      }
      faults = multiply_add(total, Vec{}, faults);
    }
  }
  return faults;
}

template <int Side>
bool convolve_tiles(const Convolution& conv, Range tiles, Range filters, const Workspace& space) {
  constexpr int points = (Side + 2) * (Side + 2);
  const Sweep& sweep = conv.sweep;
  const Index channels = sweep.in.channels;
  const WinogradLayout layout{channels, space.batch};
  const float* const zeros = space.values;
  auto* const inputs = reinterpret_cast<Vec*>(append_zeros(space.values, layout.row * lanes));
  Vec* const products = inputs + points * layout.input_point;

  Index* const starts = space.offsets + channels;
  const Index whole = channels / lanes * lanes;
  for (Index c = 0; c < channels; ++c)
    space.offsets[c] = c < whole ? c : c + whole + lanes - channels;
  for (Index tile = 0; tile < space.batch; ++tile) starts[tile] = tile * layout.row * lanes;

  Vec faults{};
  TilePlace places[most_winograd_tiles];
  for (Index first = tiles.begin; first < tiles.end; first += space.batch) {
    const Index count = smaller(space.batch, tiles.end - first);
    for (Index i = 0; i < count; ++i) {
      places[i] = place_of<Side>(sweep, first + i);
      spread_tile<Side>(sweep, places[i], zeros, inputs + i * layout.row, layout.input_point);
    }
    for (Index filter = filters.begin; filter < filters.end; filter += panel_columns) {
      const Range columns = panel_at(filter, filters);
      const Index vectors = vectors_in(columns);
      PackedPanel panel{reinterpret_cast<const Vec*>(conv.packed + filter * points * channels),
                        {0, vectors * lanes}};
      for (int point = 0; point < points; ++point, panel.data += channels * vectors) {
        const auto* left = reinterpret_cast<const float*>(inputs + point * layout.input_point);
        auto* out = reinterpret_cast<float*>(products + point * layout.output_point);
        multiply_gathered({left, starts, space.offsets, count, channels}, panel,
                          {out, panel_columns, {}}, 0);
      }
      for (Index i = 0; i < count; ++i) {
        faults += gather_tile<Side>(
            sweep, places[i], {products + i * tile_vectors, layout.output_point}, columns, conv.to);
      }
    }
  }
  return !any_lane(is_not_a_number(faults));
}

/// Computes `tiles` x `filters` of the output. Returns false if a value that is not finite may
/// have spread through its tile, beyond the windows that hold it.
inline bool convolve_by_tiles(Isa /*isa*/, const Convolution& conv, Index side, Range tiles,
                              Range filters, const Workspace& space) {
  return side == 2 ? convolve_tiles<2>(conv, tiles, filters, space)
                   : convolve_tiles<4>(conv, tiles, filters, space);
}

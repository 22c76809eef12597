// The product that convolutions are made of. Its left operand is read in place, through tables.

/// Element (row, k) of the left operand is `data[starts[row] + steps[k]]`.
struct Gathered {
  const float* data;
  const Index* starts;
  const Index* steps;
  Index rows, depth;
};

/// Some columns of the right operand, as whole vectors for each step of depth.
struct PackedPanel {
  const Vec* data;
  Range columns;
};

[[gnu::always_inline]] inline Index vectors_in(Range columns) {
  return divide_up(columns.end - columns.begin, lanes);
}

/// The panel of `columns` that starts at `first`.
[[gnu::always_inline]] inline Range panel_at(Index first, Range columns) {
  return {first, smaller(first + panel_columns, columns.end)};
}

/// Stores a whole tile from its registers.
template <Activation Kind, int Rows, int Vectors>
[[gnu::always_inline]] inline void write_tile(const Destination& to, Index pixel, Index channel,
                                              const Vec (&sums)[Rows][Vectors]) {
  float* out = to.out + pixel * to.stride + channel;
  const Index stride = to.stride;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, out += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) store(out + Index{v} * lanes, activated(Kind, sums[r][v]));
  }
}

template <int Rows, int Vectors>
[[gnu::always_inline]] inline void add_rows(Vec (&sums)[Rows][Vectors], const float* from,
                                            Index stride) {
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r, from += stride) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[r][v] += load(from + Index{v} * lanes);
  }
}

template <int Rows, int Vectors>
[[gnu::always_inline]] inline void finish_tile(const Destination& to, Range pixels, Range channels,
                                               Vec (&sums)[Rows][Vectors]) {
  const Finish& finish = to.finish;
  if (pixels.end - pixels.begin < Rows || channels.end - channels.begin < Index{Vectors} * lanes ||
      finish.activation == Activation::silu || finish.adds_last) {
    // Copied out, because an array whose address escapes would not stay in registers.
    Vec spilled[Rows * Vectors];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) spilled[i] = sums[i / Vectors][i % Vectors];
    return write_pixels(to, pixels, channels, spilled, Vectors);
  }
  if (finish.bias != nullptr) add_rows(sums, finish.bias + channels.begin, 0);
  if (finish.addend != nullptr) {
    add_rows(sums, finish.addend + pixels.begin * finish.addend_stride + channels.begin,
             finish.addend_stride);
  }
  switch (finish.activation) {
    case Activation::relu:
      return write_tile<Activation::relu>(to, pixels.begin, channels.begin, sums);
    case Activation::relu6:
      return write_tile<Activation::relu6>(to, pixels.begin, channels.begin, sums);
    default: return write_tile<Activation::none>(to, pixels.begin, channels.begin, sums);
  }
}

/// Memory to ask for while a tile is computed: `advance` bytes for each step of depth.
struct Lookahead {
  const char* next;
  Index advance;
};

template <int Rows, int Vectors>
[[gnu::noinline]] void gathered_tile(const Gathered& left, const PackedPanel& panel, Range rows,
                                     const Destination& to, Index first_pixel, Lookahead ahead) {
  const float* row[Rows];
  Vec sums[Rows][Vectors];
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    // A tile that overhangs the rows repeats the last one, and does not write the repeats.
    row[r] = left.data + left.starts[smaller(rows.begin + r, rows.end - 1)];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[r][v] = Vec{};
  }
  const Vec* right = panel.data;
  const Index* step = left.steps;
  const Index* const last = step + left.depth;
  do {
    __builtin_prefetch(ahead.next, 0, 2);
    ahead.next += ahead.advance;
    multiply_step(sums, row, *step, right);
    right += Vectors;
  } while (++step != last);
  finish_tile(to, {first_pixel + rows.begin, first_pixel + rows.end}, panel.columns, sums);
}

/// Row i of `left` times `panel` goes to pixel `first_pixel + i`. Packed weights come from main
/// memory, so the tiles share the job of fetching the panel that lies after this one.
template <int Vectors = tile_vectors>
void multiply_gathered(const Gathered& left, const PackedPanel& panel, const Destination& to,
                       Index first_pixel) {
  if constexpr (Vectors > 1) {
    if (vectors_in(panel.columns) < Vectors)
      return multiply_gathered<Vectors - 1>(left, panel, to, first_pixel);
  }
  Lookahead ahead{reinterpret_cast<const char*>(panel.data + left.depth * Vectors),
                  divide_up(Index{Vectors * sizeof(Vec)}, divide_up(left.rows, tile_rows))};
  for (Index row = 0; row < left.rows; ahead.next += ahead.advance * left.depth) {
    const Range tile = next_tile(row, left.rows);
    if (tile.end - tile.begin <= short_tile_rows) {
      gathered_tile<short_tile_rows, Vectors>(left, panel, tile, to, first_pixel, ahead);
    } else {
      gathered_tile<tile_rows, Vectors>(left, panel, tile, to, first_pixel, ahead);
    }
    row = tile.end;
  }
}

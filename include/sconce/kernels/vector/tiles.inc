// The product that convolutions are made of. Its left operand is read in place, through tables.

/// Element (row, k) of the left operand is `data[starts[row] + steps[k]]`.
struct Gathered {
  const float* data;
  const Index* starts;
  const Index* steps;
  Index rows, depth;
  /// If given, each row is 0 outside its range of depth.
  const Range* nonzero = nullptr;
};

/// Some columns of the right operand, as whole vectors for each step of depth.
struct PackedPanel {
  const Vec* data;
  Range columns;
};

[[gnu::always_inline]] inline Range depth_of(const Gathered& left, Range rows) {
  if (left.nonzero == nullptr) return {0, left.depth};
  Range all = left.nonzero[rows.begin];
  for (Index row = rows.begin + 1; row < rows.end; ++row) {
    const Range own = left.nonzero[row];
    all = {smaller(all.begin, own.begin), all.end > own.end ? all.end : own.end};
  }
  // In pairs, so that a sum is added up in one order, whichever rows share its tile.
  return {all.begin / 2 * 2, smaller(divide_up(all.end, 2) * 2, left.depth)};
}

/// Memory to ask for while tiles are computed: `advance` bytes for each step of depth.
struct Lookahead {
  const char* next;
  Index advance;
};

/// Computes `rows`, `Rows` at a time. `Whole` tiles have all their rows and columns.
template <int Rows, int Vectors, bool Whole>
[[gnu::noinline]] void gathered_tiles(const Gathered& left, const PackedPanel& panel, Range rows,
                                      const Destination& to, Index first_pixel, Lookahead& shared) {
  Lookahead ahead = shared;
  const Index last =
      Whole ? lanes : panel.columns.end - panel.columns.begin - Index{Vectors - 1} * lanes;
  for (Index first = rows.begin; first < rows.end; first += Rows) {
    const Index count = Whole ? Rows : smaller(rows.end - first, Rows);
    const float* row[Rows];
    Tile<Rows, Vectors> tile{};
    // A tile that overhangs the rows repeats the last one, and does not write the repeats.
#pragma GCC unroll 8
    for (int r = 0; r < Rows; ++r) row[r] = left.data + left.starts[first + smaller(r, count - 1)];

    const Range depth = depth_of(left, {first, first + count});
    const Vec* right = panel.data + depth.begin * Vectors;
    const Index* step = left.steps + depth.begin;
    const Index* const end = left.steps + depth.end;
    if constexpr (Vectors == 1) {
      // So few sums would each wait for their last addition, so odd steps have sums of their own.
      Tile<Rows, 1> odd{};
      for (; step + 1 < end; step += 2, right += 2) {
        multiply_step(tile.sums, row, step[0], right);
        multiply_step(odd.sums, row, step[1], right + 1);
      }
#pragma GCC unroll 8
      for (int r = 0; r < Rows; ++r) tile.at(r) += odd.at(r);
    }
    for (; step < end; ++step, right += Vectors) {
      __builtin_prefetch(ahead.next, 0, 2);
      ahead.next += ahead.advance;
      multiply_step(tile.sums, row, *step, right);
    }
    tile.finish(to, first_pixel + first, panel.columns.begin, count, last);
  }
  shared = ahead;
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
  const auto tiles = static_cast<unsigned>(divide_up(left.rows, tile_rows));
  Lookahead ahead{reinterpret_cast<const char*>(panel.data + left.depth * Vectors),
                  (unsigned{Vectors * sizeof(Vec)} + tiles - 1) / tiles};
  const Index spare = left.rows % tile_rows;
  const bool ends_in_short_tiles =
      left.rows > tile_rows && next_tile_rows(spare + tile_rows) < tile_rows;
  const Index tall = left.rows - spare - (ends_in_short_tiles ? tile_rows : 0);
  const bool is_whole = panel.columns.end - panel.columns.begin == Index{Vectors} * lanes;
  if (is_whole && tall > 0)
    gathered_tiles<tile_rows, Vectors, true>(left, panel, {0, tall}, to, first_pixel, ahead);
  const Range ragged{is_whole ? tall : 0, spare > short_tile_rows ? left.rows : tall};
  if (ragged.begin < ragged.end)
    gathered_tiles<tile_rows, Vectors, false>(left, panel, ragged, to, first_pixel, ahead);
  if (ragged.end < left.rows)
    gathered_tiles<short_tile_rows, Vectors, false>(left, panel, {ragged.end, left.rows}, to,
                                                    first_pixel, ahead);
}

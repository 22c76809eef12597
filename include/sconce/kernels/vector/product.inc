// A matrix product: register tiles of the output, over packed panels of the right operand.

inline constexpr int tile_rows = 6;
inline constexpr int short_tile_rows = 4;
inline constexpr Index panel_columns = Index{tile_vectors} * lanes;

inline Index panel_width(Isa /*isa*/) { return panel_columns; }

[[gnu::always_inline]] inline Index packed_depth(Index depth) {
  return divide_up(depth, cache_line) * cache_line;
}

[[gnu::always_inline]] inline Index vectors_in(Range columns) {
  return divide_up(columns.end - columns.begin, lanes);
}

/// The panel of `columns` that starts at `first`.
[[gnu::always_inline]] inline Range panel_at(Index first, Range columns) {
  return {first, smaller(first + panel_columns, columns.end)};
}

/// Part of the right operand, as `vectors` zero-padded vectors for each step of depth.
struct Panel {
  Range columns;
  Range depth;
  Index vectors;
  const Vec* data;
};

using PanelRoom = Vec[panel_depth * tile_vectors];

/// Some rows of the left operand, at the depth of the current panels.
struct LeftBlock {
  Range rows;
  Matrix values;
};

/// A deep block of a transposed operand is copied to `scratch`: in place, its stride is often a
/// power of two, which crowds the whole block into a few cache sets.
inline LeftBlock left_block(const Matrix& left, Range rows, Range depth, float* scratch) {
  constexpr Index shallow = 32;
  const float* from = left.data + rows.begin * left.row_stride + depth.begin * left.column_stride;
  if (left.row_stride != 1 || depth.end - depth.begin <= shallow) {
    return {rows, {from, left.row_stride, left.column_stride}};
  }
  const Index count = rows.end - rows.begin;
  const Index stride = (divide_up(count, cache_line) | 1) * cache_line;
  for (Index k = 0; k < depth.end - depth.begin; ++k, from += left.column_stride) {
    for (Index i = 0; i < count; i += lanes) {
      store(scratch + k * stride + i, load(from + i, count - i));
    }
  }
  return {rows, {scratch, 1, stride}};
}

inline void pack_rows(const Matrix& right, const Panel& panel, Vec* to) {
  for (Index k = panel.depth.begin; k < panel.depth.end; ++k) {
    const float* from = right.data + k * right.row_stride;
    for (Index column = panel.columns.begin; column < panel.columns.end; column += lanes) {
      __builtin_prefetch(from + column + panel_columns, 0, 2);
      *to++ = load(from + column, panel.columns.end - column);
    }
  }
}

/// Writes a whole number of `lanes` steps of depth.
inline void pack_transposed(const Matrix& right, const Panel& panel, Vec* to) {
  const Index vectors = panel.vectors;
  const Index depth = panel.depth.end - panel.depth.begin;
  const Index stride = right.column_stride;
  for (Index vector = 0; vector < vectors; ++vector) {
    const Index column = panel.columns.begin + vector * lanes;
    const Index columns = panel.columns.end - column;
    const float* from = right.data + column * stride + panel.depth.begin;
    for (Index k = 0; k < depth; k += lanes) {
      Vec square[lanes];
      if (columns >= lanes && depth - k >= lanes) {
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) square[i] = load(from + i * stride + k);
      } else {
        const Index count = smaller(depth - k, lanes);
#pragma GCC unroll 16
        for (int i = 0; i < lanes; ++i) {
          square[i] = i < columns ? load_some(from + i * stride + k, count) : Vec{};
        }
      }
      transpose(square);
#pragma GCC unroll 16
      for (int i = 0; i < lanes; ++i) to[(k + i) * vectors + vector] = square[i];
    }
  }
}

/// The product's last steps for `count` outputs. The comparisons pass NaN on, as ATen's do.
[[gnu::always_inline]] inline Vec finished(const Product& p, Vec sum, Index row, Index column,
                                           Index count) {
  if (p.bias != nullptr) sum += load(p.bias + column, count);
  if (p.relu) sum = at_least_zero(sum);
  if (p.gate != nullptr)
    sum = gated(Activation::relu, load(p.gate + row * p.columns + column, count), sum, Vec{});
  return sum;
}

/// Writes any tile's sums, one vector at a time.
[[gnu::noinline]] inline void write_sums(const Product& product, const Panel& panel, Range rows,
                                         const Vec* sums) {
  const Product p = product;  // A copy, so that the stores cannot alias it.
  const Range columns = panel.columns;
  const bool first = panel.depth.begin == 0;
  const bool last = panel.depth.end == p.depth;
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; column += lanes) {
      const Index count = columns.end - column;
      float* out = p.out + row * p.columns + column;
      Vec sum = *sums++;
      if (!first) sum += load(out, count);
      store(out, last ? finished(p, sum, row, column, count) : sum, count);
    }
  }
}

/// One step of a tile's depth.
template <int Rows, int Vectors>
[[gnu::always_inline]] inline void multiply_step(Vec (&sums)[Rows][Vectors],
                                                 const float* const (&left)[Rows], Index at,
                                                 const Vec* right) {
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    const Vec factor = splat(left[r][at]);
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) sums[r][v] = multiply_add(factor, right[v], sums[r][v]);
  }
}

/// Seven or eight remaining rows waste less as two short tiles.
[[gnu::always_inline]] inline Index next_tile_rows(Index remaining) {
  return smaller(remaining, remaining == 7 || remaining == 8 ? short_tile_rows : tile_rows);
}

template <int Rows, int Vectors>
[[gnu::noinline]] void multiply_tile(const Product& p, const LeftBlock& block, const Panel& panel,
                                     Range rows) {
  const float* left[Rows];
  Tile<Rows, Vectors> tile{};
  const Index stride = p.columns;
  float* const out = p.out + rows.begin * stride + panel.columns.begin;
#pragma GCC unroll 8
  for (int r = 0; r < Rows; ++r) {
    // A tile that overhangs the matrix repeats its last row, and does not write the repeats.
    const Index row = smaller(rows.begin + r, rows.end - 1) - block.rows.begin;
    left[r] = block.values.data + row * block.values.row_stride;

#pragma GCC unroll 4
    for (int i = 0; i < Vectors * lanes; i += cache_line) __builtin_prefetch(out + r * stride + i);
  }

  const Index step = block.values.column_stride;
  const Vec* right = panel.data;
  const Vec* const right_end = right + (panel.depth.end - panel.depth.begin) * Vectors;
  for (Index at = 0; right != right_end; at += step, right += Vectors)
    multiply_step(tile.sums, left, at, right);

  const bool whole = rows.end - rows.begin == Rows &&
                     panel.columns.end - panel.columns.begin == Index{Vectors} * lanes;
  const bool last = panel.depth.end == p.depth;
  if (whole) {
    if (panel.depth.begin != 0) tile.add(out, stride, Rows, lanes);
    if (last && p.bias != nullptr) tile.add(p.bias + panel.columns.begin, 0, Rows, lanes);
    if (last && p.relu) tile.activate(Activation::relu);
    if (last && p.gate != nullptr) tile.gate(p.gate + (out - p.out), stride);
    tile.write(out, stride, Rows, lanes);
    return;
  }
  // Copied out, because an array whose address escapes would not stay in registers.
  Vec spilled[Rows * Vectors];
#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) spilled[i] = tile.at(i);
  write_sums(p, panel, rows, spilled);
}

/// Tiles are taken from both ends in turn. In order, their stores would be evenly spaced, and the
/// processor would fetch ahead into another thread's rows, which can double that thread's time.
template <int Vectors = tile_vectors>
void multiply_panel(const Product& p, const LeftBlock& block, const Panel& panel) {
  if constexpr (Vectors > 1) {
    if (panel.vectors < Vectors) return multiply_panel<Vectors - 1>(p, block, panel);
  }
  bool from_end = false;
  for (Range rest = block.rows; rest.begin < rest.end; from_end = !from_end) {
    const Index count = next_tile_rows(rest.end - rest.begin);
    const Index first = from_end ? rest.end - count : rest.begin;
    const Range tile{first, first + count};
    rest = from_end ? Range{rest.begin, tile.begin} : Range{tile.end, rest.end};
    if (count <= short_tile_rows) {
      multiply_tile<short_tile_rows, Vectors>(p, block, panel, tile);
    } else {
      multiply_tile<tile_rows, Vectors>(p, block, panel, tile);
    }
  }
}

/// Dot products straight from the operands, for so few rows that packing would not pay.
inline void multiply_by_dots(const Product& p, Range rows, Range columns) {
  constexpr int group = lanes < 8 ? lanes : 8;
  for (Index column = columns.begin; column < columns.end; column += group) {
    const Index count = smaller(columns.end - column, group);
    const float* right[group];
#pragma GCC unroll 8
    for (int i = 0; i < group; ++i) {
      right[i] = p.right.data + (column + smaller(i, count - 1)) * p.right.column_stride;
    }
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* left = p.left.data + row * p.left.row_stride;
      Vec sums[group] = {};
      Index k = 0;
      for (; k + lanes <= p.depth; k += lanes) {
        const Vec factor = load(left + k);
#pragma GCC unroll 8
        for (int i = 0; i < group; ++i) sums[i] = multiply_add(factor, load(right[i] + k), sums[i]);
      }
      const Vec tail = load_some(left + k, p.depth - k);
      float totals[lanes] = {};
#pragma GCC unroll 8
      for (int i = 0; i < group; ++i) {
        totals[i] = lane_sum(multiply_add(tail, load_some(right[i] + k, p.depth - k), sums[i]));
      }
      store(p.out + row * p.columns + column, finished(p, load(totals), row, column, count), count);
    }
  }
}

/// Packs all of a transposed right operand, for `Product::packed`.
inline void pack_right(Isa /*isa*/, const Product& p, float* out) {
  for (Index column = 0; column < p.columns; column += panel_columns) {
    const Range columns = panel_at(column, {0, p.columns});
    pack_transposed(p.right, {columns, {0, p.depth}, vectors_in(columns), nullptr},
                    reinterpret_cast<Vec*>(out + column * packed_depth(p.depth)));
  }
}

/// Computes `rows` x `columns` of the product, whose depth must be positive.
inline void multiply(Isa /*isa*/, const Product& p, Range rows, Range columns, float* scratch) {
  const bool transposed = p.right.column_stride != 1;
  if (transposed && p.left.column_stride == 1 && p.rows <= short_tile_rows) {
    multiply_by_dots(p, rows, columns);
    return;
  }
  // A thin product is bound by memory, which streams best when few rows are open at once.
  constexpr Index thin = 16;
  const Index most_depth = p.rows <= thin && !transposed ? 2 * thin : panel_depth;
  const Index most_rows = p.depth <= thin ? 4 * tile_rows : block_rows;
  // Panels of even depth, so that the last one is not a sliver.
  const Index depth = divide_up(divide_up(p.depth, divide_up(p.depth, most_depth)), lanes) * lanes;

  PanelRoom room;
  Panel panel{.columns = {}, .depth = {}, .vectors = 0, .data = room};
  for (Index row = rows.begin; row < rows.end; row += most_rows) {
    for (Index k = 0; k < p.depth; k += depth) {
      panel.depth = {k, smaller(k + depth, p.depth)};
      const LeftBlock block =
          left_block(p.left, {row, smaller(row + most_rows, rows.end)}, panel.depth, scratch);
      for (Index column = columns.begin; column < columns.end; column += panel_columns) {
        panel.columns = panel_at(column, columns);
        panel.vectors = vectors_in(panel.columns);
        if (p.packed != nullptr) {
          panel.data = reinterpret_cast<const Vec*>(p.packed + column * packed_depth(p.depth)) +
                       k * panel.vectors;
        } else {
          transposed ? pack_transposed(p.right, panel, room) : pack_rows(p.right, panel, room);
        }
        multiply_panel(p, block, panel);
      }
    }
  }
}

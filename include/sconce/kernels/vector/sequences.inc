// The parts of a transformer that are not plain products.

/// A task is one block of one head's queries. `scratch` has room for `attention_scratch(job)`.
inline void attend(Isa isa, const Attention& job, Range tasks, float* scratch) {
  const Index blocks = divide_up(job.queries, query_block);
  float* const scores = scratch + product_scratch;
  float* const mixed = scores + query_block * job.keys;
  for (Index task = tasks.begin; task < tasks.end; ++task) {
    const Index record = task / blocks / job.heads;
    const Index head = task / blocks % job.heads;
    const Index first = task % blocks * query_block;
    const Index rows = smaller(job.queries - first, query_block);
    const Index column = head * job.width;
    const Steps query = job.query.from(record, first, column);
    const Steps key = job.key.from(record, 0, column);
    const Steps value = job.value.from(record, 0, column);

    multiply(isa,
             {{query.data, query.step_stride, 1},
              {key.data, 1, key.step_stride},
              scores,
              rows,
              job.keys,
              job.width},
             {0, rows}, {0, job.keys}, scratch);
    float sums[query_block];
    for (Index row = 0; row < rows; ++row) {
      float* own = scores + row * job.keys;
      sums[row] = exponentiate(own, job.keys, job.scale, own).sum;
    }
    multiply(isa,
             {{scores, job.keys, 1},
              {value.data, value.step_stride, 1},
              mixed,
              rows,
              job.width,
              job.keys},
             {0, rows}, {0, job.width}, scratch);

    float* out = job.out + (record * job.queries + first) * job.heads * job.width + column;
    for (Index row = 0; row < rows; ++row, out += job.heads * job.width) {
      const float share = 1 / sums[row];
      for (Index i = 0; i < job.width; i += lanes)
        store(out + i, load(mixed + row * job.width + i, job.width - i) * share, job.width - i);
    }
  }
}

inline void normalize_rows(Isa /*isa*/, RowNorm job, Range rows) {
  const Index width = job.width;
  const float share = 1 / static_cast<float>(width);
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Index start = row * width;
    float* const out = job.out + start;
    // Summed as distances from the first value, so that a large mean costs no digits.
    const float origin = job.in[start] + (job.addend == nullptr ? 0 : job.addend[start]);
    Vec sums{};
    for (Index i = 0; i < width; i += lanes) {
      Vec x = load(job.in + start + i, width - i);
      if (job.addend != nullptr) x += load(job.addend + start + i, width - i);
      x = padded(x - origin, width - i, 0);
      sums += x;
      store(out + i, x, width - i);
    }
    const float mean = lane_sum(sums) * share;
    Vec squares{};
    for (Index i = 0; i < width; i += lanes) {
      const Vec gap = padded(load(out + i, width - i) - mean, width - i, 0);
      squares = multiply_add(gap, gap, squares);
    }
    const Vec scale = 1 / sqrt(splat(lane_sum(squares) * share + job.epsilon));
    for (Index i = 0; i < width; i += lanes) {
      Vec y = (load(out + i, width - i) - mean) * scale;
      if (job.weight != nullptr) y *= load(job.weight + i, width - i);
      if (job.bias != nullptr) y += load(job.bias + i, width - i);
      store(out + i, y, width - i);
    }
  }
}

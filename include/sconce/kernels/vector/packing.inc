// Puts filters in the order in which a convolution reads them.

/// One weight of each of up to a vector of filters.
[[gnu::always_inline]] inline Vec across_filters(const float* from, Index stride, Index count) {
  if (stride == 1) return load(from, count);
  Vec weights{};
  if (count < lanes) {
    for (int i = 0; i < count; ++i) weights[i] = from[i * stride];
    return weights;
  }
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) weights[i] = from[i * stride];
  return weights;
}

/// Reads one channel of a vector of filters, with the results `step` apart.
[[gnu::always_inline]] inline void read_channel(const Planes& in, const float* from, Index count,
                                                Vec scale, Vec* to, Index step) {
  for (Index y = 0; y < in.height; ++y) {
    for (Index x = 0; x < in.width; ++x, to += step)
      *to = scale *
            across_filters(from + y * in.row_stride + x * in.pixel_stride, in.image_stride, count);
  }
}

/// Packs one vector of filters into a panel that has `vectors` of them.
inline void pack_vector(const Packing& packing, Index filter, Index count, Vec* out,
                        Index vectors) {
  const Planes in = packing.filters;
  const Vec scale = packing.scales == nullptr ? splat(1) : load(packing.scales + filter, count);
  const Method method = packing.method;
  const Index step = in.channels * vectors;
  const float* from = in.data + filter * in.image_stride;
  Vec square[9] = {};
  for (Index channel = 0; channel < in.channels;
       ++channel, out += vectors, from += in.channel_stride) {
    if (method == Method::direct || method == Method::depthwise) {
      read_channel(in, from, count, scale, out, step);
      continue;
    }
    read_channel(in, from, count, scale, square, 1);
    if (method == Method::winograd2) {
      transform_square<3, 4, Winograd<2>::spread_filter>(SpacedVectors{square, 1}, out, step);
    } else {
      transform_square<3, 6, Winograd<4>::spread_filter>(SpacedVectors{square, 1}, out, step);
    }
  }
}

/// Each panel of `filters` becomes (points, channels, vectors), where a point is a place in the
/// kernel or in its transform. A depthwise convolution has one panel of all its filters.
inline void pack_filters(Isa /*isa*/, const Packing& packing, Index points, Range filters) {
  const Range all{0, packing.filters.count};
  for (Index filter = filters.begin; filter < filters.end; filter += lanes) {
    const Range panel = packing.method == Method::depthwise
                            ? all
                            : panel_at(filter / panel_columns * panel_columns, all);
    auto* out =
        reinterpret_cast<Vec*>(packing.out + panel.begin * points * packing.filters.channels);
    pack_vector(packing, filter, filters.end - filter, out + (filter - panel.begin) / lanes,
                vectors_in(panel));
  }
}

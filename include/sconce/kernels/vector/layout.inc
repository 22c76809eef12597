// Moves the values of images about.

/// Copies a row of images whose channels are innermost to pixels that are `stride` floats apart.
inline void copy_pixels(Isa /*isa*/, Planes in, Index row, float* out, Index stride) {
  const float* from = in.data + row / in.height * in.image_stride + row % in.height * in.row_stride;
  out += row * in.width * stride;
  for (Index x = 0; x < in.width; ++x, from += in.pixel_stride, out += stride) {
    for (Index c = 0; c < in.channels; c += lanes)
      store(out + c, load(from + c, in.channels - c), in.channels - c);
  }
}

/// Up to a vector of rows, each of up to a vector of `columns`.
[[gnu::always_inline]] inline void transpose_block(const float* from, Index from_stride, float* to,
                                                   Index to_stride, Index rows, Index columns) {
  Vec square[lanes];
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i)
    square[i] = load(from + smaller(i, rows - 1) * from_stride, columns);
  transpose(square);
#pragma GCC unroll 16
  for (int i = 0; i < lanes; ++i) {
    if (i < columns) store(to + i * to_stride, square[i], rows);
  }
}

inline void transpose_images(Isa /*isa*/, Transposition job, Range blocks) {
  const Index each = divide_up(job.pixels, transposed_pixels);
  for (Index block = blocks.begin; block < blocks.end; ++block) {
    const Index image = block / each * job.pixels * job.channels;
    const Index first = block % each * transposed_pixels;
    const Index end = smaller(first + transposed_pixels, job.pixels);
    for (Index channel = 0; channel < job.channels; channel += lanes) {
      const Index channels = job.channels - channel;
      for (Index pixel = first; pixel < end; pixel += lanes) {
        const Index planar = image + channel * job.pixels + pixel;
        const Index inner = image + pixel * job.channels + channel;
        if (job.to_planes) {
          transpose_block(job.in + inner, job.channels, job.out + planar, job.pixels, end - pixel,
                          channels);
        } else {
          transpose_block(job.in + planar, job.pixels, job.out + inner, job.channels, channels,
                          end - pixel);
        }
      }
    }
  }
}

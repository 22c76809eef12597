// Max pooling and its gradient. As in ATen, the first of equal values wins, and NaN beats them all.

template <bool NotesWinners>
struct LargestTaps {
  static constexpr int pixels = 4;
  MaxPooling job;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    // Adding -0 changes no value.
    const Vec scale = job.scale == nullptr ? splat(1) : load(job.scale + channel, count);
    const Vec bias = job.scale == nullptr ? splat(-0.0F) : load(job.bias + channel, count);
    Tile<Pixels, 1> best;
    Tile<Pixels, 1> winners;
#pragma GCC unroll 4
    for (int p = 0; p < Pixels; ++p) {
      best.at(p) = splat(-__builtin_inff());
      winners.at(p) = splat(static_cast<float>(at.taps->place));
    }
    for (const Tap* tap = at.taps; tap != at.taps_end; ++tap) {
      const float* from = job.sweep.in.data + (at.source + tap->offset + channel);
      const Vec place = splat(static_cast<float>(tap->place));
#pragma GCC unroll 4
      for (int p = 0; p < Pixels; ++p) {
        const Vec value = multiply_add(load(from + p * at.source_step, count), scale, bias);
        const IntVec faults = is_not_a_number(value);
        if constexpr (NotesWinners)
          winners.at(p) = ((value > best.at(p)) | faults) ? place : winners.at(p);
        // A lane of all ones is NaN, and nothing is larger than NaN.
        best.at(p) =
            __builtin_bit_cast(Vec, __builtin_bit_cast(IntVec, larger(value, best.at(p))) | faults);
      }
    }
    const Index channels = job.sweep.in.channels;
    best.activate(job.activation);
    best.write(job.out + at.pixel * channels + channel, channels, Pixels, count);
    if constexpr (!NotesWinners) return;
    if (job.activation != Activation::none) {
#pragma GCC unroll 4
      for (int p = 0; p < Pixels; ++p)
        winners.at(p) = gated(job.activation, best.at(p), winners.at(p), splat(-1));
    }
    winners.write(job.winners + at.pixel * channels + channel, channels, Pixels, count);
  }
};

/// Every window must hold a pixel of the image.
inline void pool_rows(Isa /*isa*/, const MaxPooling& job, Range rows, Tap* taps) {
  if (job.winners == nullptr) return sweep_forwards(job.sweep, rows, taps, LargestTaps<false>{job});
  sweep_forwards(job.sweep, rows, taps, LargestTaps<true>{job});
}

struct WinningTaps {
  static constexpr int pixels = 4;
  Spreading job;

  template <int Pixels>
  [[gnu::always_inline]] void run(const Stretch& at, Index channel, Index count) const {
    Tile<Pixels, 1> tile{};
    for (const Tap* tap = at.taps; tap != at.taps_end; ++tap) {
      const auto place = static_cast<float>(tap->place);
#pragma GCC unroll 4
      for (int p = 0; p < Pixels; ++p) {
        const Index i = at.source + tap->offset + channel + p * at.source_step;
        tile.at(p) += load(job.factors + i, count) == place ? load(job.slope + i, count) : Vec{};
      }
    }
    const Index channels = job.sweep.in.channels;
    tile.write(job.out + at.pixel * channels + channel, at.pixel_step * channels, Pixels, count);
  }
};

/// Hands each window's slope to its winner. `rows` are rows of the pooling's input.
inline void unpool_rows(Isa /*isa*/, const Spreading& job, Range rows, Tap* taps) {
  sweep_backwards(job.sweep, rows, job.sweep.in.channels, taps, WinningTaps{job});
}

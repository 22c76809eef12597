#pragma once

// Chooses a convolution's method, and divides it between threads.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <sconce/kernels/dispatch.hpp>
#include <sconce/kernels/scratch.hpp>
#include <sconce/kernels/sweep.hpp>
#include <sconce/kernels/window_arguments.hpp>
#include <utility>

namespace sconce::kernels {

/// Winograd's method needs this many channels, which fill the widest vector.
inline constexpr Index least_vector_channels = 16;

inline bool is_depthwise(const Sweep& sweep, Index filters) {
  return sweep.groups > 1 && sweep.groups == sweep.in.channels && sweep.groups == filters;
}

inline Index side_of(Method method) { return method == Method::winograd4 ? 4 : 2; }
inline bool uses_tiles(Method method) {
  return method == Method::winograd2 || method == Method::winograd4;
}

inline Index tiles_of(const Sweep& sweep, Index side) {
  return sweep.in.count * divide_up(sweep.height, side) * divide_up(sweep.width, side);
}

/// How many packed weights there are for each filter and channel.
inline Index points_of(Method method, Index taps) {
  return uses_tiles(method) ? (side_of(method) + 2) * (side_of(method) + 2) : taps;
}

inline Index packed_size(const Planes& filters, Method method) {
  return divide_up(filters.count, cache_line) * cache_line * filters.channels *
         points_of(method, filters.height * filters.width);
}

/// The method of least cost, counted in multiplications for each filter and channel. It does not
/// depend on the threads, so neither does the result.
inline Method cheapest_method(const Sweep& sweep, Index filters, bool packed_once) {
  if (is_depthwise(sweep, filters)) return Method::depthwise;
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (!is_plain(sweep.window.down) || !is_plain(sweep.window.across) || sweep.groups > 1 ||
      sweep.in.channels < least_vector_channels || sweep.in.channel_stride != 1) {
    return Method::direct;
  }
  const double fetch = packed_once ? 8 : 40;
  const double transforms =
      1 + 20 / static_cast<double>(filters) + 20 / static_cast<double>(sweep.in.channels);
  const auto cost = [&](Method method) {
    const auto places = static_cast<double>(
        std::max<Index>(tiles_of(sweep, uses_tiles(method) ? side_of(method) : 1), 4));
    return static_cast<double>(points_of(method, 9)) *
           (places * (uses_tiles(method) ? transforms : 1) + fetch);
  };
  return std::min({Method::direct, Method::winograd2, Method::winograd4},
                  [&](Method a, Method b) { return cost(a) < cost(b); });
}

inline void pack(const Packing& packing) {
  const Planes& filters = packing.filters;
  const Index points = points_of(packing.method, filters.height * filters.width);
  const Index parts = part_count(packed_size(filters, packing.method), 8192);
  run_parts(parts, [&](auto isa, Index part) {
    pack_filters(isa, packing, points, share(filters.count, part, parts, panel_width()));
  });
}

/// Threads as a grid over an output's places, which are rows or tiles, and its filters.
struct Division {
  Index places, filters;
  Index place_parts = 1, filter_parts = 1;

  /// Threads share whichever is smaller, the input or the weights.
  Division(Index place_count, Index filter_count, Index multiplications, bool weights_are_larger)
      : places{place_count}, filters{filter_count} {
    constexpr Index least_multiplications = 150'000;
    const Index parts = part_count(multiplications, least_multiplications);
    const Index panels = divide_up(filters, panel_width());
    double least = 2;
    for (Index across = 1; across <= std::min(parts, panels); ++across) {
      const Index down = std::min(parts / across, places);
      const double largest_share =
          static_cast<double>(divide_up(places, down) * divide_up(panels, across)) /
          static_cast<double>(places * panels);
      const double cost = largest_share * ((weights_are_larger ? down : across) > 1 ? 1.15 : 1);
      if (cost >= least) continue;
      least = cost;
      place_parts = down;
      filter_parts = across;
    }
  }

  /// Calls `kernel(isa, places, filters)`.
  void run(const auto& kernel) const {
    run_parts(place_parts * filter_parts, [&](auto isa, Index part) {
      kernel(isa, share(places, part / filter_parts, place_parts),
             share(filters, part % filter_parts, filter_parts, panel_width()));
    });
  }
};

/// The size of each of the fewest equal batches that cover `range`, with at most `most` in each.
inline Index even_batch(Range range, Index most) {
  const Index count = range.end - range.begin;
  return divide_up(count, divide_up(count, most));
}

/// For as many of `rows` as have their input in the second-level cache together.
inline Workspace band_workspace(const Sweep& sweep, Range rows) {
  constexpr Index cached_floats = 40'000;
  const Window& window = sweep.window;
  const Index each = sweep.in.channels * window.down.stride * window.across.stride;
  const Index pixels = std::clamp<Index>(cached_floats / each, 96, 1024);
  // Enough rows that few of the padded ones are copied twice.
  const Index least = portable::is_padded(sweep)
                          ? 3 * (portable::span_of(window.down, 1) - 1) / window.down.stride
                          : 1;
  const Index batch = even_batch(rows, std::max(divide_up(pixels, sweep.width), least));
  return {batch, thread_scratch<float>(portable::staging_size(sweep, batch) + cache_line),
          thread_scratch<Index>(portable::depth_of(sweep) + batch * sweep.width),
          thread_scratch<Range>(batch * sweep.width)};
}

/// Returns false if the result cannot be trusted, and the direct method must be used.
inline bool convolve_by_tiles(const Convolution& conv, Index side) {
  const Index channels = conv.sweep.in.channels;
  const Index tiles = tiles_of(conv.sweep, side);
  const Index weights = (side + 2) * (side + 2) * channels * conv.filters;
  // Each batch of tiles reads all the weights, so more tiles share those that are not cached.
  constexpr Index cached_weights = 200'000;
  const Index most_tiles = weights <= cached_weights ? 24 : most_winograd_tiles;
  std::atomic<bool> finite = true;
  Division{tiles, conv.filters, tiles * weights, tiles < 2 * conv.filters / 5}.run(
      [&](auto isa, Range some, Range filters) {
        const Index batch = std::min(divide_up(even_batch(some, most_tiles), 2) * 2, most_tiles);
        const Workspace space{batch,
                              thread_scratch<float>(winograd_size(isa, side, channels, batch)),
                              thread_scratch<Index>(channels + batch)};
        if (!convolve_by_tiles(isa, conv, side, some, filters, space)) finite = false;
      });
  return finite;
}

inline void convolve_directly(const Convolution& conv) {
  const Sweep& sweep = conv.sweep;
  const Index rows = sweep.in.count * sweep.height;
  const Index pixels = rows * sweep.width;
  const Index weights = portable::depth_of(sweep) * conv.filters;
  const Index inputs = sweep.in.count * sweep.in.height * sweep.in.width * sweep.in.channels;
  // Storing a sum takes as long as a few multiplications, and few filters as long as a vector of
  // them.
  const Index work = std::max<Index>(pixels, 6) * (portable::depth_of(sweep) + 8) *
                     std::max(conv.filters, 8 * sweep.groups);
  Division{rows, conv.filters / sweep.groups, work, weights > inputs + pixels * conv.filters / 2}
      .run([&](auto isa, Range some, Range filters) {
        convolve_directly(isa, conv, some, filters, band_workspace(sweep, some));
      });
}

/// Returns false if the result cannot be trusted, and the direct method must be used.
[[nodiscard]] inline bool convolve(const Convolution& conv, Method method) {
  if (uses_tiles(method)) return convolve_by_tiles(conv, side_of(method));
  if (method == Method::direct) {
    convolve_directly(conv);
  } else {
    run_sweep(conv.sweep, conv.sweep.in.count * conv.sweep.height,
              [&](auto isa, Range rows, Tap* taps) { convolve_depthwise(isa, conv, rows, taps); });
  }
  return true;
}

inline Index gradient_size(const FilterGradient& gradient) {
  return portable::depth_of(gradient.sweep) * gradient.filters;
}

/// Into how many slices the rows are cut, each with sums of its own. It does not depend on the
/// threads, so neither does the result.
inline Index gradient_slices(const FilterGradient& gradient) {
  const Sweep& sweep = gradient.sweep;
  const Index rows = sweep.in.count * sweep.height;
  constexpr Index most_floats = 1 << 18;
  constexpr Index least_pixels = 128;
  const Index most = std::min(
      {most_floats / gradient_size(gradient), rows * sweep.width / least_pixels, rows, Index{32}});
  return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(std::max<Index>(most, 1))));
}

/// Writes the gradient to `out` in PyTorch's order. `sums` has room for one of each slice.
inline void filter_gradient(const FilterGradient& gradient, float* sums, float* out) {
  const Sweep& sweep = gradient.sweep;
  const Index rows = sweep.in.count * sweep.height;
  const Index slices = gradient_slices(gradient);
  const Index size = gradient_size(gradient);
  if (is_depthwise(sweep, gradient.filters)) {
    run_sweep(sweep, slices, [&](auto isa, Range some, Tap* room) {
      for (Index slice = some.begin; slice < some.end; ++slice)
        sum_depthwise_gradient(isa, gradient, share(rows, slice, slices), room,
                               sums + slice * size);
    });
  } else {
    Division{slices, gradient.filters / sweep.groups,
             rows * sweep.width * portable::depth_of(sweep) *
                 std::max(gradient.filters, 8 * sweep.groups),
             false}
        .run([&](auto isa, Range some, Range filters) {
          for (Index slice = some.begin; slice < some.end; ++slice) {
            const Range own = share(rows, slice, slices);
            sum_filter_gradient(isa, gradient, own, filters, band_workspace(sweep, own),
                                sums + slice * size);
          }
        });
  }
  const Index parts = part_count(size * slices, 8192);
  run_parts(parts, [&](auto isa, Index part) {
    collect_filter_gradient(isa, gradient, sums, slices,
                            share(gradient.filters, part, parts, cache_line), out);
  });
}

}  // namespace sconce::kernels

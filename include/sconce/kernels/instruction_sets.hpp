#pragma once

// Compiles the kernels in `vector/` once for each instruction set, so that users need no -march.
// Each namespace supplies the same few primitives; its `Isa` tag selects it in a call.

#include <cstdint>
#include <numbers>
#include <sconce/kernels/arguments.hpp>
#include <sconce/kernels/image_arguments.hpp>
#include <sconce/kernels/sequence_arguments.hpp>
#include <sconce/kernels/window_arguments.hpp>
#include <utility>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

// Meson's default build has no optimization, where a vector kernel would lose to ATen.
#if !defined(__OPTIMIZE__) && !defined(__clang__)
#define SCONCE_OPTIMIZING_KERNELS  // The pragma may define __OPTIMIZE__, so it cannot be asked
                                   // twice.
#pragma GCC push_options
#pragma GCC optimize("O2")
#endif

// NOLINTBEGIN(portability-simd-intrinsics, readability-duplicate-include)

/// Four lanes: NEON on aarch64, SSE2 on x86-64.
namespace sconce::kernels::portable {

inline constexpr int lanes = 4;
inline constexpr int tile_vectors = 2;
using Vec = float __attribute__((vector_size(16)));

[[gnu::always_inline]] inline Vec multiply_add(Vec a, Vec b, Vec c) { return a * b + c; }
[[gnu::always_inline]] inline Vec sqrt(Vec x) {
#if defined(__x86_64__)
  return _mm_sqrt_ps(x);
#elif defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int lane = 0; lane < lanes; ++lane) x[lane] = __builtin_sqrtf(x[lane]);
  return x;
#endif
}
[[gnu::always_inline]] inline Vec load_some(const float* from, Index count) {
  Vec value{};
  for (int lane = 0; lane < count; ++lane) value[lane] = from[lane];
  return value;
}
[[gnu::always_inline]] inline void store_some(float* to, Vec value, Index count) {
  for (int lane = 0; lane < count; ++lane) to[lane] = value[lane];
}
[[gnu::always_inline]] inline Vec load_bytes(const std::uint8_t* from) {
  using Integers = int __attribute__((vector_size(16)));
  return __builtin_convertvector((Integers{from[0], from[1], from[2], from[3]}), Vec);
}

#include <sconce/kernels/vector/all.inc>

}  // namespace sconce::kernels::portable

#if defined(__x86_64__)

#if defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma"))), apply_to = function)
#else
#pragma GCC push_options
#pragma GCC target("avx2,fma")
#endif

namespace sconce::kernels::avx2 {

inline constexpr int lanes = 8;
inline constexpr int tile_vectors = 2;
using Vec = float __attribute__((vector_size(32)));

[[gnu::always_inline]] inline __m256i first_lanes(Index count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(static_cast<int>(count)),
                            _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
[[gnu::always_inline]] inline Vec multiply_add(Vec a, Vec b, Vec c) {
  return _mm256_fmadd_ps(a, b, c);
}
[[gnu::always_inline]] inline Vec sqrt(Vec x) { return _mm256_sqrt_ps(x); }
[[gnu::always_inline]] inline Vec load_some(const float* from, Index count) {
  return _mm256_maskload_ps(from, first_lanes(count));
}
// In pieces, because a masked store is very slow on AMD's processors.
[[gnu::always_inline]] inline void store_some(float* to, Vec value, Index count) {
  __m128 rest = _mm256_castps256_ps128(value);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(value, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) to[count & 6] = rest[0];
}
[[gnu::always_inline]] inline Vec load_bytes(const std::uint8_t* from) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(from)));
}

#include <sconce/kernels/vector/all.inc>

}  // namespace sconce::kernels::avx2

#if defined(__clang__)
#pragma clang attribute pop
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,fma"))), apply_to = function)
#else
#pragma GCC pop_options
#pragma GCC push_options
#pragma GCC target("avx512f,avx512dq,fma")
#endif

namespace sconce::kernels::avx512 {

inline constexpr int lanes = 16;
inline constexpr int tile_vectors = 4;
using Vec = float __attribute__((vector_size(64)));

// The unmasked intrinsics trip GCC 12's -Wmaybe-uninitialized.
inline constexpr __mmask16 all_lanes = 0xFFFF;

[[gnu::always_inline]] inline __mmask16 first_lanes(Index count) {
  return static_cast<__mmask16>((1U << count) - 1);
}
[[gnu::always_inline]] inline Vec multiply_add(Vec a, Vec b, Vec c) {
  return _mm512_fmadd_ps(a, b, c);
}
[[gnu::always_inline]] inline Vec sqrt(Vec x) { return _mm512_maskz_sqrt_ps(all_lanes, x); }
[[gnu::always_inline]] inline Vec load_some(const float* from, Index count) {
  return _mm512_maskz_loadu_ps(first_lanes(count), from);
}
[[gnu::always_inline]] inline void store_some(float* to, Vec value, Index count) {
  _mm512_mask_storeu_ps(to, first_lanes(count), value);
}
[[gnu::always_inline]] inline Vec load_bytes(const std::uint8_t* from) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return _mm512_maskz_cvtepi32_ps(all_lanes, _mm512_maskz_cvtepu8_epi32(all_lanes, bytes));
}

#include <sconce/kernels/vector/all.inc>

}  // namespace sconce::kernels::avx512

#if defined(__clang__)
#pragma clang attribute pop
#else
#pragma GCC pop_options
#endif

#endif

// NOLINTEND(portability-simd-intrinsics, readability-duplicate-include)

#if defined(SCONCE_OPTIMIZING_KERNELS)
#undef SCONCE_OPTIMIZING_KERNELS
#pragma GCC pop_options
#endif

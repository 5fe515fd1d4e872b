// Float vectors and small matrix products, for whichever instructions this file is built with.
#pragma once

#include <cstdint>

#include "job.h"

#ifdef __AVX2__
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define RMDC_INLINE inline __attribute__((always_inline))
#define RMDC_UNROLL _Pragma("GCC unroll 16")

namespace rmdc::denoiser {
namespace {

#ifdef __AVX2__
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

typedef float Vec __attribute__((vector_size(4 * kLanes)));
typedef int32_t IntVec __attribute__((vector_size(4 * kLanes)));
typedef float LooseVec __attribute__((vector_size(4 * kLanes), aligned(4)));

RMDC_INLINE Vec Load(const float* from) { return *reinterpret_cast<const LooseVec*>(from); }
RMDC_INLINE void Store(float* to, Vec x) { *reinterpret_cast<LooseVec*>(to) = x; }
RMDC_INLINE void Add(float* to, Vec x) { Store(to, Load(to) + x); }
RMDC_INLINE Vec Splat(float x) { return x - Vec{}; }
RMDC_INLINE Vec WherePositive(Vec test, Vec x) { return (Vec)((IntVec)x & (test > 0)); }

#ifdef __AVX2__
RMDC_INLINE Vec Fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a, b, c); }
RMDC_INLINE Vec Relu(Vec x) { return _mm256_max_ps(Vec{}, x); }  // This order keeps a NaN.
RMDC_INLINE float Sum(Vec x) {
  __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
  half += _mm_movehl_ps(half, half);
  return half[0] + half[1];
}
RMDC_INLINE Vec Sqrt(Vec x) { return _mm256_sqrt_ps(x); }
#elif defined(__aarch64__)
RMDC_INLINE Vec Fma(Vec a, Vec b, Vec c) { return vfmaq_f32(c, a, b); }
RMDC_INLINE Vec Relu(Vec x) { return vmaxq_f32(x, Vec{}); }  // Unlike vmaxnmq, it keeps a NaN.
RMDC_INLINE float Sum(Vec x) { return vaddvq_f32(x); }
RMDC_INLINE Vec Sqrt(Vec x) { return vsqrtq_f32(x); }
#else
RMDC_INLINE Vec Fma(Vec a, Vec b, Vec c) { return a * b + c; }
RMDC_INLINE Vec Relu(Vec x) { return (Vec)((IntVec)x & ~(x < 0)); }
RMDC_INLINE float Sum(Vec x) { return (x[0] + x[2]) + (x[1] + x[3]); }
RMDC_INLINE Vec Sqrt(Vec x) {
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
}
#endif

// For positive normal x: split off a power of two, then sum the series of 2 artanh.
RMDC_INLINE Vec Log(Vec x) {
  constexpr int32_t kRootHalfBits = 0x3f3504f3;
  const IntVec shifted = (IntVec)x - kRootHalfBits;
  const Vec mantissa = (Vec)((shifted & 0x7fffff) + kRootHalfBits);
  const Vec s = (mantissa - 1.f) / (mantissa + 1.f), s2 = s * s;
  Vec series = Fma(s2, Splat(2.f / 7), Splat(2.f / 5));
  series = Fma(s2, Fma(s2, series, Splat(2.f / 3)), Splat(2.f));
  return Fma(__builtin_convertvector(shifted >> 23, Vec), Splat(0.69314718f), s * series);
}

// finish(row, column, start(row, column) + (a[rows, K] @ b[K, N])[row, column]), by vectors.
template <int K, int N, typename Start, typename Finish>
RMDC_INLINE void Multiply(const float* a, const float* b, int rows, Start start, Finish finish) {
  constexpr int kVecs = N >= 2 * kLanes ? 2 : 1;
  for (int row = 0; row < rows; row += kTileRows) {
    for (int column = 0; column < N; column += kVecs * kLanes) {
      Vec sums[kTileRows][kVecs];
      RMDC_UNROLL for (int i = 0; i < kTileRows; ++i) {
        RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
          sums[i][j] = start(row + i, column + j * kLanes);
        }
      }
      const float* left = a + row * K;
      const float* right = b + column;
      // Unrolled further, the compiler hoists the weights out of the row loop and spills them.
      _Pragma("GCC unroll 2") for (int k = 0; k < K; ++k, ++left, right += N) {
        Vec weights[kVecs];
        RMDC_UNROLL for (int j = 0; j < kVecs; ++j) weights[j] = Load(right + j * kLanes);
        RMDC_UNROLL for (int i = 0; i < kTileRows; ++i) {
          const Vec x = Splat(left[i * K]);
          RMDC_UNROLL for (int j = 0; j < kVecs; ++j) sums[i][j] = Fma(x, weights[j], sums[i][j]);
        }
      }
      RMDC_UNROLL for (int i = 0; i < kTileRows; ++i) {
        RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
          finish(row + i, column + j * kLanes, sums[i][j]);
        }
      }
    }
  }
}

// out[K, N] += a[rows, K].T @ b[rows, N]: a weight's gradient.
template <int K, int N>
void AddOuterProducts(const float* a, const float* b, int rows, float* out) {
  constexpr int kVecs = N >= 2 * kLanes ? 2 : 1, kTall = 8 / kVecs;
  constexpr int kChunk = 4096 / (K + N);  // Rows that stay in the first-level cache.
  for (int begin = 0; begin < rows; begin += kChunk) {
    const int end = begin + kChunk < rows ? begin + kChunk : rows;
    for (int k = 0; k < K; k += kTall) {
      for (int column = 0; column < N; column += kVecs * kLanes) {
        Vec sums[kTall][kVecs] = {};
        const float* left = a + begin * K + k;
        const float* right = b + begin * N + column;
        for (int row = begin; row < end; ++row, left += K, right += N) {
          RMDC_UNROLL for (int i = 0; i < kTall; ++i) {
            RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
              sums[i][j] = Fma(Splat(left[i]), Load(right + j * kLanes), sums[i][j]);
            }
          }
        }
        RMDC_UNROLL for (int i = 0; i < kTall; ++i) {
          RMDC_UNROLL for (int j = 0; j < kVecs; ++j) {
            Add(out + (k + i) * N + column + j * kLanes, sums[i][j]);
          }
        }
      }
    }
  }
}

// out[N] += the sum of a[rows, N] over its rows: a bias's gradient.
template <int N>
void AddRows(const float* a, int rows, float* out) {
  Vec sums[N / kLanes] = {};
  for (int row = 0; row < rows; ++row) {
    RMDC_UNROLL for (int j = 0; j < N / kLanes; ++j) sums[j] += Load(a + row * N + j * kLanes);
  }
  for (int j = 0; j < N / kLanes; ++j) Add(out + j * kLanes, sums[j]);
}

template <int K, int N>
void Transpose(const float* a, float* out) {
  for (int k = 0; k < K; ++k) {
    for (int n = 0; n < N; ++n) out[n * K + k] = a[k * N + n];
  }
}

}  // namespace
}  // namespace rmdc::denoiser

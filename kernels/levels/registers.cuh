// A thread's values in registers, and the level steps that need nothing from other threads.
#pragma once

#include "kernels/levels/maths.hpp"
#include "kernels/runtime/map.cuh"

namespace framepipe::levels {

/// What the level kernels share. Statistics run along the walk's dimension 2 in rows and 1 in columns.
struct Task {
  Walk walk;
  Program program;
  bool int16;  ///< The input is still in its stored form.
  bool aligned;
  const State* fits;
  int fitted;      ///< How many statistics have their fit in `fits`.
  Sums* partials;  ///< One per line and segment.
  unsigned segments;
  unsigned* non_finite;  ///< If set, loading a NaN or an infinity makes it 1.
};

/// `Packs` groups of 16 bytes. A group's values are adjacent along the walk's dimension 2, and the groups lie `spacing`
/// apart along dimension `Spread`. Places outside the block hold missing values.
template <class V, int Packs, int Spread>
struct Registers {
  using T = RealOf<V>;
  static constexpr int width = Wide<V>::size;

  V x[Packs][width];
  Index i, j, k;
  int spacing;

  template <class F>
  __device__ __forceinline__ void each(F&& f) {
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
#pragma unroll
      for (int e = 0; e < width; ++e) f(x[p][e], p, e);
    }
  }

  /// How many of a pack's values lie in the block; may be negative or too large.
  __device__ __forceinline__ int inside(const Walk& walk, int p) const {
    const int along = i < walk.size[0] ? static_cast<int>(max(min(walk.size[2] - k, Index{1} << 30), Index{0})) : 0;
    if constexpr (Spread == 2) return along - p * spacing;
    return j + p * spacing < walk.size[1] ? along : 0;
  }

  template <class Stored>
  __device__ __forceinline__ void load_as(const Task& task) {
    const Stored* first = task.walk.in_at<Stored>(i, j, k);
    const Index stride = task.walk.in_stride[Spread] * spacing;
    if (task.aligned && inside(task.walk, Packs - 1) >= width) {
#pragma unroll
      for (int p = 0; p < Packs; ++p) {
        const auto pack = *reinterpret_cast<const Pack<Stored, width>*>(first + p * stride);
#pragma unroll
        for (int e = 0; e < width; ++e) x[p][e] = pack.values[e];
      }
      return;
    }
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      const int valid = inside(task.walk, p);
      if (task.aligned && valid >= width) {
        const auto pack = *reinterpret_cast<const Pack<Stored, width>*>(first + p * stride);
#pragma unroll
        for (int e = 0; e < width; ++e) x[p][e] = pack.values[e];
      } else {
#pragma unroll
        for (int e = 0; e < width; ++e) {
          x[p][e] = e < valid ? V(first[p * stride + e * task.walk.in_stride[2]]) : missing_value<V>();
        }
      }
    }
  }

  __device__ __forceinline__ void load(const Task& task) {
    if constexpr (std::is_same_v<V, float>) {
      if (task.int16) return load_as<std::int16_t>(task);
    }
    load_as<V>(task);
    if (task.non_finite == nullptr) return;
    bool finite = true;
    each([&](V value, int p, int e) {
      finite &= e >= inside(task.walk, p) || (isfinite(real_part(value)) && isfinite(imaginary_part(value)));
    });
    if (!finite) *task.non_finite = 1;
  }

  __device__ __forceinline__ void store(const Task& task) const {
    V* first = task.walk.out_at<V>(i, j, k);
    const Index stride = task.walk.out_stride[Spread] * spacing;
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      const int valid = inside(task.walk, p);
      if (task.aligned && valid >= width) {
        // Through the intrinsic, or the compiler merges this with the other branch into single words.
        uint4 bits;
        memcpy(&bits, x[p], sizeof bits);
        __stwb(reinterpret_cast<uint4*>(first + p * stride), bits);
      } else {
#pragma unroll
        for (int e = 0; e < width; ++e) {
          if (e < valid) first[p * stride + e * task.walk.out_stride[2]] = x[p][e];
        }
      }
    }
  }

  /// Calls `f(value, index)` with each value's index in the step's tables. Places outside get the last entry.
  template <class F>
  __device__ __forceinline__ void each_with_entry(const Walk& walk, Role role, F&& f) {
    const int dimension = walk.role[2] == role ? 2 : walk.role[1] == role ? 1 : 0;
    const Index last = walk.size[dimension] - 1;
    const Index base = min(dimension == 2 ? k : dimension == 1 ? j : i, last);
    const int room = static_cast<int>(min(last - base, Index{1} << 30));
    const int per_pack = dimension == Spread ? spacing : 0;
    const int per_value = dimension == 2 ? 1 : 0;
    each([&](V& value, int p, int e) { f(value, base, min(p * per_pack + e * per_value, room)); });
  }

  /// Takes the difference of two logarithms where the ratio is beyond T.
  __device__ __forceinline__ void to_distant_decibels(const Walk& walk, const LevelStep& step) {
    const auto* table = static_cast<const T*>(step.table);
    const auto fixed_doublings = static_cast<T>(log2(step.a));
    each_with_entry(walk, step.role, [&](T& v, Index base, int at) {
      const T reference = table != nullptr ? __ldg(table + base + at) : static_cast<T>(step.a);
      const bool lost = ratio_is_lost(v, reference);
      T doublings = log2(lost || v == 0 ? fabs(v) : fabs(v) / reference);
      if (lost) doublings -= table != nullptr ? log2(reference) : fixed_doublings;
      const T level = static_cast<T>(step.c) * doublings;
      v = level < static_cast<T>(step.b) ? static_cast<T>(step.b) : level;
    });
  }

  __device__ __forceinline__ void to_decibels(const Walk& walk, const LevelStep& step) {
    if (!ratios_suffice<T>(step)) return to_distant_decibels(walk, step);
    const auto* table = static_cast<const T*>(step.table);
    if (table != nullptr) {
      each_with_entry(walk, step.role,
                      [&](T& v, Index base, int at) { v = v == 0 ? v : v / __ldg(table + base + at); });
    } else {
      each([reference = static_cast<T>(step.a)](T& v, int, int) { v /= reference; });
    }
    each([lowest = static_cast<T>(step.b), per_doubling = static_cast<T>(step.c)](T& v, int, int) {
      const T level = per_doubling * log2(fabs(v));
      v = level < lowest ? lowest : level;
    });
  }

  /// False for a statistic, which is the kernel's to find and remove.
  __device__ __forceinline__ bool apply_if_pointwise(const Walk& walk, const LevelStep& step) {
    if (is_statistic(step.kind)) return false;
    const auto a = static_cast<T>(step.a);
    if (step.kind == Kind::scale && step.table == nullptr) {
      each([&](V& v, int, int) { v = v * a; });
    } else if (step.kind == Kind::scale) {
      const auto* table = static_cast<const T*>(step.table);
      each_with_entry(walk, step.role, [&](V& v, Index base, int at) { v = v * __ldg(table + base + at); });
    } else if (step.kind == Kind::affine && step.table == nullptr) {
      each([&](V& v, int, int) { v = affine(v, step.a, step.b); });
    } else if (step.kind == Kind::affine) {
      const auto* table = static_cast<const double*>(step.table);
      each_with_entry(walk, step.role, [&](V& v, Index base, int at) {
        v = affine(v, __ldg(table + base + at), __ldg(step.offsets + base + at));
      });
    } else if (step.kind == Kind::sign) {
      each([&](V& v, int, int) { v = sign_of(v); });
    } else if (step.kind == Kind::fill) {
      each([&](V& v, int, int) { v = filled(v, a); });
    } else if constexpr (!is_complex<V>) {
      if (step.kind == Kind::clip) each([&, b = static_cast<T>(step.b)](V& v, int, int) { v = clipped(v, a, b); });
      if (step.kind == Kind::abs) each([](V& v, int, int) { v = fabs(v); });
      if (step.kind == Kind::power) each([](V& v, int, int) { v *= v; });
      if (step.kind == Kind::db) to_decibels(walk, step);
    }
    return true;
  }
};

/// A warp joins the segments' sums.
inline constexpr int most_resident_segments = 32;

/// Lines along dimension 2. With `resident`, one kernel finds the remaining statistics and applies them; a
/// line may then have no more than `most_resident_segments`, and only one without a cooperative launch.
void launch_rows(GpuContext& gpu, Task task, Type working, bool resident);
/// The segments per line that `launch_rows` gathers in.
unsigned row_segments(Index length, Type working);

/// Lines along dimension 1. Gathering runs no steps first.
/// With `centred`, which is for `rms` only, each line first loses the mean that is its first fit.
void gather_columns(GpuContext& gpu, const Task& task, Type working, Kind kind, bool centred);
void apply_to_columns(GpuContext& gpu, Task task, Type working);
unsigned column_segments(const GpuContext& gpu, const Walk& walk, Type working);

/// The fewest points that a column segment has, which bounds the memory for partial sums.
inline constexpr Index shortest_column_segment = 256;

}  // namespace framepipe::levels

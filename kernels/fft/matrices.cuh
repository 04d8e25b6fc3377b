// A batch of long segments as matrices (see matrix_shape.hpp), and the kernels that transform their columns and rows.
#pragma once

#include "kernels/fft/jobs.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {

/// The batch between its kernels, as [residue][segment][point] or, if `interleaved`, [residue][point][segment].
struct Matrices {
  Complex<float>* slots;
  float* means;  ///< Of each segment, under the Hilbert rule.
  Rows rows;
  Index first;  ///< The number of segment 0 among the job's rows.
  int count;
  int pitch;  ///< `count` with its padding.
  bool interleaved;

  int height;
  int width;
  bool paired;
  /// Real data needs only the rows up to `height / 2`, since the bins of the others are mirror images.
  int residues;

  __device__ int residue_stride() const { return pitch * width; }
  __device__ int point_stride() const { return interleaved ? pitch : 1; }
  __device__ Complex<float>* at(int residue, int segment, int point) const {
    return slots + (residue * residue_stride() + segment * (interleaved ? 1 : width) + point * point_stride());
  }
  /// Empty beyond the batch.
  __device__ Segment<float, int> segment_in(const Segments<float>& segments, int segment) const {
    const Row row = segment < count ? rows[first + segment] : rows.none();
    return segments.at<int>(row.line, row.piece);
  }
};

struct ColumnPasses {
  struct Pass {
    int radix;
    int span;  ///< Points between the legs of a butterfly.
    SmallDivisor by_span;
    const Complex<float>* twiddles;  ///< [place in the span][leg], padded to an even number of legs.
  };
  static constexpr int most = 5;
  Pass passes[most];
  int count;
  const int* bin_places;  ///< Where the passes leave each bin. The last entry is bin 0 again.
  int columns;            ///< Of one block. A pair of real columns counts as one.
};

/// For `ColumnPasses::columns`. 0 if too few fit.
int columns_per_block(const GpuContext& gpu, int height);
void transform_columns(GpuContext& gpu, const Matrices& matrices, const ColumnPasses& passes,
                       const Segments<float>& from, const Loading<float>& loading);
/// As a tile's `backward`.
void restore_columns(GpuContext& gpu, const Matrices& matrices, const ColumnPasses& passes, const Segments<float>& to,
                     Finish finish, const Segments<float>& source, bool demean);

/// Point `a * second_radix + b` of a row is leg a of butterfly b in the first pass. Both tables have `widest` entries
/// for each leg.
struct RowPasses {
  static constexpr int widest = 16;
  int first_radix;
  int second_radix;
  const Complex<float>* residue_twiddles;  ///< [residue][a][b]
  const Complex<float>* twiddles;          ///< [bin of the first pass][b]
};

/// Does what the job does between the columns' transforms. It is compiled for spectra, their inverses and filters.
template <class AnyJob>
void run_on_rows(GpuContext& gpu, const Matrices& matrices, const RowPasses& passes, const AnyJob& job);

}  // namespace framepipe::fft

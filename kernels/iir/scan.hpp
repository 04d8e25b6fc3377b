// Turns the summaries of a line's chunks into the filter's state where it enters each, on the GPU.
#pragma once

#include "kernels/runtime/context.hpp"

namespace framepipe {

/// Each chunk has a record of `size` numbers. That of a line's chunk c is number `first + line * line_step +
/// c * chunk_step`, and a negative step runs backward.
template <class S>
struct ChunkScan {
  Index lines;
  Index chunks;
  Index first;
  Index line_step;
  Index chunk_step;
  int size;
  S* records;
  const double* change;  ///< The matrix for one chunk, followed by those for groups of them.
  double* ends;          ///< One state per line: that before the first chunk, replaced by that after the last.

  /// Null, or one per chunk: the records' first number is relative to it.
  const S* anchors = nullptr;
  /// Null, or the finished records of the forward scan, which add to the summaries through the matrix `coupling`.
  const S* forward = nullptr;
  const double* coupling = nullptr;
};

template <class S>
void scan_chunks(Context& context, const ChunkScan<S>& scan);

}  // namespace framepipe

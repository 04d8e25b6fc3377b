// Where samples come from and go to. Files, pipes and scratch space all look like this to the engine.
#pragma once

#include <vector>

#include "base/coding.hpp"
#include "base/side_array.hpp"
#include "base/signal.hpp"
#include "base/view.hpp"

namespace framepipe {

/// What the planner must know to cut blocks that a source or sink handles well.
struct Access {
  /// The piece that is stored as a unit (a chunk, or the share of one file). All 1 for a plain array.
  Shape chunk{1, 1, 1};
  /// Touching a part of a chunk costs as much as all of it, and several times a plain read.
  bool compressed = false;
  /// A pipe: boxes must be unbroken runs of the array in its order, one after the other. A source allows going back
  /// as far as its cache reaches, and skipping ahead.
  bool sequential = false;
  /// The decoded size of one chunk in the file, which `chunk` misstates where dimensions are merged or trimmed.
  Index stored_chunk_bytes = 0;
};

class Source {
 public:
  virtual ~Source() = default;

  /// `type` is the stored type.
  virtual const Signal& signal() const = 0;
  virtual const Decoding& decoding() const = 0;
  virtual Access access() const = 0;

  /// Bounds the memory kept for decoded chunks, or for a pipe's recent bytes. Called before the first read.
  virtual void set_cache(Index /*bytes*/) {}

  /// Fills a dense host view, in `signal().order()`, with the stored numbers of its box, using the thread pool.
  /// Several threads may call at once, unless access is sequential.
  virtual void read(const View& into) = 0;

  /// Likewise for a box outside the order of the plan's blocks.
  virtual void read_aside(const View& into) { read(into); }
  /// Called after the last read. Throws if the data cannot be trusted: the file changed, or the stream was cut.
  virtual void finish() {}
};

class Sink {
 public:
  /// Discards everything unless `commit` succeeded.
  virtual ~Sink() = default;

  /// Called once before the first write. Boxes will be about `block` in shape; `cache_bytes` bounds own buffers.
  virtual void begin(const Shape& /*block*/, Index /*cache_bytes*/) {}

  /// Stores a dense host view that is in the output's order and stored type. Each value comes exactly once.
  /// Several threads may call at once, unless access is sequential.
  virtual void write(const View& from) = 0;

  /// Adds the side arrays and makes the output appear, whole.
  virtual void commit(const std::vector<SideArray>& side_arrays) = 0;
};

}  // namespace framepipe

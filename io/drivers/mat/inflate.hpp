// Arrays inside a zlib stream, which has no means of seeking.
#pragma once

#include <memory>

#include "io/array/reader.hpp"

struct z_stream_s;

namespace framepipe::mat {

/// A place in a stream. A copy goes on from there by itself.
class Inflater {
 public:
  /// The stream fills the bytes `stored` of a file.
  Inflater(OpenFile file, Range stored);
  Inflater(const Inflater& other);
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater();

  Index position() const { return position_; }
  void read(std::byte* into, Index bytes);
  void skip_to(Index position);

  /// Goes to the end, where the checksum of all is.
  void finish();

 private:
  /// Gives how many bytes came, which are fewer only at the end.
  Index inflate_up_to(std::byte* into, Index bytes);

  OpenFile file_;
  Range unread_;
  Index position_ = 0;
  bool ended_ = false;
  std::unique_ptr<z_stream_s> state_;
};

/// A stream whose arrays are read on all cores. Before the first read, one pass checks all of it. That pass keeps the
/// inflated `bytes` if the cache has room for them, and else the decoder's state at the start of each chunk.
class IndexedStream;
std::shared_ptr<IndexedStream> indexed_stream(const OpenFile& file, Range stored, Index bytes, const ChunkCache& cache);

/// Values in C order that begin at `offset` among the inflated bytes. All arrays are made before any is read.
ReaderPointer inflated_array(ArrayFacts facts, std::shared_ptr<IndexedStream> stream, Index offset, const Swaps& swaps,
                             ChunkCache& cache);

}  // namespace framepipe::mat

#include "io/drivers/mat/inflate.hpp"

#include <zlib.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <new>
#include <optional>

#include "base/error.hpp"
#include "io/array/chunked.hpp"
#include "io/array/codecs.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::mat {
namespace {

constexpr Index piece_bytes = Index{128} << 10;

}  // namespace

Inflater::Inflater(OpenFile file, Range stored)
    : file_(std::move(file)), unread_(stored), state_(std::make_unique<z_stream>()) {
  if (inflateInit(state_.get()) != Z_OK) throw std::bad_alloc();
}

Inflater::Inflater(const Inflater& other)
    : file_(other.file_),
      unread_(other.unread_),
      position_(other.position_),
      ended_(other.ended_),
      state_(std::make_unique<z_stream>()) {
  if (inflateCopy(state_.get(), other.state_.get()) != Z_OK) throw std::bad_alloc();
}

Inflater::~Inflater() { inflateEnd(state_.get()); }

Index Inflater::inflate_up_to(std::byte* into, Index bytes) {
  // What is left of the input is read again by the next call, so that a copy needs no buffer.
  const Buffer input(std::min(bytes + 256, piece_bytes));
  Index done = 0;
  while (done < bytes && !ended_) {
    check_interrupt();
    const Index offered = std::min(input.size(), unread_.size());
    const Index room = std::min(bytes - done, Index{1} << 30);
    file_.read_at(unread_.begin, input.data(), offered);
    state_->next_in = reinterpret_cast<Bytef*>(input.data());
    state_->avail_in = static_cast<uInt>(offered);
    state_->next_out = reinterpret_cast<Bytef*>(into + done);
    state_->avail_out = static_cast<uInt>(room);
    const int status = inflate(state_.get(), Z_NO_FLUSH);
    if (status == Z_MEM_ERROR) throw std::bad_alloc();
    if (status != Z_OK && status != Z_STREAM_END) {
      refuse_damaged(file_.path, std::string("a variable does not inflate: ") +
                                     (state_->msg != nullptr ? state_->msg : "it ends early"));
    }
    ended_ = status == Z_STREAM_END;
    unread_.begin += offered - state_->avail_in;
    done += room - state_->avail_out;
  }
  position_ += done;
  return done;
}

void Inflater::read(std::byte* into, Index bytes) {
  if (inflate_up_to(into, bytes) < bytes) refuse_damaged(file_.path, "a variable is shorter than it says");
}

void Inflater::skip_to(Index position) {
  const Buffer skipped(std::clamp<Index>(position - position_, 0, piece_bytes));
  while (position_ < position) read(skipped.data(), std::min(skipped.size(), position - position_));
}

void Inflater::finish() {
  const Buffer skipped(piece_bytes);
  while (!ended_) inflate_up_to(skipped.data(), skipped.size());
}

class IndexedStream {
 public:
  IndexedStream(OpenFile file, Range stored, Index bytes, const ChunkCache& cache)
      : file_(std::move(file)), stored_(stored), bytes_(bytes), cache_(cache) {}

  void add_start(Index position) { starts_[position]; }

  void read(Index start, std::byte* into, Index bytes) {
    {
      const std::scoped_lock lock(first_pass_);
      if (!checked_ && !inflate_whole()) index();
      checked_ = true;
    }
    if (whole_.size() > 0) {
      std::copy_n(whole_.data() + start, bytes, into);
    } else {
      Inflater(starts_.at(start).value()).read(into, bytes);
    }
  }

 private:
  /// Three times as fast as zlib, which is left to say what is wrong with a stream.
  bool inflate_whole() {
    if (2 * bytes_ + stored_.size() > cache_.limit()) return false;
    const Buffer stored(stored_.size());
    file_.read_at(stored_.begin, stored.data(), stored.size());
    Buffer whole(bytes_);
    const auto room = static_cast<std::size_t>(bytes_);
    if (expand(Codec::zlib, stored.data(), static_cast<std::size_t>(stored.size()), whole.data(), room) != room)
      return false;
    whole_ = std::move(whole);
    return true;
  }

  void index() {
    Inflater pass(file_, stored_);
    for (auto& [position, state] : starts_) {
      pass.skip_to(position);
      state.emplace(pass);
    }
    pass.finish();
  }

  OpenFile file_;
  Range stored_;
  Index bytes_;
  const ChunkCache& cache_;
  std::mutex first_pass_;
  bool checked_ = false;
  Buffer whole_;
  std::map<Index, std::optional<Inflater>> starts_;
};

namespace {

/// Unbroken runs of values. A decoder's state takes 40 KiB, so a larger array has larger chunks, and not more.
ArrayFacts in_chunks(ArrayFacts facts) {
  constexpr Index usual_chunks = 128;
  Index room = std::max((Index{512} << 10) / facts.type.bytes(), product(facts.dims) / usual_chunks);
  facts.chunk = facts.dims;
  for (std::size_t d = facts.dims.size(); d-- > 0;) {
    facts.chunk[d] = std::clamp<Index>(room, 1, facts.dims[d]);
    room /= facts.dims[d];
  }
  facts.compressed = true;
  return facts;
}

class InflatedReader final : public ChunkedReader {
 public:
  InflatedReader(ArrayFacts stored, std::shared_ptr<IndexedStream> stream, Index offset, const Swaps& swaps,
                 ChunkCache& cache)
      : ChunkedReader(in_chunks(std::move(stored)), cache),
        stream_(std::move(stream)),
        whole_(dense_slab(nullptr, facts().type.bytes(), facts().dims)),
        offset_(offset),
        swaps_(swaps) {
    const SlabGrid chunks(whole_, facts().chunk);
    for (Index i = 0; i < chunks.size(); ++i) stream_->add_start(offset_ + whole_.offset_of(chunks[i]));
  }

 private:
  void decode(const Slab& chunk) const override {
    const Index bytes = inside(chunk).bytes();
    stream_->read(offset_ + whole_.offset_of(chunk), chunk.data, bytes);
    swaps_.apply(chunk.data, bytes);
  }

  std::shared_ptr<IndexedStream> stream_;
  Slab whole_;
  Index offset_;
  Swaps swaps_;
};

}  // namespace

std::shared_ptr<IndexedStream> indexed_stream(const OpenFile& file, Range stored, Index bytes,
                                              const ChunkCache& cache) {
  return std::make_shared<IndexedStream>(file, stored, bytes, cache);
}

ReaderPointer inflated_array(ArrayFacts facts, std::shared_ptr<IndexedStream> stream, Index offset, const Swaps& swaps,
                             ChunkCache& cache) {
  return std::make_unique<InflatedReader>(std::move(facts), std::move(stream), offset, swaps, cache);
}

}  // namespace framepipe::mat

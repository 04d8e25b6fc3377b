// An array in a scratch file, written in one cut and read in another.
#pragma once

#include <string>

#include "io/posix.hpp"
#include "io/stream.hpp"

namespace framepipe {

/// It has no name, so nothing stays behind however the program ends. On failure it is not open, and `errno` says why.
Descriptor open_scratch_file(const std::string& folder);

/// The file holds tiles that fit both cuts.
class Spill final : public Source, public Sink {
 public:
  Spill(const std::string& folder, Type type, const Box& box, const Order& order);
  Spill(const std::string& folder, const Signal& signal);

  /// Call before `begin`.
  void expect_reads(const Shape& block);

  const Signal& signal() const override { return signal_; }
  const Decoding& decoding() const override { return decoding_; }
  Access access() const override { return {.chunk = tile_}; }
  void read(const View& into) override { transfer(into, false); }

  void begin(const Shape& block, Index cache_bytes) override;
  void write(const View& from) override { transfer(from, true); }
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}

 private:
  void transfer(const View& view, bool writing) const;
  void transfer_tile(const View& part, const Box& tile, bool writing) const;
  void transfer_bytes(std::byte* data, Index bytes, Index offset, bool writing) const;
  [[noreturn]] void fail(const char* action) const;

  std::string folder_;
  Signal signal_;
  Decoding decoding_;
  Box box_;
  Order order_;
  Shape tile_;
  Descriptor file_;
};

}  // namespace framepipe

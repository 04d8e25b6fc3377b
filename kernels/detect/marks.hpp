// Events and their parts, in sorted lists of any length.
#pragma once

#include <set>

#include "kernels/runtime/tabulator.hpp"

namespace framepipe {

/// Some consecutive samples of one vector.
struct Mark {
  static constexpr Index none = -1;

  Index frame = 0;
  Index vector = 0;
  Index start = 0;
  Index stop = 0;
  /// `none` for what is no event by itself: samples that only stay above `off`, or a value beside a larger one.
  Index peak = none;
  /// The last sample that tells whether an event is under way at `stop`: above the threshold, or not above `off`.
  Index decisive = 0;
  double value = 0;

  bool is_event() const { return peak != none; }
  /// Takes in `next` if that starts within this or right after it.
  bool extend(const Mark& next);
};

using MarkSink = FunctionRef<void(const Mark&)>;

class MarkList;

/// The memory that several lists share. When it is full, they all move to the overflow, if there is one.
struct MarkPool {
  Overflow* overflow = nullptr;
  Index held = 0;
  std::set<MarkList*> holders;
};

class MarkList {
 public:
  enum class Sorting : std::uint8_t { by_vector, by_time };  ///< Within each frame.

  MarkList(MarkPool& pool, Sorting sorting) : pool_(pool), sorting_(sorting) {}
  ~MarkList() { release(); }
  MarkList(const MarkList&) = delete;
  MarkList& operator=(const MarkList&) = delete;

  void add(const Mark& mark);
  Index size() const { return size_; }
  /// Hands out the marks in order, and leaves none.
  void drain(MarkSink sink);

 private:
  bool before(const Mark& a, const Mark& b) const;
  std::vector<Mark> release();
  std::vector<Mark> release_sorted();
  void spill();
  void merge_spilled(MarkSink sink);

  MarkPool& pool_;
  Sorting sorting_;
  Index size_ = 0;
  std::vector<Mark> held_;
  std::vector<Range> spilled_;  ///< Bytes of the overflow, each sorted.
};

}  // namespace framepipe

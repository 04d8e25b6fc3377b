// The frame of psd and correlate: a sum over the segments of a line, which may arrive block by block.
#pragma once

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/spectra/totals.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe::fft {

/// Each line's segments are dealt into pieces. A tile sums a piece in T, and the pieces are added in double.
template <class T>
class SegmentSum : public TransformOperation, public Gatherer {
 public:
  SegmentSum(std::string name, const ArrayInfo& input, const ArrayInfo& output, Role along, Index size)
      : TransformOperation(std::move(name), input, output, along, Need::reduction, size, input.type),
        width_(output.shape[along] * output.type.parts()) {
    own_traits().state_bytes = state_width() * static_cast<Index>(sizeof(double));
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    // As much as `piece_count` gives for any smaller block.
    const Index lines = state_count(*this, whole(in));
    const Index segments = most_segments(in);
    const Index rows = std::max(
        lines * ceil_div(segments, most_per_piece),
        std::min(rows_wanted(backend, lines * segments) + lines, lines * ceil_div(segments, fewest_per_piece)));
    return transform().scratch_bytes(backend, rows, true) + rows * width_ * static_cast<Index>(sizeof(T));
  }

  const Gatherer* gatherer() const final { return this; }
  void gather(Context& context, const Call& call) const final {
    if (may_lose_terms(call)) return gather_kept_terms(context, call, {call.state, traits().state_bytes});
    add(context, call, segments_of(call.in, call.own), {});
  }

  void run(Context& context, const Call& call) const final {
    const Segments<T> out = whole_lines<T>(call.out, along());
    Call all = call;
    all.own = call.in.box;
    if (call.state == nullptr) {
      if (!may_lose_terms(call)) return add(context, all, segments_of(all.in, all.own), out);
      all.state = context.scratch<std::byte>(out.lines.count() * traits().state_bytes);
      context.fill_bytes(all.state, 0, out.lines.count() * traits().state_bytes);
      gather(context, all);
    }
    add_up(context, out.lines.count(), nullptr, 0, all.state, out);
  }

 protected:
  static constexpr Index most_per_piece = 256;  // Keeps the rounding of a float32 sum small.

  /// The segments that account for the points `own`. There may be none.
  virtual Segments<T> segments_of(const View& in, const Box& own) const = 0;
  /// At most how many those are, for a block of that shape.
  virtual Index most_segments(const Shape& in) const = 0;
  /// Writes the sum of each `per_piece` segments to a segment of `out`.
  virtual void sum_pieces(Context& context, const Call& call, const Segments<T>& segments, Index per_piece,
                          const Segments<T>& out) const = 0;

  /// The segments or frames that the result is the mean of.
  virtual Index terms() const = 0;
  virtual bool may_lose_terms(const Call& call) const = 0;
  /// Adds to the call's states, and counts the terms that it leaves out.
  virtual void gather_kept_terms(Context& context, const Call& call, LostTerms lost) const = 0;

  /// Adds to the call's states or, without any, writes `out`.
  void add(Context& context, const Call& call, const Segments<T>& segments, const Segments<T>& out) const {
    if (segments.count <= 0) return;
    const Index lines = state_count(*this, call.in.box);
    const Index per_piece = ceil_div(segments.count, piece_count(context.backend(), lines, segments.count));
    const Index pieces = ceil_div(segments.count, per_piece);
    if (pieces == 1 && call.state == nullptr) return sum_pieces(context, call, segments, per_piece, out);
    T* partials = context.scratch<T>(lines * pieces * width_);
    sum_pieces(context, call, segments, per_piece,
               packed_segments(partials, output().type.complex, lines, pieces, output().shape[along()]));
    add_up(context, lines, partials, pieces, call.state, out);
  }

 private:
  static constexpr Index fewest_per_piece = 8;  // Keeps the partial results small.

  /// Enough to fill the chip, or the SIMD lanes of the threads that have work. More would only lengthen the final sum.
  Index rows_wanted(Backend backend, Index all_segments) const {
    if (backend == Backend::cuda) return ceil_div(Index{1} << 23, std::max<Index>(transform().points(), 64));
    return 16 * std::clamp<Index>(all_segments * transform().points() >> 19, 1, thread_limit());
  }

  Index piece_count(Backend backend, Index lines, Index segments) const {
    return std::clamp(ceil_div(rows_wanted(backend, lines * segments), lines), ceil_div(segments, most_per_piece),
                      ceil_div(segments, fewest_per_piece));
  }

  /// The sums, then the count of `LostTerms`.
  Index state_width() const { return round_up(width_ + 1, 2); }

  void add_up(Context& context, Index lines, const T* partials, Index pieces, std::byte* state,
              const Segments<T>& out) const {
    const Totals<T> totals{lines,         width_, partials, pieces, reinterpret_cast<double*>(state),
                           state_width(), out,    terms()};
    FRAMEPIPE_ON_BACKEND(context, add_up_cpu(totals), add_up_gpu(context, totals));
  }

  Index width_;  ///< Scalars in a line of the output.
};

}  // namespace framepipe::fft

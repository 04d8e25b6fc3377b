// The frame of psd and correlate: a sum over the segments of a line, which may arrive block by block.
#pragma once

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/spectra/totals.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe::fft {

/// Each line's segments are dealt into pieces. A tile sums a piece in T, and the pieces are added in double.
template <class T>
class SegmentSum : public TransformOperation {
 public:
  SegmentSum(std::string name, const ArrayInfo& input, const ArrayInfo& output, Role along, Index size)
      : TransformOperation(std::move(name), input, output, along, Need::reduction, size, input.type),
        width_(output.shape[along] * output.type.parts()) {}

  Missing missing() const final { return Missing::zero; }
  Index state_bytes() const final { return round_up(width_, 2) * static_cast<Index>(sizeof(double)); }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    // As much as `piece_count` gives for any smaller block.
    const Index lines = state_count(*this, whole(in));
    const Index segments = most_segments(in);
    const Index rows = std::max(
        lines * ceil_div(segments, most_per_piece),
        std::min(rows_wanted(backend, lines * segments) + lines, lines * ceil_div(segments, fewest_per_piece)));
    return transform().scratch_bytes(backend, rows, true) + rows * width_ * static_cast<Index>(sizeof(T));
  }

  void gather(Context& context, const Call& call) const final { add(context, call.in, call.own, call.state, {}); }

  void run(Context& context, const Call& call) const final {
    const Segments<T> out = whole_lines<T>(call.out, along());
    if (call.state == nullptr) return add(context, call.in, call.in.box, nullptr, out);
    add_up(context, out.lines.count(), nullptr, 0, call.state, out);
  }

 protected:
  /// The segments that account for the points `own`. There may be none.
  virtual Segments<T> segments_of(const View& in, const Box& own) const = 0;
  /// At most how many those are, for a block of that shape.
  virtual Index most_segments(const Shape& in) const = 0;
  /// Writes the sum of each `per_piece` segments to a segment of `out`.
  virtual void sum_pieces(Context& context, const View& in, const Box& own, Index per_piece,
                          const Segments<T>& out) const = 0;

 private:
  static constexpr Index most_per_piece = 256;  // Keeps the rounding of a float32 sum small.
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

  void add(Context& context, const View& in, const Box& own, std::byte* state, const Segments<T>& out) const {
    const Index segments = segments_of(in, own).count;
    if (segments <= 0) return;
    const Index lines = state_count(*this, in.box);
    const Index per_piece = ceil_div(segments, piece_count(context.backend(), lines, segments));
    const Index pieces = ceil_div(segments, per_piece);
    if (pieces == 1 && state == nullptr) return sum_pieces(context, in, own, per_piece, out);
    T* partials = context.scratch<T>(lines * pieces * width_);
    sum_pieces(context, in, own, per_piece,
               packed_segments(partials, output().type.complex, lines, pieces, output().shape[along()]));
    add_up(context, lines, partials, pieces, state, out);
  }

  void add_up(Context& context, Index lines, const T* partials, Index pieces, std::byte* state,
              const Segments<T>& out) const {
    const Totals<T> totals{lines, width_, partials, pieces, reinterpret_cast<double*>(state), round_up(width_, 2), out};
    FRAMEPIPE_ON_BACKEND(context, add_up_cpu(totals), add_up_gpu(context, totals));
  }

  Index width_;  ///< Scalars in a line of the output.
};

}  // namespace framepipe::fft

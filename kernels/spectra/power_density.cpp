// Welch's method.
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/spectra/segment_sum.hpp"
#include "kernels/spectra/spectra.hpp"

namespace framepipe {
namespace fft {
namespace {

template <class T>
class PowerDensity final : public SegmentSum<T> {
 public:
  PowerDensity(const ArrayInfo& array, Role along, Index size, Index hop, double step)
      : SegmentSum<T>("psd", array,
                      resized(array, along, array.type.complex ? size : size / 2 + 1, array.type.as_real()), along,
                      size),
        size_(size),
        hop_(hop),
        segments_((array.shape[along] - size) / hop + 1) {
    this->own_traits().bridging =
        Bridging{.along = along, .restores = false, .skips_empty = true, .ignores_offsets = true};
    this->own_traits().least_safe_input = least_to_square(array.type.scalar, step);
    // `AddPower` works with four times the Hann window.
    const double window_energy = 16 * (size < 3 ? 1 : 0.375 * static_cast<double>(size));
    // A power of two, with which even a full piece's sum is no larger than the result.
    weight_ = static_cast<T>(std::ldexp(1, std::ilogb(std::sqrt(step / window_energy / this->most_per_piece))));
    take_ = {static_cast<T>(step / window_energy / squared(double{weight_}) / static_cast<double>(segments_)),
             array.type.complex ? 0 : (size + 1) / 2};
  }

  Box gather_box(const Box& own) const override {
    Box box = own;
    Range& points = box[this->along()];
    points.end = std::min(points.end + size_ - 1, this->input().shape[this->along()]);
    return box;
  }

 private:
  /// A segment belongs to the block that holds its first point.
  Segments<T> segments_of(const View& in, const Box& own) const override {
    Segments<T> segments = whole_lines<T>(in, this->along());
    const Index first = ceil_div(own[this->along()].begin, hop_);
    segments.used = size_;
    segments.first = first * hop_ - segments.lines.first;
    segments.hop = hop_;
    segments.count = std::min(ceil_div(own[this->along()].end, hop_), segments_) - first;
    return segments;
  }

  Index most_segments(const Shape& in) const override { return std::min(ceil_div(in[this->along()], hop_), segments_); }

  Index terms() const override { return segments_; }
  /// A whole line with no values comes out missing by itself.
  bool may_lose_terms(const Call& call) const override {
    return call.missing && (call.state != nullptr || call.in.data != call.raw.data);
  }

  /// Segments overlap, so those that are kept are first laid apart, a batch at a time.
  void gather_kept_terms(Context& context, const Call& call, LostTerms lost) const override {
    const Role along = this->along();
    const Segments<T> all = segments_of(call.in, call.own);
    const Index batch = ceil_div(call.in.size(along), 4 * size_);
    for (Index done = 0; done < all.count; done += batch) {
      const ScratchScope scope(context);
      const Index count = std::min(batch, all.count - done);
      Call apart = call;
      apart.in = scratch_view(context, call.in.type, with_range(call.in.box, along, {0, count * size_}), call.in.order);
      const KeepSegments<T> job{
          {call.raw, along}, {call.in, along}, {apart.in, along}, all.first + done * hop_, hop_, size_, lost};
      run_items(context, job, size_);
      Segments<T> segments = whole_lines<T>(apart.in, along);
      segments.used = segments.hop = size_;
      segments.count = count;
      this->add(context, apart, segments, {});
    }
  }

  void sum_pieces(Context& context, const Call& call, const Segments<T>& segments, Index per_piece,
                  const Segments<T>& out) const override {
    const Index rotation = call.in.type.complex ? (size_ - size_ / 2) % size_ : 0;
    this->transform().template run<T>(
        context, PowerJob<T>{rows_of(segments, out.count), segments, out, per_piece, weight_, take_, rotation});
  }

  Index size_;
  Index hop_;
  Index segments_;
  T weight_ = 1;
  TakePower<T> take_{};
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> power_density(const ArrayInfo& array, Role along, Index size, Index hop, double step) {
  return fft::make_in_precision<fft::PowerDensity>(array, along, size, hop, step);
}

}  // namespace framepipe

// Welch's method.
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
    // `AddPower` works with four times the Hann window.
    const double window_energy = 16 * (size < 3 ? 1 : 0.375 * static_cast<double>(size));
    take_ = {static_cast<T>(step / window_energy / static_cast<double>(segments_)),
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

  void sum_pieces(Context& context, const View& in, const Box& own, Index per_piece,
                  const Segments<T>& out) const override {
    const Segments<T> segments = segments_of(in, own);
    const Index rotation = in.type.complex ? (size_ - size_ / 2) % size_ : 0;
    this->transform().template run<T>(
        context, PowerJob<T>{rows_of(segments, out.count), segments, out, per_piece, take_, rotation});
  }

  Index size_;
  Index hop_;
  Index segments_;
  TakePower<T> take_{};
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> power_density(const ArrayInfo& array, Role along, Index size, Index hop, double step) {
  return fft::make_in_precision<fft::PowerDensity>(array, along, size, hop, step);
}

}  // namespace framepipe

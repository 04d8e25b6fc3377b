// Cross-correlation with a reference vector: the products of the segments' spectra are summed, and transformed back.
#include "kernels/copy/copy.hpp"
#include "kernels/fusion/rule.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/spectra/segment_cut.hpp"
#include "kernels/spectra/segment_sum.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/summary/summary.hpp"

namespace framepipe {
namespace fft {
namespace {

/// `inverses` is the number of backward transforms per line.
SegmentCut best_cut(Index length, Index max_lag, bool complex, Index inverses) {
  return quickest_cut(max_lag, [&](SegmentCut cut) {
    return static_cast<double>(cut.segments(length) + inverses) * transform_cost(cut.size, complex);
  });
}

/// Every second sample of a view, from the first whose index has the given parity, numbered by half its index.
View alternate_samples(View view, Index parity) {
  const Range samples = view.box.sample;
  const Range halves{(samples.begin - parity + 1) / 2, (samples.end - parity + 1) / 2};
  view.data = view.at(view.box.frame.begin, view.box.vector.begin, 2 * halves.begin + parity);
  view.box.sample = halves;
  view.stride.sample *= 2;
  return view;
}

/// Follows each sample by the reference's, so that each vector can then be correlated without the others.
class AttachReference final : public Operation {
 public:
  AttachReference(const ArrayInfo& array, Index reference)
      : Operation("attach reference", array, resized(array, Role::sample, 2 * array.shape.sample, array.type),
                  {.needs = {Need::point, Need::whole, Need::margin}, .bridging = Bridging{.restores = false}}),
        reference_(reference) {}

  Box input_box(const Box& out) const override {
    return {out.frame, out.vector, {out.sample.begin / 2, (out.sample.end + 1) / 2}};
  }

  void run(Context& context, const Call& call) const override {
    View repeated = call.in;
    repeated.data = call.in.at(call.in.box.frame.begin, reference_, call.in.box.sample.begin);
    repeated.stride.vector = 0;
    for (const Index parity : {0, 1}) {
      const View to = alternate_samples(call.out, parity);
      if (!to.box.sample.empty()) copy_view(context, (parity == 0 ? call.in : repeated).slice(to.box), to);
    }
  }

 private:
  Index reference_;
};

/// Without a `reference`, the input is that of `AttachReference`. `stacked` gives the mean over all frames, and
/// so needs one backward transform for all of them.
template <class T>
class Correlate final : public SegmentSum<T> {
 public:
  Correlate(const ArrayInfo& array, std::optional<Index> reference, SegmentCut cut, bool stacked = false)
      : SegmentSum<T>(stacked ? "correlate+stack" : "correlate", array,
                      {{stacked ? 1 : array.shape.frame, array.shape.vector, 2 * cut.margin + 1}, array.type},
                      Role::sample, cut.size),
        reference_(reference),
        stacked_(stacked),
        spread_(reference ? 1 : 2),
        cut_(cut),
        hop_(cut.hop(array.shape.sample / spread_)) {
    Traits& own = this->own_traits();
    own.least_safe_input = least_to_square(array.type.scalar);
    if (stacked) own.needs.frame = Need::reduction;
    if (!reference) return;
    own.needs.vector = Need::whole;
    own.bridging = Bridging{.restores = false};
  }

  /// The vectors of a frame must be neighbours in the numbering of lines.
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Order columns{Role::frame, Role::sample, Role::vector};
    const Order wanted = SegmentSum<T>::input_order(backend, at_hand);
    const Shape& shape = this->input().shape;
    if (same_storage(wanted, all_roles, shape) || (reference_ && same_storage(wanted, columns, shape))) return wanted;
    return all_roles;
  }

  Box gather_box(const Box& own) const override {
    const Index margin = spread_ * (cut_.margin + 1) - 1;
    return {own.frame, own.vector,
            intersect(Range{own.sample.begin - margin, own.sample.end + margin}, {0, this->input().shape.sample})};
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Transform& transform = this->transform();
    const Index spectra = in.frame * (reference_ ? 1 : in.vector) * segments_in(in.sample);
    return spectra * transform.bins() * transform.slot_bytes() + SegmentSum<T>::scratch_bytes(backend, in, out) +
           transform.scratch_bytes(backend, spectra);
  }

  bool has_reference() const { return reference_.has_value(); }
  std::shared_ptr<const Operation> with_stacking() const {
    const ArrayInfo& array = this->input();
    return std::make_shared<Correlate>(array, reference_,
                                       best_cut(array.shape.sample, cut_.margin, array.type.complex, 0), true);
  }

  Operations decomposed() const override {
    if (!reference_ || stacked_) return {};
    auto attach = std::make_shared<AttachReference>(this->input(), *reference_);
    return {attach, std::make_shared<Correlate>(attach->output(), std::nullopt, cut_)};
  }

 private:
  Range own_samples(const Box& own) const {
    return {ceil_div(own.sample.begin, spread_), ceil_div(own.sample.end, spread_)};
  }
  Index segments_in(Index samples) const { return ceil_div(ceil_div(samples, spread_), hop_); }
  Index most_segments(const Shape& in) const override { return segments_in(in.sample) * (stacked_ ? in.frame : 1); }

  Segments<T> segments_of(const View& in, const Box& own) const override {
    View lines = reference_ ? in : alternate_samples(in, 0);
    if (stacked_) lines.box.frame.end = lines.box.frame.begin + 1;
    Segments<T> segments = whole_lines<T>(lines, Role::sample);
    segments.used = cut_.size;
    segments.first = own_samples(own).begin - cut_.margin - segments.lines.first;
    segments.hop = hop_;
    segments.count = ceil_div(own_samples(own).size(), hop_);
    if (stacked_) {
      segments.per_layer = segments.count;
      segments.layer_stride = in.stride.frame * segments.parts();
      segments.count *= in.size(Role::frame);
    }
    return segments;
  }

  const Complex<T>* reference_spectra(Context& context, const View& in, const Box& own) const {
    const View all = reference_ ? in : alternate_samples(in, 1);
    const Range vectors = reference_ ? Range{*reference_, *reference_ + 1} : in.box.vector;
    Segments<T> segments = whole_lines<T>(all.slice({in.box.frame, vectors, own_samples(own)}), Role::sample);
    segments.used = segments.hop = hop_;
    segments.count = ceil_div(segments.lines.length, hop_);
    const Index lines = segments.lines.count();
    const Index bins = this->transform().bins();
    auto* spectra = context.scratch<Complex<T>>(lines * segments.count * bins);
    const Segments<T> out = packed_segments(reinterpret_cast<T*>(spectra), true, lines, segments.count, bins);
    this->transform().template run<T>(context, SpectrumJob<T>{rows_of(segments, segments.count), segments, out});
    return spectra;
  }

  Index terms() const override { return stacked_ ? this->input().shape.frame : 1; }
  bool may_lose_terms(const Call& call) const override { return call.missing && stacked_; }

  /// Only lines with no values are still missing. As zeros, they add nothing.
  void gather_kept_terms(Context& context, const Call& call, LostTerms lost) const override {
    if (call.own.sample.begin == 0) {
      const auto frames = frames_of<const T>(call.in.type.complex ? part_view(call.in, 0) : call.in);
      run_items(context, CountEmptyFrames<T>{frames, *reference_, lost}, frames.size.frame);
    }
    Call zeroed = call;
    zeroed.in = scratch_view(context, call.in.type, call.in.box, call.in.order);
    fill_missing(this->input(), 0)->run(context, {call.in, zeroed.in, true});
    this->add(context, zeroed, segments_of(zeroed.in, call.own), {});
  }

  void sum_pieces(Context& context, const Call& call, const Segments<T>& segments, Index per_piece,
                  const Segments<T>& out) const override {
    Rows rows = rows_of(segments, out.count);
    rows.run = reference_ ? call.in.size(Role::vector) : 1;
    const T scale = 1 / static_cast<T>(cut_.size * terms());
    this->transform().template run<T>(context, CorrelationJob<T>{rows, segments, out, per_piece,
                                                                 reference_spectra(context, call.in, call.own), scale});
  }

  std::optional<Index> reference_;
  bool stacked_;
  Index spread_;  ///< Input samples per sample of a vector.
  SegmentCut cut_;
  Index hop_;
};

/// The mean over all frames of their correlations.
template <class T>
struct SummedCrossSpectra {
  static bool matches(const Neighbours& pair) {
    const auto correlation = pair.first_as<Correlate<T>>();
    return correlation && correlation->has_reference() && is_stack(*pair.second) &&
           pair.second->input().shape.frame > 1 && pair.second->output().shape.frame == 1;
  }
  static std::shared_ptr<const Operation> rewrite(const Neighbours& pair) {
    return pair.first_as<Correlate<T>>()->with_stacking();
  }
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> correlate(const ArrayInfo& array, Index reference, Index max_lag) {
  const fft::SegmentCut cut = fft::best_cut(array.shape.sample, max_lag, array.type.complex, 1);
  return fft::make_in_precision<fft::Correlate>(array, reference, cut);
}

FusionRule summed_cross_spectra_rule() { return in_either_precision<fft::SummedCrossSpectra>("summed-cross-spectra"); }

}  // namespace framepipe

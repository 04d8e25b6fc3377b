// Filtering and decimation are both linear, so a chunk's share of each decimated point is a weighted sum of its input
// points and of the states that enter it. The filtered line is only ever made for a few points at its ends.
#include "kernels/iir/decimating.hpp"

#include <algorithm>
#include <utility>

#include "kernels/resample/forms.hpp"
#include "kernels/resample/polyphase.hpp"

namespace framepipe {
namespace {

/// With a smaller factor, a chunk has nearly as many readouts as points.
constexpr Index least_factor = 4;
constexpr std::size_t most_fused_sections = 8;
/// On a shorter line, the ends are too much of the work.
constexpr Index fewest_filter_lengths = 8;

class DecimatingCascade final : public LineOperation {
 public:
  DecimatingCascade(std::shared_ptr<const Cascade> cascade, const Operation& next, const Polyphase& filter)
      : LineOperation(cascade->name() + "+" + next.name(), cascade->input(), next.output(), cascade->along(),
                      Need::margin),
        cascade_(std::move(cascade)),
        decimator_(polyphase(next.name(), next.input(), along(), filter)),
        factor_(filter.down),
        advance_(filter.advances[0]),
        taps_(filter.length()),
        first_readout_(signed_ceil_div(-advance_, factor_)),
        form_{static_cast<int>(most_chunk_points / factor_ * factor_), cascade_->zero_phase()} {
    for (Index k = first_readout_; k * factor_ + advance_ - (taps_ - 1) < form_.points; ++k) {
      std::vector<double>& readout = form_.readouts.emplace_back();
      for (Index point = 0; point < form_.points; ++point) {
        const Index j = k * factor_ + advance_ - point;
        readout.push_back(j >= 0 && j < taps_ ? filter.taps[static_cast<std::size_t>(j)] : 0);
      }
    }
  }

  Missing missing() const override { return Missing::unfused; }
  std::optional<Bridging> bridging() const override { return local_bridging(along(), {1, factor_}); }
  Index fewest_columns(Backend backend) const override { return cascade_->fewest_columns(backend); }
  double cost() const override { return 0.7 * cascade_->cost(); }

  Range input_range(Range out) const override {
    Box box = whole(output().shape);
    box[along()] = out;
    const Range in = cascade_->input_box(decimator_->input_box(box))[along()];
    return {in.begin / factor_ * factor_, in.end};
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    Shape ends = in;
    ends[along()] = std::min(2 * in[along()], 3 * taps_ + 2 * factor_ + form_.points + cascade_->filter().padding);
    // A quarter more for the padding of rows.
    return cascade_->record_bytes(in, form_) + 5 * count(ends) * input().type.bytes() / 4 +
           decimator_->scratch_bytes(backend, in, out);
  }

  void run(Context& context, const Call& call) const override {
    const Range out = call.out.box[along()];
    const Range inner = intersect(out, within_chunks(call));
    if (inner.empty()) {
      const View filtered = filtered_for(context, call, out);
      cascade_->run(context, {call.in.slice(cascade_->input_box(filtered.box)), filtered});
      return decimator_->run(context, {filtered, call.out});
    }
    const Range before{out.begin, inner.begin};
    const Range after{inner.end, out.end};
    const View head = filtered_for(context, call, before);
    const View tail = filtered_for(context, call, after);
    IirJob<float, float> job = cascade_->job_for<float, float>({call.in, tail});
    tables_.fill_in(context, cascade_->filter().sections, form_, job);
    [[maybe_unused]] const ChunkDecimation decimation{.out = lines_of<float>(part_of(call.out, inner), along()),
                                                      .skipped = inner.begin - job.in.first / factor_,
                                                      .per_chunk = static_cast<int>(form_.points / factor_),
                                                      .first_readout = static_cast<int>(first_readout_),
                                                      .readouts = static_cast<int>(form_.readouts.size()),
                                                      .head = lines_of<float>(head, along()),
                                                      .head_skipped = head.box[along()].begin - job.in.first};
#if FRAMEPIPE_CUDA
    decimating_iir_gpu(context, job, decimation);
#endif
    if (!before.empty()) decimator_->run(context, {head, part_of(call.out, before)});
    if (!after.empty()) decimator_->run(context, {tail, part_of(call.out, after)});
  }

 private:
  View part_of(const View& view, Range points) const {
    Box box = view.box;
    box[along()] = points;
    return view.slice(box);
  }

  /// The decimated points whose taps all lie in the whole chunks of this call's input.
  Range within_chunks(const Call& call) const {
    IirJob<float, float> job = cascade_->job_for<float, float>(call);
    job.chunk_points = form_.points;
    const Index end = job.in.first + job.chunks_per_line() * form_.points;
    return {signed_ceil_div(job.in.first + taps_ - 1 - advance_, factor_), signed_ceil_div(end - advance_, factor_)};
  }

  /// Room for the filtered points that some of the call's outputs need.
  View filtered_for(Context& context, const Call& call, Range outputs) const {
    if (outputs.empty()) return part_of(call.in, {call.in.box[along()].begin, call.in.box[along()].begin});
    return scratch_view(context, input().type, decimator_->input_box(part_of(call.out, outputs).box), call.in.order);
  }

  std::shared_ptr<const Cascade> cascade_;
  std::shared_ptr<const Operation> decimator_;
  Index factor_;
  Index advance_;
  Index taps_;
  Index first_readout_;
  ChunkForm form_;
  mutable CascadeTables<float> tables_;
};

}  // namespace

std::shared_ptr<const Operation> decimating_cascade(std::shared_ptr<const Cascade> cascade, const Operation& next) {
  const Polyphase* filter = polyphase_of(next);
  const Role along = cascade->along();
  if (filter == nullptr || next.need(along) != Need::margin || filter->up != 1 || filter->down < least_factor ||
      filter->down > most_chunk_points || cascade->filter().sections.size() > most_fused_sections ||
      next.input().shape[along] < fewest_filter_lengths * filter->length()) {
    return nullptr;
  }
  return std::make_shared<DecimatingCascade>(std::move(cascade), next, *filter);
}

}  // namespace framepipe

// Filtering and decimation are both linear, so a chunk's share of each decimated point is a weighted sum of its input
// points and of the states that enter it. The filtered line is only ever made for a few points at its ends.

#include <algorithm>

#include "kernels/fusion/rule.hpp"
#include "kernels/iir/cascade.hpp"
#include "kernels/resample/forms.hpp"
#include "kernels/resample/polyphase.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

/// With a smaller factor, a chunk has nearly as many readouts as points.
constexpr Index least_factor = 4;
constexpr std::size_t most_fused_sections = 8;
/// On a shorter line, the ends are too much of the work.
constexpr Index fewest_filter_lengths = 8;

class DecimatingCascade final : public Wrapper<Cascade> {
 public:
  DecimatingCascade(const Neighbours& pair, const Polyphase& filter)
      : Wrapper(pair.joined_name(), pair.first->input(), pair.second->output(), pair.first_as<Cascade>()),
        decimator_(pair.second),
        factor_(filter.down),
        advance_(filter.advances[0]),
        taps_(filter.length()),
        first_readout_(signed_ceil_div(-advance_, factor_)),
        form_{static_cast<int>(most_chunk_points / factor_ * factor_), inner().zero_phase()} {
    own_traits().missing = Missing::unfused;
    own_traits().bridging = local_bridging(along(), {1, factor_});
    own_traits().cost *= 0.7;
    for (Index k = first_readout_; k * factor_ + advance_ - (taps_ - 1) < form_.points; ++k) {
      std::vector<double>& readout = form_.readouts.emplace_back();
      for (Index point = 0; point < form_.points; ++point) {
        const Index j = k * factor_ + advance_ - point;
        readout.push_back(j >= 0 && j < taps_ ? filter.taps[static_cast<std::size_t>(j)] : 0);
      }
    }
  }

  Box input_box(const Box& out) const override {
    Box in = inner().input_box(decimator_->input_box(out));
    in[along()].begin -= in[along()].begin % factor_;
    return in;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    Shape ends = in;
    ends[along()] = std::min(2 * in[along()], 3 * taps_ + 2 * factor_ + form_.points + inner().filter().padding);
    // A quarter more for the padding of rows.
    return inner().record_bytes(in, form_) + 5 * count(ends) * input().type.bytes() / 4 +
           decimator_->scratch_bytes(backend, in, out);
  }

  void run(Context& context, const Call& call) const override {
    const Range out = call.out.box[along()];
    const Range middle = intersect(out, within_chunks(call));
    if (middle.empty()) {
      const View filtered = filtered_for(context, call, out);
      inner().run(context, {call.in.slice(inner().input_box(filtered.box)), filtered});
      return decimator_->run(context, {filtered, call.out});
    }
    const Range before{out.begin, middle.begin};
    const Range after{middle.end, out.end};
    const View head = filtered_for(context, call, before);
    const View tail = filtered_for(context, call, after);
    IirJob<float, float> job = inner().job_for<float, float>({call.in, tail});
    tables_.fill_in(context, inner().filter().sections, form_, job);
    [[maybe_unused]] const ChunkDecimation decimation{.out = lines_of<float>(part_of(call.out, middle), along()),
                                                      .skipped = middle.begin - job.in.first / factor_,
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
  Role along() const { return inner().along(); }

  View part_of(const View& view, Range points) const {
    Box box = view.box;
    box[along()] = points;
    return view.slice(box);
  }

  /// The decimated points whose taps all lie in the whole chunks of this call's input.
  Range within_chunks(const Call& call) const {
    IirJob<float, float> job = inner().job_for<float, float>(call);
    job.chunk_points = form_.points;
    const Index end = job.in.first + job.chunks_per_line() * form_.points;
    return {signed_ceil_div(job.in.first + taps_ - 1 - advance_, factor_), signed_ceil_div(end - advance_, factor_)};
  }

  /// Room for the filtered points that some of the call's outputs need.
  View filtered_for(Context& context, const Call& call, Range outputs) const {
    if (outputs.empty()) return part_of(call.in, {call.in.box[along()].begin, call.in.box[along()].begin});
    return scratch_view(context, input().type, decimator_->input_box(part_of(call.out, outputs).box), call.in.order);
  }

  std::shared_ptr<const Operation> decimator_;
  Index factor_;
  Index advance_;
  Index taps_;
  Index first_readout_;
  ChunkForm form_;
  mutable CascadeTables<float> tables_;
};

/// On the GPU and in float32 only, and where it pays.
bool decimation_follows_cascade(const Neighbours& pair) {
  const auto cascade = pair.first_as<Cascade>();
  const Polyphase* filter = polyphase_of(*pair.second);
  if (pair.backend != Backend::cuda || !cascade || filter == nullptr) return false;
  const Role along = cascade->along();
  const bool usual = cascade->zero_phase() || cascade->filter().course == IirCourse::causal;
  return usual && !cascade->carries() && cascade->in_float32(pair.backend) &&
         cascade->filter().sections.size() <= most_fused_sections && pair.second->need(along) == Need::margin &&
         filter->up == 1 && filter->down >= least_factor && filter->down <= most_chunk_points &&
         pair.second->input().shape[along] >= fewest_filter_lengths * filter->length();
}

}  // namespace

FusionRule filter_and_thin_rule() {
  return {"filter-and-thin", decimation_follows_cascade,
          [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
            return std::make_shared<DecimatingCascade>(pair, *polyphase_of(*pair.second));
          }};
}

}  // namespace framepipe

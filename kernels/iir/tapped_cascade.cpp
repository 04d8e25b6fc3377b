#include "kernels/iir/tapped_cascade.hpp"

#include <algorithm>

namespace framepipe {

TappedCascade::TappedCascade(const Neighbours& pair)
    : Wrapper(pair.joined_name(), pair.first->input(), pair.second->output(), pair.first_as<Cascade>()),
      fir_(pair.second),
      first_reach_(first_reach_of(taps())),
      form_{static_cast<int>(most_chunk_points / taps().down * taps().down), inner().zero_phase()} {
  own_traits().missing = Missing::unfused;
}

Box TappedCascade::input_box(const Box& out) const { return chunks_input(inner(), *fir_, out); }

Index TappedCascade::scratch_bytes(Backend backend, const Shape& in, const Shape& out) const {
  Shape ends = in;
  ends[along()] =
      std::min(2 * in[along()], 3 * first_reach_.size() + 2 * taps().down + form_.points + inner().filter().padding);
  // A quarter more for the padding of rows.
  return inner().gpu_scratch_bytes(in, form_) + 5 * count(ends) * output().type.bytes() / 4 +
         fir_->scratch_bytes(backend, in, out);
}

void TappedCascade::run(Context& context, const Call& call) const {
  const Range out = call.out.box[along()];
  const Range middle = intersect(out, within_chunks(call));
  if (middle.empty()) {
    const View filtered = filtered_for(context, call, out);
    inner().run(context, {call.in.slice(inner().input_box(filtered.box)), filtered});
    return fir_->run(context, {filtered, call.out});
  }
  const Range before{out.begin, middle.begin};
  const Range after{middle.end, out.end};
  const View head = filtered_for(context, call, before);
  const View tail = filtered_for(context, call, after);
  const TappedJob job{inner().job_for<float, float>(context, {call.in, tail}, form_, tables_),
                      lines_of<float>(head, along())};
  run_middle(context, job, {call.in, part_of(call.out, middle)});
  if (!before.empty()) fir_->run(context, {head, part_of(call.out, before)});
  if (!after.empty()) fir_->run(context, {tail, part_of(call.out, after)});
}

Range TappedCascade::reach_of(Range outputs) const {
  return {outputs.begin * taps().down + first_reach_.begin, (outputs.end - 1) * taps().down + first_reach_.end};
}

Range TappedCascade::within_chunks(const Call& call) const {
  IirJob<float, float> job = inner().outline_for<float, float>(call);
  job.chunk_points = form_.points;
  const Index end = job.in.first + job.chunks_per_line() * form_.points;
  return {signed_ceil_div(job.in.first - first_reach_.begin, taps().down),
          signed_ceil_div(end - (first_reach_.end - 1), taps().down)};
}

/// Room for the filtered points that some of the call's outputs need.
View TappedCascade::filtered_for(Context& context, const Call& call, Range outputs) const {
  if (outputs.empty()) return part_of(call.in, {call.in.box[along()].begin, call.in.box[along()].begin});
  return scratch_view(context, output().type, fir_->input_box(part_of(call.out, outputs).box), call.in.order);
}

}  // namespace framepipe

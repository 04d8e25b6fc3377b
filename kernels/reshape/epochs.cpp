// Frames that are cut around events.
#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/reshape/reshape.hpp"

namespace framepipe {
namespace {

class Epochs final : public Operation {
 public:
  Epochs(const ArrayInfo& array, Index size, std::vector<Index> starts)
      : Operation("split", array, {{array.shape.frame * std::ssize(starts), array.shape.vector, size}, array.type},
                  {.needs = {Need::margin, Need::point, Need::margin},
                   .mixes_roles = true,
                   .uses_position = {.sample = true},
                   .cuts_into_frames = true}),
        events_(std::ssize(starts)),
        starts_(std::move(starts)) {
    const auto [first, last] = std::minmax_element(starts_.host(), starts_.host() + events_);
    all_starts_ = {*first, *last + 1};
    if (*first < 0 || *last + size > array.shape.sample) own_traits().missing = Missing::made;
  }

  Box input_box(const Box& out) const override {
    const Range frames{out.frame.begin / events_, (out.frame.end - 1) / events_ + 1};
    Range starts = all_starts_;
    if (frames.size() == 1) {
      const Index* own = starts_.host() + out.frame.begin % events_;
      const auto [first, last] = std::minmax_element(own, own + out.frame.size());
      starts = {*first, *last + 1};
    }
    // A block needs a sample even if all of it lies outside.
    const Index length = input().shape.sample;
    const Index begin = std::clamp<Index>(starts.begin + out.sample.begin, 0, length - 1);
    return {frames, out.vector, {begin, std::clamp(starts.end - 1 + out.sample.end, begin + 1, length)}};
  }

  void run(Context& context, const Call& call) const override {
    const Range frames = call.out.box.frame;
    for (Index frame = frames.begin; frame < frames.end;) {
      const Index limit = std::min(frames.end, (frame / events_ + 1) * events_);
      Index end = frame;
      while (end < limit && inside(end, call.out.box.sample) == call.out.box.sample) ++end;
      end > frame ? gather(context, call, {frame, end}) : cut_at_edge(context, call, frame);
      frame = std::max(end, frame + 1);
    }
  }

 private:
  Index start_of(Index frame) const { return starts_.host()[frame % events_]; }

  /// Those of a frame's `samples` that the input has.
  Range inside(Index frame, Range samples) const {
    return intersect(samples, {-start_of(frame), input().shape.sample - start_of(frame)});
  }

  /// Sees one input frame as many that start a sample apart, so that one call takes all events.
  void gather(Context& context, const Call& call, Range frames) const {
    const Range samples = call.out.box.sample;
    View to = call.out.slice(with_range(call.out.box, Role::frame, frames));
    to.box.frame = {frames.begin % events_, frames.begin % events_ + frames.size()};
    View from = call.in;
    from.data = call.in.at(frames.begin / events_, to.box.vector.begin, call.in.box.sample.begin);
    from.box = {
        {call.in.box.sample.begin - samples.begin, call.in.box.sample.end - samples.end + 1}, to.box.vector, samples};
    from.stride.frame = call.in.stride.sample;
    gather_points(context, from, to, Role::frame, context.table(starts_));
  }

  void cut_at_edge(Context& context, const Call& call, Index frame) const {
    const Box box = with_range(call.out.box, Role::frame, {frame, frame + 1});
    View nothing = call.out.slice(box);
    nothing.data = reinterpret_cast<std::byte*>(const_cast<Index*>(context.table(missing_)));
    nothing.stride = {0, 0, 0};
    copy_view(context, nothing, call.out.slice(box));
    const Range samples = inside(frame, box.sample);
    if (samples.empty()) return;
    const Range source{samples.begin + start_of(frame), samples.end + start_of(frame)};
    copy_view(context, call.in.slice({{frame / events_, frame / events_ + 1}, box.vector, source}),
              call.out.slice(with_range(box, Role::sample, samples)));
  }

  Index events_;
  Table<Index> starts_;
  Range all_starts_;
  Table<Index> missing_{std::vector<Index>(2, -1)};  ///< All bits set are a NaN in every type.
};

}  // namespace

std::shared_ptr<const Operation> cut_frames(const ArrayInfo& array, Index size, std::vector<Index> starts) {
  return std::make_shared<Epochs>(array, size, std::move(starts));
}

}  // namespace framepipe

#include "kernels/levels/peak_decibels.hpp"

#include <algorithm>
#include <mutex>

#include "base/parallel.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/levels/kernels.hpp"

namespace framepipe::levels {
namespace {

constexpr Index peak_bytes = 16;

/// Cuts into cache-sized parts for the threads, since one frame may be the whole block.
Tiling parts_of(const View& view) { return {view.box, run_shape(view.shape(), view.order, 1 << 16), view.order}; }

void apply_shared(const LevelStep& step, const View& in, const View& out) {
  const Tiling parts = parts_of(in);
  parallel_for(parts.size(), [&](Index i) {
    LevelStep own = step;
    own.table =
        static_cast<const std::byte*>(step.table) + (parts[i].frame.begin - in.box.frame.begin) * in.type.bytes();
    apply_cpu(own, in.slice(parts[i]), out.slice(parts[i]));
  });
}

class PeakDecibels final : public Operation, public Gatherer {
 public:
  PeakDecibels(const ArrayInfo& array, double per_doubling, double lowest)
      : Operation("db", array, array,
                  {.needs = {Need::point, Need::statistic, Need::statistic}, .state_bytes = peak_bytes, .cost = 1.5}),
        step_{.kind = Kind::db, .role = Role::frame, .b = lowest, .c = per_doubling} {}

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return 2 * in.frame * peak_bytes;
  }

  const Gatherer* gatherer() const override { return this; }
  void gather(Context& context, const Call& call) const override {
    FRAMEPIPE_ON_BACKEND(context, frame_peaks_cpu(call.in, call.state, peak_bytes),
                         frame_peaks_gpu(context, call.in, call.state, peak_bytes));
  }

  void run(Context& context, const Call& whole_call) const override {
    Call call = whole_call;
    const Index frames = call.in.size(Role::frame);
    if (call.state == nullptr) {
      call.state = context.scratch<std::byte>(frames * peak_bytes);
      context.fill_bytes(call.state, 0, frames * peak_bytes);
      gather(context, call);
    }
    const Type type = call.in.type;
    const View table = scratch_view(context, type, whole({1, 1, frames}), all_roles);
    copy_view(context, {call.state, type, table.box, {0, 0, peak_bytes / type.bytes()}, all_roles}, table);
    Program program{.steps = {step_}, .size = 1};
    program.steps[0].table = table.data;
    FRAMEPIPE_ON_BACKEND(context, apply_shared(program.steps[0], call.in, call.out),
                         run_gpu(context, program, call.in, call.out, nullptr));
  }

 private:
  LevelStep step_;
};

}  // namespace

void frame_peaks_cpu(const View& in, std::byte* peaks, Index peak_stride_bytes) {
  const Tiling parts = parts_of(in);
  std::mutex mutex;
  parallel_for(parts.size(), [&](Index i) {
    Box part = parts[i];
    for (Index frame = parts[i].frame.begin, end = part.frame.end; frame < end; ++frame) {
      part.frame = {frame, frame + 1};
      const double peak = peak_cpu(in.slice(part));
      const std::lock_guard lock(mutex);
      with_precision(in.type.scalar, [&]<class T>(T) {
        T& known = *reinterpret_cast<T*>(peaks + (frame - in.box.frame.begin) * peak_stride_bytes);
        known = std::max(known, static_cast<T>(peak));
      });
    }
  });
}

std::shared_ptr<const Operation> peak_decibels(const ArrayInfo& array, double per_doubling, double lowest) {
  return std::make_shared<PeakDecibels>(array, per_doubling, lowest);
}

}  // namespace framepipe::levels

#include "kernels/arrays/arrays.hpp"

#include <algorithm>
#include <vector>

#include "kernels/arrays/items.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe {
namespace {

/// In the back end's scratch memory.
struct Notes {
  arrays::Totals* totals;
  std::uint8_t* suspect_vectors;
};

template <class Bits>
void inspect_as(Context& context, const View& view, Bits infinity, bool marks, const Notes& notes) {
  const bool gpu = context.backend() == Backend::cuda;
  const Order order = with_fastest(view.order, fastest_role(view.order, view.shape()));
  arrays::InspectValues<Bits> job{.data = reinterpret_cast<Bits*>(view.data),
                                  .marks = marks,
                                  .parts = view.type.parts(),
                                  .infinity = infinity,
                                  .lanes = gpu ? std::min<Index>(view.size(order[2]), 32) : 1,
                                  .segment = gpu ? 1024 : 4096,
                                  .totals = notes.totals,
                                  .suspect_vectors = notes.suspect_vectors};
  for (int level = 0; level < 3; ++level) {
    job.sizes.at(level) = view.size(order.at(level));
    job.strides.at(level) = view.stride[order.at(level)] * job.parts;
    if (order.at(level) == Role::vector) job.vector_level = level;
  }
  run_items(context, job, std::min(job.segment, job.sizes[2]));
}

Notes queue_inspection(Context& context, const View& view, bool marks) {
  const Notes notes{context.scratch<arrays::Totals>(1), context.scratch<std::uint8_t>(view.size(Role::vector))};
  context.fill_bytes(notes.totals, 0, sizeof(arrays::Totals));
  context.fill_bytes(notes.suspect_vectors, 0, view.size(Role::vector));
  switch (view.type.scalar) {
    case Scalar::f16: inspect_as<std::uint16_t>(context, view, 0x7c00, marks, notes); break;
    case Scalar::f32: inspect_as<std::uint32_t>(context, view, 0x7f80'0000, marks, notes); break;
    default: inspect_as<std::uint64_t>(context, view, 0x7ff0'0000'0000'0000, marks, notes);
  }
  return notes;
}

class MarkMissing final : public Operation {
 public:
  explicit MarkMissing(const ArrayInfo& array) : Operation("mark missing", array, array) {}

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override { return in.vector; }
  void run(Context& context, const Call& call) const override {
    copy_view(context, call.in, call.out);
    if (call.missing && count(call.out.box) > 0) queue_inspection(context, call.out, true);
  }
};

}  // namespace

std::shared_ptr<const Operation> mark_non_finite(const ArrayInfo& array) {
  return std::make_shared<MarkMissing>(array);
}

Findings inspect_values(Context& context, const View& view) {
  if (count(view.box) == 0) return {};
  const ScratchScope scope(context);
  const Index vectors = view.size(Role::vector);
  const auto [totals, flags] = queue_inspection(context, view, false);
  arrays::Totals all{};
  context.download(&all, totals, sizeof(all));
  Findings found{static_cast<Index>(all.missing), {}, all.infinite != 0, all.half_missing != 0, all.nonzero != 0};
  if (found.missing == 0) return found;
  std::vector<std::uint8_t> suspect(static_cast<std::size_t>(vectors));
  context.download(suspect.data(), flags, vectors);
  const auto vector_at = [&](auto place) { return view.box.vector.begin + (place - suspect.begin()); };
  for (auto first = std::ranges::find(suspect, 1); first != suspect.end();) {
    const auto end = std::find(first, suspect.end(), 0);
    found.suspects.add({vector_at(first), vector_at(end)});
    first = std::find(end, suspect.end(), 1);
  }
  return found;
}

void copy_strided(Context& context, const StridedCopy& copy) {
  Index items = 1;
  for (const StridedCopy::Extent& extent : copy.extents) items *= extent.size;
  if (items > 0) run_items(context, arrays::CopyItems{copy, items}, 1);
}

std::optional<GpuPlace> gpu_place(Context& context) {
  return FRAMEPIPE_ON_BACKEND(context, std::optional<GpuPlace>{}, arrays::place_of_gpu(context));
}

}  // namespace framepipe

#include "kernels/copy/copy.hpp"

#include "base/parallel.hpp"
#include "kernels/copy/kernels.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace {

class Reorder final : public Operation {
 public:
  Reorder(const ArrayInfo& array, const Order& order)
      : Operation("transpose", array, array, {.lines_wanted = 16}), order_(order) {}

  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return order_; }
  void run(Context& context, const Call& call) const override { copy_view(context, call.in, call.out); }

 private:
  Order order_;
};

void copy_cpu(const View& from, const View& to) {
  constexpr Index share_bytes = 1 << 20;
  if (threads_at_hand() == 1) return copy_values(from, to);
  const Tiling shares(to.box, run_shape(to.shape(), to.order, share_bytes / to.type.bytes()), to.order);
  parallel_for(shares.size(), [&](Index i) { copy_values(from, to.slice(shares[i])); });
}

}  // namespace

void copy_view(Context& context, const View& from, const View& to) {
  if (count(to.box) == 0) return;
  const Role read_along = fastest_role(from.order, to.shape());
  const Role write_along = fastest_role(to.order, to.shape());
  if (read_along != write_along) {
    const Walk walk = walk_of(from, to, with_fastest(with_fastest(to.order, read_along), write_along));
    FRAMEPIPE_ON_BACKEND(context, copying::transpose_cpu(walk, to.type.bytes()),
                         copying::transpose_gpu(context, walk, to.type.bytes()));
    return;
  }
  View placed = from;
  placed.box = to.box;
  FRAMEPIPE_ON_BACKEND(context, copy_cpu(placed, to), copying::copy_gpu(context, placed, to));
}

void split_parts(Context& context, const View& from, const std::array<View, 2>& parts) {
  const auto one_by_one = [&] {
    for (const int part : {0, 1}) copy_view(context, part_view(from, part), parts.at(part));
  };
  FRAMEPIPE_ON_BACKEND(context, one_by_one(), copying::split_gpu(context, from, parts));
}

void join_parts(Context& context, const std::array<View, 2>& parts, const View& to) {
  const auto one_by_one = [&] {
    for (const int part : {0, 1}) copy_view(context, parts.at(part), part_view(to, part));
  };
  FRAMEPIPE_ON_BACKEND(context, one_by_one(), copying::join_gpu(context, parts, to));
}

void gather_points(Context& context, const View& from, const View& to, Role role, const Index* indices) {
  FRAMEPIPE_ON_BACKEND(context, copying::gather_cpu(from, to, role, indices),
                       copying::gather_gpu(context, from, to, role, indices));
}

std::shared_ptr<const Operation> reorder(const ArrayInfo& array, const Order& order) {
  return std::make_shared<Reorder>(array, order);
}

}  // namespace framepipe

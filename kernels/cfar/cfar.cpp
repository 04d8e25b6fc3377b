#include "kernels/cfar/cfar.hpp"

#include "kernels/cfar/ranked.hpp"
#include "kernels/cfar/ring.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace {

/// Reaching further than the frame would change nothing.
CfarReach within(CfarReach reach, Index length) {
  if (reach.wraps) return reach;
  reach.guard = std::min(reach.guard, length - 1);
  reach.train = std::min(reach.train, length - 1 - reach.guard);
  return reach;
}

Need need_of(CfarReach reach) { return reach.wraps ? Need::whole : Need::margin; }

/// What the kinds of CFAR share: a margin around each cell.
class Cfar : public Operation {
 public:
  Cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples, double cost)
      : Operation("cfar", array, array, {.needs = {Need::point, need_of(vectors), need_of(samples)}, .cost = cost}),
        reach_{{}, within(vectors, array.shape.vector), within(samples, array.shape.sample)} {}

  Box input_box(const Box& out) const override {
    Box in = out;
    for (const Role role : {Role::vector, Role::sample}) {
      const Range all{0, input().shape[role]};
      in[role] =
          reach_[role].wraps ? all : intersect({out[role].begin - margin(role), out[role].end + margin(role)}, all);
    }
    return in;
  }
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Shape& shape = input().shape;
    const Order order = fastest_role(at_hand, shape) == Role::frame ? all_roles : at_hand;
    const auto [x, y] = directions(order);
    // A GPU block lies along x, so on narrow frames it idles for longer than two transpositions take.
    const bool narrow = backend == Backend::cuda && shape[x] <= 16 && shape[y] >= 256;
    return narrow ? Order{Role::frame, x, y} : order;
  }

 protected:
  const CfarReach& reach(Role role) const { return reach_[role]; }
  Index margin(Role role) const { return reach_[role].guard + reach_[role].train; }
  Index full_ring() const { return static_cast<Index>(training_cells(input().shape, reach_.vector, reach_.sample)); }
  /// The role whose cells are adjacent in memory, and the other.
  std::array<Role, 2> directions(const Order& order) const {
    if (fastest_role(order, input().shape) == Role::vector) return {Role::vector, Role::sample};
    return {Role::sample, Role::vector};
  }

 private:
  PerRole<CfarReach> reach_;
};

class Averaging final : public Cfar {
 public:
  Averaging(const ArrayInfo& array, CfarReach vectors, CfarReach samples, const CfarRule& rule)
      : Cfar(array, vectors, samples, 3), pfa_(rule.pfa) {
    if (rule.looks != 1) factors_ = Table(ring::factors_for_looks(full_ring(), rule.looks, rule.pfa));
  }

  void run(Context& context, const Call& call) const override {
    const std::array<Role, 2> roles = directions(call.in.order);
    const auto direction = [&](Role role) {
      return ring::Direction{reach(role),          call.in.size(role),
                             call.out.size(role),  call.out.box[role].begin - call.in.box[role].begin,
                             call.in.stride[role], call.out.stride[role]};
    };
    with_precision(input().type.scalar, [&]<class T>(T) {
      ring::Job<T> job{reinterpret_cast<const T*>(call.in.data),
                       reinterpret_cast<T*>(call.out.data),
                       call.out.size(Role::frame),
                       call.in.stride.frame,
                       call.out.stride.frame,
                       direction(roles[0]),
                       direction(roles[1]),
                       static_cast<T>(-std::log(pfa_)),
                       call.missing};
      job.most_cells = factors_.size() - 1;
      job.factors = factors_.host();
      job.full_factor = job.factor(job.full_ring());
      job.factors = context.table(factors_);
      FRAMEPIPE_ON_BACKEND(context, run_on_cpu(context, job), run_on_gpu(context, job));
    });
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const ring::Direction vectors{reach(Role::vector), in.vector, out.vector};
    const ring::Direction samples{reach(Role::sample), in.sample, out.sample};
    const auto bytes = [&](const ring::Direction& x, const ring::Direction& y) {
#if FRAMEPIPE_CUDA
      if (backend == Backend::cuda) return scratch_on_gpu(x, y, in.frame) * input().type.bytes();
#endif
      return backend == Backend::cpu ? ring::CpuTile(x, y).scratch() * input().type.bytes() : 0;
    };
    return std::max(bytes(vectors, samples), bytes(samples, vectors));
  }

 private:
  double pfa_;
  Table<double> factors_;
};

class Ranking final : public Cfar {
 public:
  Ranking(const ArrayInfo& array, CfarReach vectors, CfarReach samples, double rank, double pfa)
      : Cfar(array, vectors, samples, 10 + training_cells(array.shape, vectors, samples) / 2),
        rank_(rank),
        factors_(ring::factors_for_rank(full_ring(), rank, pfa)) {}

  void run(Context& context, const Call& call) const override {
    const std::array<Role, 2> roles = directions(call.in.order);
    const View& out = call.out;
    const View cells = padded(context, call, {Role::frame, roles[1], roles[0]});
    const std::vector<Index> offsets = offsets_in(cells);
    auto* uploaded = context.scratch<Index>(std::ssize(offsets));
    context.upload(uploaded, offsets.data(), std::ssize(offsets) * Index{sizeof(Index)});
    with_precision(out.type.scalar, [&]<class T>(T) {
      const ring::RankedJob<T> job{reinterpret_cast<const T*>(cells.slice(out.box).data),
                                   reinterpret_cast<T*>(out.data),
                                   {out.size(Role::frame), out.size(roles[1]), out.size(roles[0])},
                                   {cells.stride.frame, cells.stride[roles[1]]},
                                   {out.stride.frame, out.stride[roles[1]]},
                                   uploaded,
                                   static_cast<int>(offsets.size()),
                                   rank_,
                                   context.table(factors_)};
      FRAMEPIPE_ON_BACKEND(context, rank_on_cpu(context, job), rank_on_gpu(context, job));
    });
  }

  Index scratch_bytes(Backend /*backend*/, const Shape& /*in*/, const Shape& out) const override {
    return (count(with_margins(whole(out))) + (lanes + 2) * full_ring()) * input().type.bytes();
  }

 private:
  static constexpr Index lanes = ring::RankedJob<float>::lanes;

  Box with_margins(Box box) const {
    for (const Role role : all_roles) box[role] = {box[role].begin - margin(role), box[role].end + margin(role)};
    return box;
  }

  /// A copy of the input that goes on around the frame, with missing values unless it wraps.
  View padded(Context& context, const Call& call, const Order& order) const {
    const Box box = with_margins(call.out.box);
    const Index bytes = (count(box) + lanes) * call.in.type.bytes();
    const View cells = dense_view(context.scratch<std::byte>(bytes), call.in.type, box, order);
    context.fill_bytes(cells.data, 0xff, bytes);
    const Index vectors = input().shape.vector;
    const Index turns = reach(Role::vector).wraps ? ceil_div(margin(Role::vector), vectors) : 0;
    for (Index turn = -turns; turn <= turns; ++turn) {
      View moved = call.in;
      moved.box.vector = {moved.box.vector.begin + turn * vectors, moved.box.vector.end + turn * vectors};
      const Box part = intersect(moved.box, box);
      copy_view(context, moved.slice(part), cells.slice(part));
    }
    return cells;
  }

  std::vector<Index> offsets_in(const View& cells) const {
    std::vector<Index> offsets;
    for (Index v = -margin(Role::vector); v <= margin(Role::vector); ++v) {
      const Index nearest = std::abs(v) <= reach(Role::vector).guard ? reach(Role::sample).guard + 1 : 0;
      for (Index s = nearest; s <= margin(Role::sample); ++s) {
        offsets.push_back(v * cells.stride.vector + s * cells.stride.sample);
        if (s > 0) offsets.push_back(v * cells.stride.vector - s * cells.stride.sample);
      }
    }
    return offsets;
  }

  double rank_;
  Table<double> factors_;
};

}  // namespace

double training_cells(const Shape& shape, CfarReach vectors, CfarReach samples) {
  const auto side = [](Index reach) { return 2 * static_cast<double>(reach) + 1; };
  vectors = within(vectors, shape.vector);
  samples = within(samples, shape.sample);
  return side(vectors.guard + vectors.train) * side(samples.guard + samples.train) -
         side(vectors.guard) * side(samples.guard);
}

std::shared_ptr<const Operation> cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples,
                                      const CfarRule& rule) {
  if (rule.rank) return std::make_shared<Ranking>(array, vectors, samples, *rule.rank, rule.pfa);
  return std::make_shared<Averaging>(array, vectors, samples, rule);
}

}  // namespace framepipe

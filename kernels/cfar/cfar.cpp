#include "kernels/cfar/cfar.hpp"

#include "kernels/cfar/ring.hpp"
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

class Cfar final : public Operation {
 public:
  Cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples, double pfa)
      : Operation("cfar", array, array, {.needs = {Need::point, need_of(vectors), need_of(samples)}, .cost = 3}),
        reach_{{}, within(vectors, array.shape.vector), within(samples, array.shape.sample)},
        pfa_(pfa) {}

  void run(Context& context, const Call& call) const override {
    const Role x = fastest_role(call.in.order, input().shape) == Role::vector ? Role::vector : Role::sample;
    const auto direction = [&](Role role) {
      return ring::Direction{reach_[role],         call.in.size(role),
                             call.out.size(role),  call.out.box[role].begin - call.in.box[role].begin,
                             call.in.stride[role], call.out.stride[role]};
    };
    with_precision(input().type.scalar, [&]<class T>(T) {
      ring::Job<T> job{reinterpret_cast<const T*>(call.in.data),
                       reinterpret_cast<T*>(call.out.data),
                       call.out.size(Role::frame),
                       call.in.stride.frame,
                       call.out.stride.frame,
                       direction(x),
                       direction(x == Role::vector ? Role::sample : Role::vector),
                       static_cast<T>(-std::log(pfa_)),
                       call.missing};
      job.full_factor = job.factor(job.full_ring());
      FRAMEPIPE_ON_BACKEND(context, run_on_cpu(context, job), run_on_gpu(context, job));
    });
  }

  Box input_box(const Box& out) const override {
    Box in = out;
    for (const Role role : {Role::vector, Role::sample}) {
      const Index reach = reach_[role].guard + reach_[role].train;
      const Range all{0, input().shape[role]};
      in[role] = reach_[role].wraps ? all : intersect({out[role].begin - reach, out[role].end + reach}, all);
    }
    return in;
  }
  Order input_order(Backend backend, const Order& at_hand) const override {
    const Shape& shape = input().shape;
    const Order order = fastest_role(at_hand, shape) == Role::frame ? all_roles : at_hand;
    const Role x = fastest_role(order, shape) == Role::vector ? Role::vector : Role::sample;
    const Role y = x == Role::vector ? Role::sample : Role::vector;
    // A GPU block lies along x, so on narrow frames it idles for longer than two transpositions take.
    const bool narrow = backend == Backend::cuda && shape[x] <= 16 && shape[y] >= 256;
    return narrow ? Order{Role::frame, x, y} : order;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const ring::Direction vectors{reach_.vector, in.vector, out.vector};
    const ring::Direction samples{reach_.sample, in.sample, out.sample};
    const auto bytes = [&](const ring::Direction& x, const ring::Direction& y) {
#if FRAMEPIPE_CUDA
      if (backend == Backend::cuda) return scratch_on_gpu(x, y, in.frame) * input().type.bytes();
#endif
      return backend == Backend::cpu ? ring::CpuTile(x, y).scratch() * input().type.bytes() : 0;
    };
    return std::max(bytes(vectors, samples), bytes(samples, vectors));
  }

 private:
  PerRole<CfarReach> reach_;
  double pfa_;
};

}  // namespace

std::shared_ptr<const Operation> cfar(const ArrayInfo& array, CfarReach vectors, CfarReach samples, double pfa) {
  return std::make_shared<Cfar>(array, vectors, samples, pfa);
}

}  // namespace framepipe

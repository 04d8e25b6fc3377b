// Each thread follows every n-th point of one vector. The host joins the threads' extremes, which are few.
#include <vector>

#include "kernels/convert/gauge.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::conversion {
namespace {

constexpr int threads = 256;

/// How the threads share a view. Of frames and samples, `inner` are the more numerous.
struct Shares {
  Index vectors;
  Index per_vector;
  Index outer;
  Index inner;
  Index vector_stride;
  Index outer_stride;
  Index inner_stride;

  /// Neighbouring threads read neighbouring values.
  FRAMEPIPE_HD bool across_vectors() const { return vector_stride < inner_stride; }
  FRAMEPIPE_HD Index vector_of(Index thread) const { return across_vectors() ? thread % vectors : thread / per_vector; }
  FRAMEPIPE_HD Index first_of(Index thread) const { return across_vectors() ? thread / vectors : thread % per_vector; }
};

template <class T, class Rounding>
__global__ void __launch_bounds__(threads)
    gauge_kernel(const T* values, const Shares shares, const Rounding rounding, const Extremes none, Extremes* found) {
  const Index thread = Index{blockIdx.x} * threads + threadIdx.x;
  if (thread >= shares.vectors * shares.per_vector) return;
  const T* vector = values + shares.vector_of(thread) * shares.vector_stride;
  const Index first = shares.first_of(thread);
  Extremes own = none;
  for (Index a = 0; a < shares.outer; ++a) {
    for (Index b = first; b < shares.inner; b += shares.per_vector) {
      include(vector[a * shares.outer_stride + b * shares.inner_stride], rounding, own);
    }
  }
  found[thread] = own;
}

}  // namespace

void gauge_gpu(Context& context, const View& values, const Encoding& encoding) {
  const Shape shape = values.shape();
  const Role inner = shape.frame > shape.sample ? Role::frame : Role::sample;
  const Role outer = inner == Role::frame ? Role::sample : Role::frame;
  const Index per_vector = std::min(gauge_threads_at_most(shape) / shape.vector, shape[inner]);
  const Shares shares{shape.vector,         per_vector,           shape[outer],        shape[inner],
                      values.stride.vector, values.stride[outer], values.stride[inner]};
  const Index total = shares.vectors * shares.per_vector;
  const ScratchScope scope(context);
  auto* found = context.scratch<Extremes>(total);
  with_precision(values.type.scalar, [&]<class T>(T) {
    with_rounding(encoding, [&]<class Rounding>(Rounding rounding) {
      gpu_of(context).launch(gauge_kernel<T, Rounding>, blocks_for(total, threads), threads, 0,
                             reinterpret_cast<const T*>(values.data), shares, rounding, Extremes{}, found);
    });
  });
  std::vector<Extremes> reports(static_cast<std::size_t>(total));
  context.download(reports.data(), found, total * Index{sizeof(Extremes)});
  for (Index thread = 0; thread < total; ++thread) {
    encoding.gauge->add(values.box.vector.begin + shares.vector_of(thread), reports[static_cast<std::size_t>(thread)]);
  }
}

}  // namespace framepipe::conversion

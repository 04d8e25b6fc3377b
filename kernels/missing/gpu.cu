#include "kernels/missing/maths.hpp"
#include "kernels/runtime/map.cuh"

namespace framepipe::gaps {

void zero_gpu(Context& context, const View& in, const View& out, int* found) {
  with_value_type(in.type, [&]<class V>(V) { map_on_gpu(gpu_of(context), in, out, Zero<V>{found}); });
}

void restore_gpu(Context& context, const View& in, const View& out, Role role, Operation::Ratio ratio) {
  with_value_type(out.type,
                  [&]<class V>(V) { map_on_gpu(gpu_of(context), out, out, make_restore<V>(in, role, ratio)); });
}

}  // namespace framepipe::gaps

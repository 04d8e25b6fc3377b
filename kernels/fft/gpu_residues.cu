// Filters of up to 20 tiles in three trips through memory: the first pass, a `ResidueJob`, and the last pass back.
#include <algorithm>
#include <optional>

#include "kernels/fft/direct_legs.cuh"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/residue_job.hpp"
#include "kernels/fft/tiles.hpp"
#include "kernels/runtime/gpu.cuh"

namespace framepipe::fft {
namespace {

using Value = Complex<float>;

constexpr int threads = 256;
/// A warp takes 8 columns by 4 points: whole sectors both in the lines and in the rows.
constexpr int columns_at_once = 8;

constexpr int residue_count(int radix, bool real) { return real ? radix / 2 + 1 : radix; }

/// A batch of segments, each as rows of `points` slots.
struct OuterPass {
  FilterJob<float> job;
  Index first;
  Index count;
  int points;
  unsigned segment_blocks;
  const Value* twiddles;
  Value* slots;
  float* means;
};

/// One butterfly: the points `point`, `point + points` and so on of a segment.
template <int R, bool real>
class Butterfly {
 public:
  static constexpr int residues = residue_count(R, real);

  __device__ explicit Butterfly(const OuterPass& pass) : pass_(pass) {
    // Blocks that run together take neighbours in memory.
    if (pass.job.rows.columns) {
      number_ = Index{blockIdx.x % pass.segment_blocks} * columns_at_once + threadIdx.x % columns_at_once;
      point_ = blockIdx.x / pass.segment_blocks * (threads / columns_at_once) + threadIdx.x / columns_at_once;
    } else {
      const unsigned point_blocks = gridDim.x / pass.segment_blocks;
      number_ = blockIdx.x / point_blocks;
      point_ = blockIdx.x % point_blocks * threads + threadIdx.x;
    }
  }

  __device__ bool exists() const { return number_ < pass_.count && point_ < pass_.points; }
  __device__ int leg(int q) const { return point_ + q * pass_.points; }
  __device__ Value* slot(int r) const { return pass_.slots + number_ * residues * pass_.points + leg(r); }
  __device__ float mean() const { return pass_.means[number_]; }
  __device__ Segment<float, int> segment_in(const Segments<float>& segments) const {
    const Row row = pass_.job.rows[pass_.first + number_];
    return segments.at<int>(row.line, row.piece);
  }

  template <bool inverse>
  __device__ __forceinline__ void twiddle(Value (&v)[R]) const {
    apply_twiddles<inverse, residues>(v, pass_.twiddles + point_, pass_.points);
  }

 private:
  const OuterPass& pass_;
  Index number_;
  int point_;
};

template <int R, bool real>
__global__ void __launch_bounds__(threads) first_pass(const __grid_constant__ OuterPass pass) {
  const Butterfly<R, real> butterfly(pass);
  if (!butterfly.exists()) return;
  const auto segment = butterfly.segment_in(pass.job.in);
  const Packing packing = real ? Packing::real : pass.job.in.packing(false);
  const Loading<float>& loading = pass.job.loading;
  Value v[R];
#pragma unroll
  for (int q = 0; q < R; ++q) v[q] = segment.get(packing, butterfly.leg(q));
  const Value centre = loading.centre_of(segment, packing);
#pragma unroll
  for (int q = 0; q < R; ++q) v[q] = (loading.sign ? loading.signs(v[q]) : v[q]) - centre;
  if (loading.weights != nullptr) {
    const auto* of_points = reinterpret_cast<const float*>(loading.weights);  // Those of real data come in pairs.
#pragma unroll
    for (int q = 0; q < R; ++q) v[q] = v[q] * of_points[(real ? 1 : 2) * butterfly.leg(q)];
  }
  dft(v);
  butterfly.template twiddle<false>(v);
#pragma unroll
  for (int r = 0; r < butterfly.residues; ++r) *butterfly.slot(r) = v[r];
}

template <int R, bool real>
__global__ void __launch_bounds__(threads) last_pass(const __grid_constant__ OuterPass pass) {
  const Butterfly<R, real> butterfly(pass);
  if (!butterfly.exists()) return;
  Value v[R];
#pragma unroll
  for (int r = 0; r < butterfly.residues; ++r) v[r] = load(butterfly.slot(r));
  const Finish finish = real ? pass.job.finish : Finish::plain;
  const auto source = finish == Finish::plain ? Segment<float, int>{} : butterfly.segment_in(pass.job.in);
  float x[R];
#pragma unroll
  for (int q = 0; q < R; ++q) x[q] = source.read(butterfly.leg(q));

  butterfly.template twiddle<true>(v);
#pragma unroll
  for (int r = butterfly.residues; r < R; ++r) v[r] = conjugate(v[R - r]);
  inverse_dft(v);

  const auto to = butterfly.segment_in(pass.job.out);
  if (finish == Finish::plain) {
#pragma unroll
    for (int q = 0; q < R; ++q) to.put(real ? Packing::real : pass.job.out.packing(false), butterfly.leg(q), v[q]);
    return;
  }
  Baseline<float> baseline;
  if (pass.job.loading.centred) baseline = {source.middle(Packing::real).re, butterfly.mean()};
#pragma unroll
  for (int q = 0; q < R; ++q) {
    const Value analytic{baseline.removed_from(x[q]), v[q].re};
    if (finish == Finish::analytic) {
      to.put(Packing::complex, butterfly.leg(q), analytic);
    } else {
      to.write(butterfly.leg(q), 0, modulus(analytic));
    }
  }
}

struct OuterKernels {
  int radix;
  void (*first)(OuterPass);
  void (*last)(OuterPass);
};

template <bool real, int... R>
std::vector<OuterKernels> kernels_for() {
  return {{R, first_pass<R, real>, last_pass<R, real>}...};
}

struct ResiduePlan {
  OuterKernels kernels{};
  std::optional<Transform> inner;  ///< None if no radix suits the size.
  Table<Value> twiddles;

  explicit ResiduePlan(const Transform& transform) {
    const bool real = transform.paired();
    const Index size = transform.size();
    double least = 0;
    for (const OuterKernels& option : real ? kernels_for<true, 8, 10, 16, 20>() : kernels_for<false, 8, 10, 16, 20>()) {
      if (size % option.radix != 0 || size / option.radix > most_shared_points) continue;
      const double cost = residue_count(option.radix, real) * transform_cost(size / option.radix, true);
      if (kernels.radix == 0 || cost < least) std::tie(kernels, least) = std::pair{option, cost};
    }
    if (kernels.radix == 0) return;
    inner.emplace(size / kernels.radix, type_of<Value>);
    std::vector<Value> roots;
    for (int power = 1; power < residue_count(kernels.radix, real); power *= 2) {
      for (Index point = 0; point < inner->size(); ++point) roots.push_back(root_of_unity<float>(point * power, size));
    }
    twiddles = Table(std::move(roots));
  }
};

}  // namespace

bool run_by_residues(Context& context, const Transform& transform, const FilterJob<float>& job) {
  const ResiduePlan& plan = transform.plan<ResiduePlan>();
  if (!plan.inner || !row_fits_shared_memory(context, *plan.inner)) return false;
  GpuContext& gpu = gpu_of(context);
  const int residues = residue_count(plan.kernels.radix, transform.paired());
  const Index points = plan.inner->size();
  const Index at_once = batch_rows(Backend::cuda, transform, job.rows.count());
  OuterPass pass{.job = job,
                 .points = static_cast<int>(points),
                 .twiddles = context.table(plan.twiddles),
                 .slots = context.scratch<Value>(at_once * residues * points),
                 .means = context.scratch<float>(at_once)};

  const int segments_per_block = job.rows.columns ? columns_at_once : 1;
  for (pass.first = 0; pass.first < job.rows.count(); pass.first += at_once) {
    pass.count = std::min(at_once, job.rows.count() - pass.first);
    pass.segment_blocks = blocks_for(pass.count, segments_per_block);
    const unsigned blocks = pass.segment_blocks * blocks_for(points, threads / segments_per_block);
    const auto rows = packed_segments(reinterpret_cast<float*>(pass.slots), true, pass.count, residues, points);
    gpu.launch(plan.kernels.first, blocks, threads, 0, pass);
    run_in_shared_memory(
        context, *plan.inner,
        ResidueJob{
            {pass.count, residues}, rows, rows, job, pass.first, plan.kernels.radix, transform.paired(), pass.means});
    gpu.launch(plan.kernels.last, blocks, threads, 0, pass);
  }
  return true;
}

}  // namespace framepipe::fft

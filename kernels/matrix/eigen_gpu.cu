// The reduction to tridiagonal form has one step per row, so its time is that of passing news between blocks. A team of
// blocks shares each matrix by rows. In each step a row's owner posts two values, and every block waits for the values
// themselves, with no barrier. Everything after that has a warp or a block per vector.
#include "kernels/matrix/tridiagonal.hpp"
#include "kernels/runtime/items.cuh"

namespace framepipe::eigen {
namespace {

constexpr unsigned all_lanes = 0xffffffffU;
constexpr int team_threads = 512;
constexpr int vector_threads = 256;
constexpr int panel = 32;
constexpr long long not_posted = -1;

template <class S>
__device__ S warp_sum(S x) {
#pragma unroll
  for (int distance = 16; distance > 0; distance /= 2) {
    x += make_value<S>(__shfl_xor_sync(all_lanes, real_part(x), distance),
                       is_complex<S> ? __shfl_xor_sync(all_lanes, imaginary_part(x), distance) : 0);
  }
  return x;
}

/// Two sums in a row need different `slots`.
template <class S, int Warps>
__device__ S block_sum(S x, S (&slots)[Warps]) {
  x = warp_sum(x);
  if (threadIdx.x % 32 == 0) slots[threadIdx.x / 32] = x;
  __syncthreads();
  S halves[2] = {slots[0], slots[1]};
#pragma unroll
  for (int i = 2; i < Warps; ++i) halves[i % 2] += slots[i];
  return halves[0] + halves[1];
}

/// For one row in one step: its product with v, and its value in the column that is next. Each is written once.
template <class S>
struct alignas(2 * sizeof(S)) Post {
  S product;
  S value;
};

template <class S>
__device__ void send(Post<S>* to, Post<S> post) {
  long long words[sizeof post / 8];
  memcpy(words, &post, sizeof post);
#pragma unroll
  for (int i = 0; i < sizeof post / 8; ++i) {
    reinterpret_cast<volatile long long*>(to)[i] = words[i] == not_posted ? not_posted - 1 : words[i];  // Both are NaN.
  }
}

template <class S>
__device__ Post<S> receive(const Post<S>* from) {
  Post<S> post;
  long long words[sizeof post / 8];
  for (bool waits = true; waits;) {
    waits = false;
#pragma unroll
    for (int i = 0; i < sizeof post / 8; i += 2) {
      asm volatile("ld.volatile.global.v2.s64 {%0, %1}, [%2];"
                   : "=l"(words[i]), "=l"(words[i + 1])
                   : "l"(reinterpret_cast<const long long*>(from) + i));
    }
#pragma unroll
    for (const long long word : words) waits |= word == not_posted;
  }
  memcpy(&post, words, sizeof post);
  return post;
}

template <class S>
struct Teams {
  int members;
  Post<S>* posts;
  S* spare;         ///< Three vectors for each block, unless they fit in its shared memory.
  bool keeps_rows;  ///< Whether its rows fit there too.
};

template <class S>
__global__ void __launch_bounds__(team_threads) reduce(const Work work, const Teams<S> teams) {
  extern __shared__ __align__(16) double memory[];
  __shared__ double slots[2][team_threads / 32];
  const auto size = static_cast<int>(work.size);
  const int member = blockIdx.x % teams.members;
  const Index item = blockIdx.x / teams.members;
  const int lane = threadIdx.x % 32;
  S* v = teams.spare != nullptr ? teams.spare + Index{blockIdx.x} * 3 * size : reinterpret_cast<S*>(memory);
  S* w = v + size;
  S* next = w + size;
  const SplitRows matrix = work.matrices.from(item * size);
  const SplitRows reflectors = work.reflectors.from(item * size);
  const SplitRows own = teams.keeps_rows ? SplitRows{memory + 3 * size * matrix.parts, size, matrix.parts} : matrix;
  const auto for_own_rows = [&](int end, auto visit) {
    for (int k = threadIdx.x / 32; member + k * teams.members < end; k += team_threads / 32) {
      visit(member + k * teams.members, teams.keeps_rows ? k : member + k * teams.members);
    }
  };
  for_own_rows(teams.keeps_rows ? size : 0, [&](int i, int place) {
    for (int j = lane; j < size; j += 32) own.set(place, j, matrix.get<S>(i, j));
  });
  Post<S>* posts = teams.posts + item * posts_for(size);
  Record<S> record(work.tridiagonal(item), reflectors);
  for (int m = size - 1; m >= 0; --m) {
    __syncthreads();
    double half = 0;
    for (int i = threadIdx.x; i <= m; i += team_threads) {
      if (m == size - 1) v[i] = S{};
      const Post<S> post =
          m == size - 1 ? Post<S>{{}, conjugate(matrix.get<S>(m, i))} : receive(posts + posts_for(m + 1) + i);
      w[i] = post.product;
      next[i] = post.value;
      half += real_part(conjugate(v[i]) * post.product) / 2;
    }
    half = block_sum(half, slots[0]);
    const S last_v = conjugate(v[m]);
    const S last_w = conjugate(w[m] - v[m] * half);
    const double on_diagonal = real_part(next[m]) - 2 * real_part(v[m] * last_w);
    double squares = 0;
    for (int i = threadIdx.x; i < m; i += team_threads) {
      w[i] = w[i] - v[i] * half;
      next[i] = next[i] - v[i] * last_w - w[i] * last_v;
      squares += squared(next[i]);
    }
    squares = block_sum(squares, slots[1]);
    const Reflection<S> reflection(squares, next[max(m - 1, 0)]);
    __syncthreads();
    for (int i = threadIdx.x; i < m; i += team_threads) {
      next[i] = i == m - 1 ? reflection.last : next[i] * reflection.scale;
      if (member == teams.members - 1) reflectors.set(m, i, next[i]);
    }
    __syncthreads();
    for_own_rows(m, [&](int i, int place) {
      const S own_v = v[i];
      const S own_w = w[i];
      Post<S> post{};
      const auto update = [&](int j, S old) {
        post.value = old - own_v * conjugate(w[j]) - own_w * conjugate(v[j]);
        post.product += post.value * next[j];
        return post.value;
      };
      constexpr int together = 4;
      int j = lane;
      for (; j - lane + 32 * together <= m; j += 32 * together) {
        S values[together];
#pragma unroll
        for (int k = 0; k < together; ++k) values[k] = update(j + 32 * k, own.get<S>(place, j + 32 * k));
#pragma unroll
        for (int k = 0; k < together; ++k) own.set(place, j + 32 * k, values[k]);
      }
#pragma unroll 1
      for (; j < m; j += 32) own.set(place, j, update(j, own.get<S>(place, j)));
      post.product = warp_sum(post.product);
      if (lane == (m - 1) % 32) send(posts + posts_for(m) + i, post);
    });
    if (member == 0 && threadIdx.x == team_threads - 1) record.add(m, on_diagonal, reflection);
    S* const done = v;
    v = next;
    next = done;
  }
}

/// A block is a warp. It first finds its eigenvalue, with each lane trying a point of the interval.
__global__ void iterate(const Work work, bool starts) {
  const Index vector = blockIdx.x % work.pairs.count;
  const Tridiagonal matrix = work.tridiagonal(blockIdx.x / work.pairs.count);
  double* z = work.iterates.row(blockIdx.x);
  if (starts) {
    double low = lowest_share;
    double step = (highest_share - lowest_share) / 32;
    for (; step > 0x1p-59 * *matrix.norm; step /= 32) {
      double count[1];
      matrix.count_above({low + step * threadIdx.x}, count);
      low += step * max(__popc(__ballot_sync(all_lanes, count[0] > static_cast<double>(vector))) - 1, 0);
    }
    if (threadIdx.x == 0) work.pairs.shares[blockIdx.x] = low;
    for (Index i = threadIdx.x; i < work.size; i += 32) z[i] = start_value(vector, i);
    __syncwarp();
  }
  if (threadIdx.x == 0) matrix.iterate(work.pairs.shares[blockIdx.x], z, z + work.iterates.pitch);
}

/// Makes vectors orthogonal to the panel that begins at `first`, a warp for each. They are the panel's own, in one
/// block, or all later ones.
__global__ void __launch_bounds__(32 * panel) orthogonalise(const Work work, Index first, bool within) {
  const Index item = blockIdx.x;
  const Index later = first + (within ? 0 : panel * (blockIdx.y + 1)) + threadIdx.x / 32;
  for (Index j = first; j < min(first + panel, work.pairs.count); ++j) {
    if (later > j && later < work.pairs.count && work.clustered(item, j, later)) {
      double* own = work.iterates.row(item * work.pairs.count + later);
      const double* other = work.iterates.row(item * work.pairs.count + j);
      Complex<double> sums{};
      for (Index i = threadIdx.x % 32; i < work.size; i += 32) sums += Complex<double>{own[i], other[i]} * other[i];
      sums = warp_sum(sums);
      for (Index i = threadIdx.x % 32; i < work.size; i += 32) own[i] -= sums.re / sums.im * other[i];
    }
    if (within) __syncthreads();
  }
}

/// A block for each vector. A thread keeps its first values in registers, and fetches their reflectors a step ahead.
template <class S>
__global__ void __launch_bounds__(vector_threads) reflect_back(const Work work) {
  constexpr int held = 2;
  __shared__ S slots[2][vector_threads / 32];
  const auto size = static_cast<int>(work.size);
  const SplitRows reflectors = work.reflectors.from(blockIdx.x / work.pairs.count * size);
  const SplitRows out = work.pairs.vectors.from(blockIdx.x);
  const double* z = work.iterates.row(blockIdx.x);
  double squares = 0;
  for (int i = threadIdx.x; i < size; i += vector_threads) squares += z[i] * z[i];
  const double scale = rsqrt(real_part(block_sum(make_value<S>(squares, 0), slots[0])));
  for (int i = threadIdx.x; i < size; i += vector_threads) out.set(0, i, reflectors.get<S>(0, i) * (z[i] * scale));
  const auto fetch = [&](const SplitRows& from, int row, int end, S(&to)[held]) {
#pragma unroll
    for (int k = 0; k < held; ++k) {
      const int i = threadIdx.x + k * vector_threads;
      to[k] = i < end ? from.get<S>(row, i) : S{};
    }
  };
  S own[held];
  S coming[held];
  fetch(out, 0, size, own);
  fetch(reflectors, 1, size > 1 ? 1 : 0, coming);
  const int rest = threadIdx.x + held * vector_threads;
  for (int m = 1; m < size; ++m) {
    const S v[held] = {coming[0], coming[1]};
    fetch(reflectors, m + 1, m + 1 < size ? m + 1 : 0, coming);
    S sum = conjugate(v[0]) * own[0] + conjugate(v[1]) * own[1];
    for (int i = rest; i < m; i += vector_threads) sum += conjugate(reflectors.get<S>(m, i)) * out.get<S>(0, i);
    sum = block_sum(sum, slots[m % 2]);
#pragma unroll
    for (int k = 0; k < held; ++k) own[k] = own[k] - v[k] * sum;
    for (int i = rest; i < m; i += vector_threads) out.set(0, i, out.get<S>(0, i) - reflectors.get<S>(m, i) * sum);
  }
#pragma unroll
  for (int k = 0; k < held; ++k) {
    if (const int i = threadIdx.x + k * vector_threads; i < size) out.set(0, i, own[k]);
  }
}

/// False if the GPU cannot run all blocks at once, as when the process has only a share of it. One block needs no
/// other.
template <class S>
bool try_to_reduce(GpuContext& gpu, Work work, Index members) {
  const ScratchScope scope(gpu);
  const Index row_bytes = work.size * Index{sizeof(S)};
  const Index room = (gpu.properties().shared_bytes_per_block - 1024) / row_bytes;
  const Index with_own = 3 + ceil_div(work.size, members);
  const Index shared_bytes = row_bytes * (with_own <= room ? with_own : 3 <= room ? 3 : 0);
  const Index posts = work.batch * posts_for(work.size);
  Teams<S> teams{static_cast<int>(members), gpu.scratch<Post<S>>(posts),
                 shared_bytes == 0 ? gpu.scratch<S>(work.batch * members * 3 * work.size) : nullptr, with_own <= room};
  gpu.fill_bytes(teams.posts, 0xff, posts * Index{sizeof(Post<S>)});
  const unsigned blocks = blocks_for(work.batch * members, 1);
  if (members == 1) {
    gpu.launch(reduce<S>, blocks, team_threads, shared_bytes, work, teams);
    return true;
  }
  void* arguments[] = {&work, &teams};
  gpu.allow_shared(reinterpret_cast<const void*>(reduce<S>), shared_bytes);
  const cudaError_t status =
      cudaLaunchCooperativeKernel(reduce<S>, blocks, team_threads, arguments, shared_bytes, gpu.stream());
  if (status != cudaErrorCooperativeLaunchTooLarge) check_cuda(status, "launching a kernel");
  cudaGetLastError();
  return status == cudaSuccess;
}

template <class S>
void solve(GpuContext& gpu, const Work& work) {
  const Index room = gpu.properties().cooperative ? gpu.properties().multiprocessors / work.batch : 1;
  Index members = std::clamp<Index>(room, 1, work.size <= 64 ? 1 : work.size / rows_per_member);
  while (!try_to_reduce<S>(gpu, work, members)) members /= 2;
  const Index count = work.pairs.count;
  const unsigned matrices = blocks_for(work.batch, 1);
  const unsigned vectors = blocks_for(work.batch * count, 1);
  for (int round = 0; round < iterations; ++round) {
    gpu.launch(iterate, vectors, 32, 0, work, round == 0);
    for (Index first = 0; first + 1 < count; first += panel) {
      gpu.launch(orthogonalise, matrices, 32 * std::min<Index>(count - first, panel), 0, work, first, true);
      gpu.launch(orthogonalise, dim3(matrices, blocks_for(count - first, panel) - 1), 32 * panel, 0, work, first,
                 false);
    }
  }
  gpu.launch(reflect_back<S>, vectors, vector_threads, 0, work);
}

}  // namespace

void solve_on_gpu(Context& context, const Work& work) {
  (work.matrices.parts == 2 ? solve<Complex<double>> : solve<double>)(gpu_of(context), work);
}

}  // namespace framepipe::eigen

template void framepipe::run_items_gpu(Context&, const eigen::FindTraces&);
template void framepipe::run_items_gpu(Context&, const eigen::Unfold<double>&);
template void framepipe::run_items_gpu(Context&, const eigen::Unfold<Complex<double>>&);

#include "pipeline/engine/cost.hpp"

#include <algorithm>
#include <cmath>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/runtime/devices.hpp"

namespace framepipe {
namespace {

constexpr double cpu_thread_bytes_per_second = 4e9;
constexpr double gpu_bytes_per_second = 1e12;
constexpr double bus_bytes_per_second = 40e9;
constexpr double gpu_start_seconds = 0.55;
constexpr double file_bytes_per_second = 3e9;
/// A separate read or write costs as much as moving this many bytes.
constexpr double seek_bytes = 16384;
constexpr double compression_factor = 3;
/// Scratch is new pages at best. The more there is of it, the more it is a real disk, and may not fit at all.
constexpr double scratch_factor = 2;
constexpr double cached_scratch_bytes = 4e9;

double run_count(const Boundary& boundary, const Box& box) {
  double runs = 1;
  bool broken = false;
  for (auto role = boundary.order.rbegin(); role != boundary.order.rend(); ++role) {
    if (broken) runs *= static_cast<double>(box[*role].size());
    broken = broken || box[*role].size() < boundary.array.shape[*role];
  }
  return runs;
}

double bytes_of(Type type, const Box& box) {
  return static_cast<double>(count(box)) * static_cast<double>(type.bytes());
}

/// Where only a selection breaks a box into runs, readers go on through the short gaps between them.
double seeking_bytes(const Boundary& boundary, const Box& box) {
  const double seeks = seek_bytes * run_count(boundary, box);
  const Type type = boundary.array.type;
  if (run_count({{shape_of(boundary.needed), type}, boundary.order, {}}, box) > 1) return seeks;
  const View array = dense_view(nullptr, type, whole(boundary.array.shape), boundary.order);
  double span = 1;
  for (const Role role : all_roles) span += static_cast<double>((box[role].size() - 1) * array.stride[role]);
  return std::min(seeks, seek_bytes + span * static_cast<double>(type.bytes()) - bytes_of(type, box));
}

Box touched_chunks(const Boundary& boundary, const Box& box, const Shape& chunk) {
  Box touched;
  for (const Role role : all_roles) {
    touched[role] = {box[role].begin / chunk[role] * chunk[role], round_up(box[role].end, chunk[role])};
  }
  return intersect(touched, whole(boundary.array.shape));
}

}  // namespace

double compute_seconds(const Operation& operation, const Box& in, const Order& order, Backend backend) {
  if (count(in) == 0) return 0;
  const double rate =
      backend == Backend::cuda ? gpu_bytes_per_second : cpu_thread_bytes_per_second * std::pow(thread_limit(), 0.8);
  // A block of very short rows leaves SIMD lanes idle.
  const Role fastest = fastest_role(order, operation.input().shape);
  const auto full = static_cast<double>(std::min<Index>(operation.input().shape[fastest], 16));
  const double idle = std::max(1.0, full / static_cast<double>(in[fastest].size()));
  return operation.traits().cost * idle * bytes_of(operation.output().type, in) / rate;
}

double transfer_seconds(const Boundary& boundary, const Box& box, Place place, const Access& access, Index cache) {
  if (count(box) == 0 || place == Place::memory) return 0;
  double bytes = bytes_of(boundary.array.type, box);
  if (place == Place::scratch) {
    const double large = bytes_of(boundary.array.type, boundary.needed) / cached_scratch_bytes;
    return (bytes + seek_bytes) * (scratch_factor + large) / file_bytes_per_second;
  }
  if (access.compressed && count(access.chunk) > 1) {
    const double touched = bytes_of(boundary.array.type, touched_chunks(boundary, box, access.chunk));
    bytes = compression_factor * (touched <= static_cast<double>(cache) ? bytes : touched);
  } else {
    bytes += seeking_bytes(boundary, box);
  }
  return bytes / file_bytes_per_second;
}

bool is_run(const Boundary& boundary, const Box& box) { return run_count(boundary, box) == 1; }

Backend faster_backend(const Chain& chain, Index inputs, int device) {
  const Box all = whole(chain.input().shape());
  const double in_bytes = bytes_of(chain.input().type, all);
  double cpu = in_bytes / (cpu_thread_bytes_per_second * thread_limit());
  double gpu = (in_bytes + bytes_of(chain.signal().type, whole(chain.signal().shape()))) / bus_bytes_per_second;
  for (const ChainStep& step : chain.steps()) {
    for (const auto& operation : step.operations) {
      cpu += compute_seconds(*operation, whole(operation->input().shape), all_roles, Backend::cpu);
      gpu += compute_seconds(*operation, whole(operation->input().shape), all_roles, Backend::cuda);
    }
  }
  if ((cpu - gpu) * static_cast<double>(inputs) < gpu_start_seconds || gpu_count() == 0) return Backend::cpu;
  try {
    open_gpu(device % gpu_count());  // Ranks that outnumber the GPUs share them.
    return Backend::cuda;
  } catch (const RunError&) {
    return Backend::cpu;  // It is full, or of an architecture that this build has no kernels for.
  }
}

}  // namespace framepipe

// Times a plan on data that already sits in the back end's memory.
#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/error.hpp"
#include "base/parallel.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/values/values.hpp"
#include "pipeline/engine/run.hpp"

namespace framepipe {
namespace {

/// A prime, so that no two lines of the repeated pattern are alike.
constexpr Index pattern_values = 1'000'003;

View bytes_view(std::byte* data, Index bytes) {
  return dense_view(data, {Scalar::u8}, whole({1, 1, bytes}), all_roles);
}

/// Gaussian numbers in the stored type; integers use a good part of their range.
void fill_randomly(Context& context, Type type, std::byte* data, Index bytes) {
  const Index values = std::min(pattern_values, bytes / bytes_of(type.scalar));
  const ArrayInfo array{{1, 1, values}, {Scalar::f32}};
  const double sigma = !is_integer(type.scalar) ? 1 : bytes_of(type.scalar) == 1 ? 20 : 1000;
  const bool is_unsigned = name_of(type.scalar)[0] == 'u';
  std::vector<float> start(static_cast<std::size_t>(values), is_unsigned ? static_cast<float>(6 * sigma) : 0);
  std::vector<float> noisy(start.size());
  std::vector<double> stored(start.size());
  const auto view = [&](void* memory, Scalar scalar) {
    return dense_view(memory, {scalar}, whole(array.shape), all_roles);
  };
  const auto host = make_cpu_context();
  add_noise(array, sigma, 0)->run(*host, {view(start.data(), Scalar::f32), view(noisy.data(), Scalar::f32)});
  const void* pattern = noisy.data();
  if (const auto encoder = encode(array, {type.scalar})) {
    encoder->run(*host, {view(noisy.data(), Scalar::f32), view(stored.data(), type.scalar)});
    pattern = stored.data();
  }
  const Index pattern_bytes = values * bytes_of(type.scalar);
  context.upload(data, pattern, pattern_bytes);
  for (Index done = pattern_bytes; done < bytes; done *= 2) {
    const Index more = std::min(done, bytes - done);
    copy_view(context, bytes_view(data, more), bytes_view(data + done, more));
  }
}

std::vector<double> time_repeats(Lane& lane, int repeats, FunctionRef<void()> work) {
  constexpr int warm_ups = 2;
  constexpr int mark = Lane::first_free_mark;
  GpuQueue* gpu = lane.gpu();
  std::vector<double> seconds;
  for (int repeat = gpu != nullptr ? -warm_ups : -1; repeat < repeats; ++repeat) {
    check_interrupt();
    const Stopwatch stopwatch;
    if (gpu != nullptr && repeat >= 0) gpu->set_mark(mark + repeat);
    work();
    if (gpu == nullptr && repeat >= 0) seconds.push_back(stopwatch.seconds());
  }
  if (gpu == nullptr) return seconds;
  gpu->set_mark(mark + repeats);
  for (int repeat = 0; repeat < repeats; ++repeat)
    seconds.push_back(gpu->seconds_between(mark + repeat, mark + repeat + 1));
  return seconds;
}

double time_copy(Lane& lane, int repeats, const View& input) {
  const Index bytes = count(input.box) * input.type.bytes();
  const Memory copy = lane.context().allocate(bytes);

  std::vector<double> seconds = time_repeats(lane, repeats, [&] {
    if (lane.gpu() != nullptr) return lane.gpu()->copy(bytes_view(input.data, bytes), bytes_view(copy.get(), bytes));
    parallel_ranges(bytes, ceil_div(bytes, thread_limit()), [&](Range part) {
      std::memcpy(copy.get() + part.begin, input.data + part.begin, static_cast<std::size_t>(part.size()));
    });
  });
  std::sort(seconds.begin(), seconds.end());
  return seconds[seconds.size() / 2];
}

std::string cpu_name() {
  std::ifstream file("/proc/cpuinfo");
  std::string line;
  while (std::getline(file, line) && !line.starts_with("model name")) {
  }
  const std::size_t colon = line.find(": ");
  return fmt::format("{}, {} thread{}", colon == std::string::npos ? "CPU" : line.substr(colon + 2), thread_limit(),
                     thread_limit() == 1 ? "" : "s");
}

}  // namespace

Engine::Timing Engine::bench(const Chain& chain, const Signal& stored, int repeats) {
  Request request = request_for(chain, stored, {}, {chain.signal().type.scalar});
  request.missing = false;
  request.resident = true;
  request.backend = options().backend;
  request.fusion = options().fusion;
  request.budget = budget({}, {});
  const Plan plan = make_plan(request);

  const std::shared_ptr<Crew> crew = crews_->hire(options_);
  Lane& lane = crew->lane(0);
  std::vector<Memory> memory;
  const auto allocate = [&](const Boundary& boundary) {
    const Box all = whole(boundary.array.shape);
    memory.push_back(lane.context().allocate(boundary.bytes(all)));
    return pitched_view(memory.back().get(), boundary.array.type, all, boundary.order);
  };
  Ends ends{.input = allocate(plan.boundaries.front()), .scratch_folder = "."};
  fill_randomly(lane.context(), stored.type, ends.input.data, span_bytes(ends.input));
  Timing timing{.copy_seconds = time_copy(lane, repeats, ends.input), .plan = describe(plan)};
  ends.output = allocate(plan.boundaries.back());
  timing.seconds = time_repeats(lane, repeats, [&] { run_plan(plan, *crew, ends, {}); });
  timing.hardware = lane.gpu() != nullptr ? lane.gpu()->device_name() : cpu_name();
  return timing;
}

}  // namespace framepipe

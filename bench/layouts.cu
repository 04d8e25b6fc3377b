// Why layout matters: mean removal written in several ways, and the costs around it. Prints a Markdown table.
#include <algorithm>
#include <cstdio>
#include <vector>

#include "base/error.hpp"
#include "kernels/convert/convert.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/runtime/devices.hpp"
#include "kernels/runtime/gpu.cuh"
#include "kernels/runtime/lines.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace {

constexpr int threads = 256;
constexpr Index values = Index{1} << 28;

/// One thread walks a whole line, twice. It is coalesced if neighbouring lines are adjacent, and not if points are.
__global__ void thread_per_line(Lines<const float> in, Lines<float> out) {
  const Index line = Index{blockIdx.x} * threads + threadIdx.x;
  if (line >= in.count()) return;
  float sum = 0;
  for (Index k = 0; k < in.length; ++k) sum += in.line(line)[k * in.point_stride];
  const float mean = sum / static_cast<float>(in.length);
  for (Index k = 0; k < in.length; ++k)
    out.line(line)[k * out.point_stride] = in.line(line)[k * in.point_stride] - mean;
}

template <class Stored>
__global__ void value_per_thread(const Stored* in, float* out) {
  const Index i = Index{blockIdx.x} * threads + threadIdx.x;
  out[i] = in[i];
}

class Study {
 public:
  void print() {
    std::printf("| %s | ms | Copies |\n| --- | ---: | ---: |\n", queue_->device_name().c_str());
    const Box flat = whole({1, 1, values});
    copy_seconds_ = median_seconds([&] { queue_->copy(view(in_, flat), view(out_, flat)); });
    print_row("Copy of 1 GiB", copy_seconds_);
    forms();
    pitches();
    widths<std::int16_t>(Scalar::i16);
    widths<std::int8_t>(Scalar::i8);
    bus(flat);
  }

 private:
  static constexpr Order time_major{Role::frame, Role::sample, Role::vector};

  static View view(const Memory& memory, const Box& box, const Order& order = all_roles, Scalar scalar = Scalar::f32) {
    return dense_view(memory.get(), {scalar}, box, order);
  }

  template <class Work>
  double median_seconds(const Work& work) {
    std::vector<double> seconds;
    for (int repeat = 0; repeat < 7; ++repeat) {
      const ScratchScope scope(gpu_);
      queue_->set_mark(0);
      work();
      queue_->set_mark(1);
      seconds.push_back(queue_->seconds_between(0, 1));
    }
    std::sort(seconds.begin(), seconds.end());
    return seconds[seconds.size() / 2];
  }

  void print_row(const std::string& name, double seconds) const {
    std::printf("| %s | %.2f | %.2f |\n", name.c_str(), seconds * 1e3, seconds / copy_seconds_);
  }

  void time_naive(const std::string& name, const Shape& shape, const Order& order) {
    const auto in = lines_of<const float>(view(in_, whole(shape), order), Role::sample);
    const auto out = lines_of<float>(view(out_, whole(shape), order), Role::sample);
    print_row(name, median_seconds(
                        [&] { gpu_.launch(thread_per_line, blocks_for(in.count(), threads), threads, 0, in, out); }));
  }

  void time_ours(const std::string& name, const View& in, const View& out) {
    const auto demean = remove_statistic({in.shape(), in.type}, Role::sample, LineStatistic::mean);
    print_row(name, median_seconds([&] { demean->run(gpu_, {in, out}); }));
  }

  void forms() {
    const Shape many{1, 65536, 4096};
    const Shape few{1, 1024, 262144};
    time_naive("65536 x 4096: thread per vector", many, all_roles);
    time_naive("65536 x 4096: transposed, thread per column", many, time_major);
    time_ours("65536 x 4096: transposed and split (framepipe)", view(in_, whole(many), time_major),
              view(out_, whole(many), time_major));
    time_ours("65536 x 4096: single pass (framepipe)", view(in_, whole(many)), view(out_, whole(many)));
    time_naive("1024 x 262144: transposed, thread per column", few, time_major);
    time_ours("1024 x 262144: transposed and split (framepipe)", view(in_, whole(few), time_major),
              view(out_, whole(few), time_major));
  }

  void pitches() {
    const Box odd = whole({1, 65536, 4095});
    time_ours("65536 x 4095: single pass, rows unpitched", view(in_, odd), view(out_, odd));
    time_ours("65536 x 4095: single pass, rows pitched (framepipe)", pitched_view(in_.get(), {}, odd, all_roles),
              pitched_view(out_.get(), {}, odd, all_roles));
  }

  template <class Stored>
  void widths(Scalar scalar) {
    const std::string name = std::string(name_of(scalar)) + " to float32: ";
    const View in = view(in_, whole({1, 1, values}), all_roles, scalar);
    const View out = view(out_, in.box);
    print_row(name + "one value per load", median_seconds([&] {
                gpu_.launch(value_per_thread<Stored>, blocks_for(values, threads), threads, 0,
                            reinterpret_cast<const Stored*>(in.data), reinterpret_cast<float*>(out.data));
              }));
    const auto widen = decode({in.shape(), in.type}, {}, Scalar::f32);
    print_row(name + "16 bytes per load (framepipe)", median_seconds([&] { widen->run(gpu_, {in, out}); }));
  }

  void bus(const Box& flat) {
    const Memory host = queue_->allocate_pinned(4 * values);
    const auto time_copy = [&](const char* name, const Memory& from, const Memory& to, Scalar scalar) {
      print_row(name, median_seconds([&] {
                  queue_->copy(view(from, flat, all_roles, scalar), view(to, flat, all_roles, scalar));
                }));
    };
    time_copy("Bus: upload as float32", host, out_, Scalar::f32);
    time_copy("Bus: upload as int16", host, out_, Scalar::i16);
    time_copy("Bus: download as float32", out_, host, Scalar::f32);
  }

  Memory filled() {
    Memory memory = gpu_.allocate(4 * values);
    gpu_.fill_bytes(memory.get(), 0x3f, 4 * values);
    return memory;
  }

  std::unique_ptr<GpuQueue> queue_ = open_gpu(0);
  GpuContext& gpu_ = gpu_of(queue_->context());
  Memory in_ = filled();
  Memory out_ = filled();
  double copy_seconds_ = 1;
};

}  // namespace
}  // namespace framepipe

int main() {
  try {
    framepipe::Study().print();
  } catch (const framepipe::RunError& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}

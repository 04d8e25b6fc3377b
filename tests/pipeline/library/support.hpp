// Arrays to lend to the library, in either back end's memory.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>

#include "include/framepipe/framepipe.hpp"
#include "kernels/arrays/arrays.hpp"
#include "kernels/runtime/devices.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {

/// A caller with a stream of its own.
class Caller {
 public:
  explicit Caller(Backend backend) : gpu_(backend == Backend::cuda ? open_gpu(0) : nullptr) {}

  Context& context() { return gpu_ ? gpu_->context() : *cpu_; }

  /// Only queues the copy.
  ArrayView lend(const std::vector<float>& values, std::vector<Index> shape) {
    const Index bytes = std::ssize(values) * Index{sizeof(float)};
    ArrayView view{memory_.emplace_back(context().allocate(bytes)).get(), Dtype::float32, std::move(shape)};
    context().upload(view.data, values.data(), bytes);
    if (const std::optional<GpuPlace> place = gpu_place(context())) {
      view.gpu = place->device;
      view.stream = place->stream;
    }
    return view;
  }

  std::vector<float> fetch(const void* data, std::size_t size) {
    std::vector<float> values(size);
    context().download(values.data(), data, static_cast<Index>(size * sizeof(float)));
    return values;
  }

  /// Of a real float32 result with the dimensions [vector, sample].
  Array computed(const Recording& recording, const RunOptions& options = {}, const Slices& part = {}) {
    const Description& all = recording.description();
    Array result({1, part.vector.end.value_or(all.vector.size) - part.vector.begin,
                  part.sample.end.value_or(all.sample.size) - part.sample.begin});
    const ArrayView out =
        lend(std::vector<float>(result.values.size(), -7), {result.shape.vector, result.shape.sample});
    report = recording.compute(out, options, part);
    std::ranges::copy(fetch(out.data, result.values.size()), result.values.begin());
    return result;
  }

  Report report;  ///< Of the last result.

 private:
  std::unique_ptr<GpuQueue> gpu_;
  std::unique_ptr<Context> cpu_ = make_cpu_context();
  std::vector<Memory> memory_;
};

inline std::vector<float> floats_of(const Array& array) {
  std::vector<float> floats;
  floats.reserve(array.values.size());
  for (const Value& value : array.values) floats.push_back(static_cast<float>(value.real()));
  return floats;
}

inline Array part_of(const Array& array, Range vectors, Range samples) {
  Array part({1, vectors.size(), samples.size()});
  for (Index v = 0; v < vectors.size(); ++v) {
    for (Index s = 0; s < samples.size(); ++s) part(0, v, s) = array(0, vectors.begin + v, samples.begin + s);
  }
  return part;
}

/// With the rate that `run_stages` gives to every array.
inline Pipeline chain_of(const std::vector<std::string>& words) {
  return Pipeline::parse(words).set("input.sample_step", test_step);
}

template <class Call>
Error error_of(const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("no error was thrown");
}

inline bool mentions(const Error& error, const char* words) { return std::strstr(error.what(), words) != nullptr; }

}  // namespace framepipe::test

// Complex transforms of any length on the CPU, for lines that lie in ordinary memory.
#pragma once

#include <memory>

#include "kernels/fft/line_method.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe::fft {

/// What a call may use. It allocates nothing else.
struct Workspace {
  WorkBlock* blocks;  ///< The method's `work_blocks(threads)`.
  Index threads;
};

/// Transforms in place, without scaling. A line's result depends on neither the other lines nor the number of threads.
/// Many threads may use one plan at once.
template <class T>
class LinePlan {
 public:
  virtual ~LinePlan() = default;

  /// Line i starts at `lines + i * pitch`.
  virtual void run(Complex<T>* lines, Index count, Index pitch, bool inverse, Workspace work) const = 0;
};

/// The method for this processor.
LineMethod line_method(Index points, Scalar precision, LineCount lines);

template <class T>
std::unique_ptr<const LinePlan<T>> make_line_plan(const LineMethod& method);

/// One forward transform while tables are made. That happens under a lock, where waiting for the pool could deadlock.
template <class T>
void transform_alone(const LinePlan<T>& plan, const LineMethod& method, Complex<T>* line) {
  const auto blocks = std::make_unique_for_overwrite<WorkBlock[]>(static_cast<std::size_t>(method.work_blocks(1)));
  plan.run(line, 1, 0, false, {blocks.get(), 1});
}

}  // namespace framepipe::fft

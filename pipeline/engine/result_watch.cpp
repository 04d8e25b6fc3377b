#include "pipeline/engine/result_watch.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "pipeline/engine/plan.hpp"
#include "pipeline/engine/range_watch.hpp"

namespace framepipe {
namespace {

/// Without squares, only data near the type's end overflows, and then widely. A prime meets every vector.
constexpr Index sparse_spacing = 1021;
constexpr Index numbers_per_task = 1 << 18;

/// The bits of positive infinity; 0 for integers.
std::uint64_t infinity_of(Scalar scalar) {
  if (is_integer(scalar)) return 0;
  return scalar == Scalar::f16 ? 0x7c00U : scalar == Scalar::f32 ? 0x7f800000U : std::uint64_t{0x7ff} << 52U;
}

Index spacing_for(const Plan& plan, const Computation& job) {
  // What a narrower output cannot hold is counted as it is stored.
  if (is_integer(job.encoding.scalar) || job.encoding.scalar < job.chain.signal().type.scalar) return 0;
  const auto squares = [](const auto& operation) { return operation->traits().least_safe_input > 0; };
  const bool in_trunk = plan.request.trunk && std::ranges::any_of(plan.request.trunk->operations, squares);
  return in_trunk || std::ranges::any_of(plan.steps, may_leave_range) ? 1 : sparse_spacing;
}

}  // namespace

ResultWatch::ResultWatch(Sink& sink, const Plan& plan, const Computation& job)
    : sink_(sink),
      request_(plan.request),
      encoding_(job.encoding),
      precision_(job.chain.signal().type.scalar),
      spacing_(spacing_for(plan, job)) {}

template <class Bits>
void ResultWatch::look_at(std::span<const Bits> numbers, Bits infinity) {
  const Bits without_sign = std::numeric_limits<Bits>::max() >> (infinity == 0 ? 0 : 1);
  for (std::size_t i = 0; i < numbers.size() && !proper_.load(std::memory_order_relaxed); ++i) {
    const Bits size = numbers[i] & without_sign;
    std::atomic<bool>& seen = size == 0 ? zero_ : infinity != 0 && size > infinity ? missing_ : proper_;
    if (!seen.load(std::memory_order_relaxed)) seen = true;
  }
  if (spacing_ == 0) return;
  parallel_ranges(std::ssize(numbers), numbers_per_task * spacing_, [&](Range part) {
    Bits infinite = 0;
    Bits missing = 0;
    const auto check = [&](Index i) {
      infinite |= (numbers[i] & without_sign) == infinity ? 1 : 0;
      missing |= (numbers[i] & without_sign) > infinity ? 1 : 0;
    };
    // Apart, so that the first loop vectorises.
    if (spacing_ == 1) {
      for (Index i = part.begin; i < part.end; ++i) check(i);
    } else {
      for (Index i = part.begin; i < part.end; i += spacing_) check(i);
    }
    if (infinite != 0) throw out_of_range("results", precision_);
    if (missing != 0) missing_ = true;
  });
}

void ResultWatch::write(const View& from) {
  const auto look_as = [&]<class Bits>(Bits) {
    const auto size = static_cast<std::size_t>(count(from.box) * from.type.parts());
    look_at<Bits>({reinterpret_cast<const Bits*>(from.data), size}, static_cast<Bits>(infinity_of(from.type.scalar)));
  };
  switch (bytes_of(from.type.scalar)) {
    case 1: look_as(std::uint8_t{}); break;
    case 2: look_as(std::uint16_t{}); break;
    case 4: look_as(std::uint32_t{}); break;
    default: look_as(std::uint64_t{});
  }
  sink_.write(from);
}

void ResultWatch::see(const Findings& found, Index values) {
  if (found.infinite) throw out_of_range("results", precision_);
  missing_ = found.missing > 0;
  proper_ = found.nonzero;
  zero_ = found.missing < values;
}

void ResultWatch::finish(RunResult& result) const {
  // Unless an operation says that it makes missing values, they come from an infinity.
  if (missing_ && !result.met_missing) throw out_of_range("values on the way to the result", precision_);
  // A run for tables alone asks for one value, which tells nothing of the others.
  if (!proper_ && (zero_ || missing_) && count(request_.wanted) > 1) {
    const char* found = !missing_ ? "zero" : zero_ ? "zero or missing" : "missing";
    result.warnings.push_back(
        fmt::format("every value of the result is {}; check the input, input.axes and the stages' options", found));
  }
  if (result.clipped_values > 0) {
    result.warnings.push_back(fmt::format(
        "{} values did not fit in {} and {}; raise output.scale or choose a wider output.dtype", result.clipped_values,
        name_of(encoding_.scalar), is_integer(encoding_.scalar) ? "were clipped" : "became infinite"));
  }
  if (result.coarse) {
    result.warnings.push_back(fmt::format(
        "all values are below {} counts of {:g}, so rounding lost much of them; set output.scale to a smaller count",
        Losses::few_counts, encoding_.scale));
  }
  const Access& input = request_.source;
  constexpr Index decoding_copies = 3;  // As read, as inflated, and as unshuffled.
  if (input.compressed && input.stored_chunk_bytes > request_.budget.host / decoding_copies) {
    result.warnings.push_back(
        fmt::format("the memory limit may have been exceeded, because each compressed chunk of {} is decoded whole; "
                    "give the file smaller chunks with h5repack",
                    format_bytes(input.stored_chunk_bytes)));
  }
}

}  // namespace framepipe

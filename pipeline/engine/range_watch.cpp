#include "pipeline/engine/range_watch.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <optional>

#include "kernels/runtime/shrinking.hpp"
#include "kernels/summary/glance.hpp"

namespace framepipe {
namespace {

using Doubles = std::numeric_limits<double>;

constexpr Index glanced_samples = 8;

double least_safe_input(const Step& step) {
  double least = 0;
  for (const auto& part : step.parts) least = std::max(least, part->traits().least_safe_input);
  return least;
}

/// Even long sums of the squares of these stay finite.
double most_safe_input(Scalar precision) { return precision == Scalar::f32 ? 0x1p40 : 0x1p400; }

template <class T>
double number_at(const std::byte* bytes) {
  T number{};
  std::memcpy(&number, bytes, sizeof number);
  return number;
}

/// A few samples from the middle of one vector in each group, as vectors that count from 0.
View glance_at(const View& view, Index group) {
  const auto middle = [](Range range, Index size) {
    const Index first = range.begin + range.size() / 2;
    return intersect(range, {first, first + size});
  };
  View part = view.slice({middle(view.box.frame, 1), view.box.vector, middle(view.box.sample, glanced_samples)});
  part.box.vector = {0, ceil_div(view.size(Role::vector), group)};
  part.stride.vector *= group;
  return part;
}

}  // namespace

ComputeError out_of_range(const std::string& what, Scalar precision) {
  return ComputeError(fmt::format(
      "{} lie outside the range of {}{} bring the data nearer to 1 with gain or normalize first", what,
      name_of(precision), precision == Scalar::f32 ? "; set precision: float64, or" : ", the highest precision;"));
}

bool may_leave_range(const Step& step) { return least_safe_input(step) > 0; }

bool is_faint(const Context& context, const Step& step, const View& in) {
  const Scalar scalar = in.type.scalar;
  if (context.backend() != Backend::cpu || count(in.box) == 0) return false;
  if (scalar != Scalar::f32 && scalar != Scalar::f64) return false;
  // The terms of a sum, and the state of a narrow filter, lie far below its result.
  const double limit = std::max(0x1p20 * least_result(scalar), 0x1p6 * least_safe_input(step));
  Index faint = 0;
  for (Index i = 0; i < glanced_samples; ++i) {
    const auto point = [&](Range range) { return range.begin + range.size() * (2 * i + 1) / (2 * glanced_samples); };
    const std::byte* value = in.at(point(in.box.frame), point(in.box.vector), point(in.box.sample));
    const double size = std::abs(scalar == Scalar::f32 ? number_at<float>(value) : number_at<double>(value));
    faint += size > 0 && size < limit ? 1 : 0;
  }
  return 4 * faint >= glanced_samples;
}

void RangeWatch::see_input(Context& context, const Step& step, const View& in, FunctionRef<void()> work) {
  if (!may_leave_range(step) || count(in.box) == 0) return work();
  Record& record = record_of(step);
  const Magnitudes safe{least_safe_input(step), most_safe_input(record.precision)};
  std::optional<Glance> glance;
  if (!all_but(Verdict::open, record, in).empty()) glance.emplace(context, glance_at(in, record.group), safe);
  work();
  if (glance) {
    promote(record, in, Verdict::open, Verdict::sound, [&](Flags& found) {
      const Flags seen = std::move(*glance).found();
      for (std::size_t i = 0; i < seen.size(); ++i) found[i] |= seen[i];
    });
  }
  const auto promote_if_found = [&](Verdict from, Verdict to, Magnitudes wanted) {
    promote(record, in, from, to, [&](Flags& found) { search_vectors(context, in, wanted, record.group, found); });
  };
  promote_if_found(Verdict::open, Verdict::tiny, {Doubles::min(), Doubles::max()});
  promote_if_found(Verdict::tiny, Verdict::huge, {safe.most, Doubles::max()});
  promote_if_found(Verdict::tiny, Verdict::sound, safe);
}

void RangeWatch::see_output(Context& context, const Step& step, const View& out) {
  if (!may_leave_range(step) || count(out.box) == 0) return;
  Record& record = record_of(step);
  promote(record, out, Verdict::tiny, Verdict::sound, [&](Flags& found) {
    search_vectors(context, out, {least_result(record.precision), Doubles::max()}, record.group, found);
  });
  // An overflow leaves infinities or, after a transform, nothing but missing values.
  promote(record, out, Verdict::huge, Verdict::sound, [&](Flags& found) {
    Flags infinite = found;
    search_vectors(context, out, {Doubles::infinity(), Doubles::infinity()}, record.group, infinite);
    if (infinite != found) throw out_of_range("results of " + record.name, record.precision);
    search_vectors(context, out, {0, Doubles::max()}, record.group, found);
  });
}

void RangeWatch::finish() const {
  const std::lock_guard lock(mutex_);
  for (const auto& [operation, record] : records_) {
    const auto lost =
        std::ranges::find_if(record.verdicts, [](Verdict own) { return own == Verdict::tiny || own == Verdict::huge; });
    if (lost == record.verdicts.end()) continue;
    const std::string where = record.group == 1 ? fmt::format(" for vector {}", lost - record.verdicts.begin()) : "";
    throw out_of_range("the results of " + record.name + where, record.precision);
  }
}

RangeWatch::Record& RangeWatch::record_of(const Step& step) {
  // A step with missing values may run as its parts, which must share its record.
  const auto& part =
      *std::ranges::find_if(step.parts, [](const auto& own) { return own->traits().least_safe_input > 0; });
  const std::lock_guard lock(mutex_);
  const auto [entry, is_new] = records_.try_emplace(part.get());
  if (is_new) {
    const Index vectors = std::max(step->input().shape.vector, step->output().shape.vector);
    const bool keeps_vectors = step->input().shape.vector == step->output().shape.vector;
    const Index group = keeps_vectors ? ceil_div(vectors, Glance::most_vectors) : vectors;
    entry->second = {part->name(), step->output().type.scalar, group,
                     std::vector(static_cast<std::size_t>(ceil_div(vectors, group)), Verdict::open)};
  }
  return entry->second;
}

RangeWatch::Flags RangeWatch::all_but(Verdict verdict, const Record& record, const View& view) const {
  const Range groups = record.groups_of(view);
  const std::lock_guard lock(mutex_);
  const auto own = std::span(record.verdicts).subspan(groups.begin, groups.size());
  if (std::ranges::find(own, verdict) == own.end()) return {};
  Flags flags(own.size());
  std::ranges::transform(own, flags.begin(), [&](Verdict given) { return given != verdict; });
  return flags;
}

void RangeWatch::promote(Record& record, const View& view, Verdict from, Verdict to, FunctionRef<void(Flags&)> search) {
  const Flags before = all_but(from, record, view);
  if (before.empty()) return;
  Flags found = before;
  search(found);
  const std::lock_guard lock(mutex_);
  Verdict* own = record.verdicts.data() + record.groups_of(view).begin;
  for (std::size_t i = 0; i < found.size(); ++i) own[i] = found[i] != before[i] ? std::max(own[i], to) : own[i];
}

}  // namespace framepipe

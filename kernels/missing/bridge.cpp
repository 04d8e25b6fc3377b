#include "kernels/missing/bridge.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/missing/offsets.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

/// The segments of the lines of a view.
struct Bridge::Survey {
  Survey(Context& context, const View& block, Role role) : view(block), along(role) {
    constexpr Index most_segments = 1024;  // One thread links them.
    const Index points = view.size(along);
    const Index length = std::max<Index>(context.backend() == Backend::cpu ? 256 : 64, ceil_div(points, most_segments));
    segments = {nullptr, count(view.box) / points, ceil_div(points, length), length, points, view.stride[along] == 1};
    segments.all = context.scratch<gaps::Segment>(segments.size());
    auto* shared = context.scratch<gaps::Findings>(1);
    context.fill_bytes(shared, 0, sizeof findings);
    with_precision(view.type.scalar, [&]<class T>(T) {
      run_items(context, gaps::SurveySegments<T>{{view, along}, segments}, length);
      run_items(context, gaps::LinkSegments<T>{{view, along}, segments, shared}, segments.per_line);
    });
    context.download(&findings, shared, sizeof findings);
  }

  std::vector<Knots> extents(Context& context) const {
    const ScratchScope scope(context);
    auto* listed = context.scratch<Knots>(segments.lines);
    with_precision(view.type.scalar, [&]<class T>(T) {
      run_items(context, gaps::ListExtents<T>{{{view, along}, segments}, listed}, 1);
    });
    std::vector<Knots> result(static_cast<std::size_t>(segments.lines));
    context.download(result.data(), listed, segments.lines * Index{sizeof(Knots)});
    return result;
  }

  Position position(std::size_t line, Index point) const {
    const auto [outer, inner] = roles_across(view, along);
    Position at = corner(view.box);
    at[outer] += static_cast<Index>(line) / view.size(inner);
    at[inner] += static_cast<Index>(line) % view.size(inner);
    at[along] = point;
    return at;
  }

  bool any_missing() const { return findings.gaps != 0 || findings.empty != 0; }

  View view;
  Role along;
  gaps::Segments segments{};
  gaps::Findings findings;
  const Knots* beyond = nullptr;  ///< In the back end's memory, if any line has a value there.
  float* offsets = nullptr;       ///< Likewise, if lines are to lose them.
};

std::vector<LineExtent> extents_of(Context& context, const View& block, Role along) {
  const ScratchScope scope(context);
  const Bridge::Survey survey(context, block, along);
  std::vector<LineExtent> lines;
  for (const Knots& values : survey.extents(context)) {
    lines.push_back({survey.position(lines.size(), block.box[along].begin), values});
  }
  return lines;
}

Bridge::Bridge(Context& context, const Bridging& bridging, const View& in, const Suspects& suspects, Index length)
    : context_(context), bridging_(bridging), in_(in), length_(length) {
  constexpr std::size_t most_surveys = 8;  // Each waits for the GPU.
  const bool takes_offsets = bridging.ignores_offsets && in.type.scalar == Scalar::f32;
  const bool across = bridging.along == Role::vector;
  // Across vectors, the neighbours of the suspects have the values to start from. But an offset comes off all of a
  // line.
  const Range span = across && takes_offsets ? in.box.vector : suspects.span();
  const Suspects surveyed = across || bridging.across_vectors
                                ? Suspects(intersect(in.box.vector, {span.begin - 1, span.end + 1}))
                                : suspects.coarsened(most_surveys);
  for (const Range vectors : surveyed.ranges()) {
    Survey survey(context, in.slice(with_range(in.box, Role::vector, vectors)), bridging.along);
    if (!survey.any_missing()) continue;
    if (takes_offsets) survey.offsets = context.scratch<float>(survey.segments.lines * in.type.parts());
    surveys_.push_back(survey);
  }
}

Bridge::~Bridge() = default;

bool Bridge::any_missing() const { return !surveys_.empty(); }

void Bridge::look_beyond(FindKnots find) {
  for (Survey& survey : surveys_) {
    const Range points = survey.view.box[bridging_.along];
    const bool open = survey.findings.open_end != 0 || (survey.findings.empty != 0 && !bridging_.skips_empty);
    if (!open || points == Range{0, length_}) continue;
    const std::vector<Knots> inside = survey.extents(context_);
    std::vector<Knots> beyond(inside.size());
    bool found = false;
    const auto look = [&](Knot Knots::*end, Index edge, Index start) {
      if (start < 0 || start == length_) return;
      std::vector<std::size_t> lines;
      std::vector<Position> starts;
      for (std::size_t line = 0; line < inside.size(); ++line) {
        const Knot& nearest = inside[line].*end;
        if (nearest.point == edge || (!nearest.found() && bridging_.skips_empty)) continue;
        lines.push_back(line);
        starts.push_back(survey.position(line, start));
      }
      if (lines.empty()) return;
      const std::vector<Knot> knots = find(starts, start > edge);
      for (std::size_t i = 0; i < lines.size(); ++i) found |= (beyond[lines[i]].*end = knots[i]).found();
    };
    look(&Knots::first, points.begin, points.begin - 1);
    look(&Knots::last, points.end - 1, points.end);
    if (!found) continue;
    auto* uploaded = context_.scratch<Knots>(survey.segments.lines);
    context_.upload(uploaded, beyond.data(), survey.segments.lines * Index{sizeof(Knots)});
    survey.beyond = uploaded;
  }
}

bool Bridge::changes_values() const {
  return std::any_of(surveys_.begin(), surveys_.end(), [&](const Survey& survey) {
    return survey.findings.gaps != 0 || survey.beyond != nullptr || bridging_.across_vectors || bridging_.empty_value;
  });
}

void Bridge::subtract_offsets(const View& copy) const {
  for (const Survey& survey : surveys_) {
    if (survey.offsets == nullptr) continue;
    const ScratchScope scope(context_);
    const gaps::OffsetLines lines{{copy.slice(survey.view.box), survey.along},
                                  survey.segments,
                                  context_.scratch<gaps::Extremes>(survey.segments.size() * copy.type.parts()),
                                  survey.offsets};
    run_items(context_, gaps::FindExtremes{lines}, survey.segments.length);
    run_items(context_, gaps::ChooseOffsets{lines}, survey.segments.per_line);
    run_items(context_, gaps::SubtractOffsets{lines}, survey.segments.length);
  }
}

void Bridge::move_states(std::byte* states, Index state_bytes, double sign) const {
  if (states == nullptr || !changes_values()) return;
  const Index numbers = state_bytes / Index{sizeof(double)};
  const auto per_line = [&](const Box& box) { return with_range(box, bridging_.along, {0, 1}); };
  View all = dense_view(states, {Scalar::f64}, per_line(in_.box), in_.order);
  for (const Role role : all_roles) all.stride[role] *= numbers;
  for (const Survey& survey : surveys_) {
    if (survey.offsets == nullptr) continue;
    const Lines<double> lines = lines_of<double>(all.slice(per_line(survey.view.box)), survey.along);
    run_items(context_, gaps::MoveStates{lines, numbers / in_.type.parts(), in_.type.parts(), survey.offsets, sign}, 1);
  }
}

void Bridge::fill(const View& copy) const {
  const double empty_value = bridging_.empty_value.value_or(missing_value<double>());
  for (const Survey& survey : surveys_) {
    with_precision(copy.type.scalar, [&]<class T>(T) {
      const gaps::SegmentEnds<T> lines{{copy.slice(survey.view.box), survey.along}, survey.segments};
      run_items(context_, gaps::FillGaps<T>{lines, survey.beyond, survey.offsets, bridging_.holds, empty_value},
                survey.segments.length);
    });
  }
}

View Bridge::bridged() const {
  if (!changes_values()) return in_;
  const View copy = scratch_view(context_, in_.type, in_.box, in_.order);
  copy_view(context_, in_, copy);
  subtract_offsets(copy);
  fill(copy);
  if (!bridging_.across_vectors) return copy;
  Suspects empty;
  for (const Survey& survey : surveys_) {
    if (survey.findings.empty != 0) empty.add(survey.view.box.vector);
  }
  if (!empty.any()) return copy;
  const ScratchScope scope(context_);
  Bridge(context_, {.along = Role::vector}, copy, empty, copy.size(Role::vector)).fill(copy);
  return copy;
}

void Bridge::restore(const View& out) const {
  if (!bridging_.restores) return;
  const Role along = bridging_.along;
  const Index per_vector = bridging_.delays.size() > 1 ? 1 : 0;
  for (const Survey& survey : surveys_) {
    const View marked = out.slice(with_range(survey.view.box, along, out.box[along]));
    const auto [outer, inner] = roles_across(survey.view, along);
    const Index per_outer = outer == Role::vector ? per_vector : 0, per_inner = inner == Role::vector ? per_vector : 0;
    with_precision(out.type.scalar, [&]<class T>(T) {
      const gaps::RestoreMarks<T> job{{survey.view, along},
                                      survey.segments,
                                      {marked, along},
                                      survey.beyond,
                                      bridging_.ratio,
                                      context_.table(bridging_.delays) + per_vector * marked.box.vector.begin,
                                      per_outer,
                                      per_inner};
      run_items(context_, job, survey.segments.length);
    });
  }
}

void add_offsets_back(Context& context, const Call& call, Role along, const View& to, Role to_along, Index factor) {
  if (!call.missing || call.in.data == call.raw.data || call.in.type.scalar != Scalar::f32) return;
  run_items(context, gaps::AddOffsets{{call.raw, along}, {call.in, along}, {to, to_along}, static_cast<float>(factor)},
            16);
}

}  // namespace framepipe

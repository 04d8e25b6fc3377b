#include "pipeline/engine/fan_out.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace framepipe {
namespace {

/// Widens the margins to those of a few points of one branch.
void probe_margins(Cells& cells, const Branch& branch, Role role) {
  constexpr Index probes = 8;
  constexpr double rounding = 2;
  const Track& track = branch.tracks[role];
  const bool in_step = track.role && std::fmod(track.slope, static_cast<double>(cells.width)) == 0;
  for (Index i = 0; i <= probes; ++i) {
    const Index point = track.points.begin + (track.points.size() - 1) * i / probes;
    const Range needed = branch.needed_at(role, point);
    // The least that a block with this point holds.
    const Index cell = cells.holding(track.at(point));
    const Range held = in_step
                           ? Range{cells.edge(cell), cells.edge(cell + 1)}
                           : Range{std::llround(track.at(point) + rounding), std::llround(track.at(point) - rounding)};
    cells.before = std::max(cells.before, held.begin - needed.begin);
    cells.after = std::max(cells.after, needed.end - held.end);
  }
}

Cells cells_along(const std::vector<Branch>& branches, Role role, bool cut, bool all) {
  const Index length = branches.front().plan.request.stored.shape[role];
  Cells cells{.width = cut ? 1 : length, .wanted = {0, 1}};
  cells.reach = all ? Range{0, length} : branches.front().needed[role];
  for (const Branch& branch : branches) {
    cells.reach = hull(cells.reach, branch.needed[role]);
    const Track& track = branch.tracks[role];
    if (!track.role || std::llround(track.slope) <= cells.width) continue;
    cells.width = std::llround(track.slope);
    cells.offset = std::llround(track.origin - track.slope / 2) % cells.width;
    if (cells.offset > 0) cells.offset -= cells.width;
  }
  if (!cut) return cells;
  cells.size = ceil_div(length - cells.offset, cells.width);
  cells.wanted = cells.of(branches.front().tracks[role]);
  for (const Branch& branch : branches) {
    cells.wanted = hull(cells.wanted, cells.of(branch.tracks[role]));
    probe_margins(cells, branch, role);
  }
  return cells;
}

}  // namespace

Index Cells::holding(double place) const {
  const double cell = std::floor((place - static_cast<double>(offset)) / static_cast<double>(width));
  return std::clamp<Index>(std::llround(cell), 0, size - 1);
}

Range Cells::of(const Track& track) const {
  return {holding(track.at(track.points.begin)), holding(track.at(track.points.end - 1)) + 1};
}

Index Cells::first_point(const Track& track, Index cell) const {
  if (cell <= wanted.begin || cell >= wanted.end) return cell <= wanted.begin ? track.points.begin : track.points.end;
  const double point = std::ceil((static_cast<double>(edge(cell)) - track.origin) / track.slope);
  return std::clamp<Index>(std::llround(point), track.points.begin, track.points.end);
}

std::shared_ptr<FanOut> FanOut::make(std::vector<Branch> branches, const PerRole<bool>& cut, bool all) {
  PerRole<Cells> cells;
  Shape shape;
  for (const Role role : all_roles) {
    cells[role] = cells_along(branches, role, cut[role], all);
    shape[role] = cells[role].size;
  }
  return std::make_shared<FanOut>(std::move(branches), cells, shape);
}

FanOut::FanOut(std::vector<Branch> branches, const PerRole<Cells>& cells, const Shape& shape)
    : Operation("the outputs together", branches.front().plan.request.stored, {shape, {Scalar::u8}},
                {.needs = {Need::margin, Need::margin, Need::margin}, .cost = 0}),
      branches_(std::move(branches)),
      cells_(cells) {}

Box FanOut::input_box(const Box& out) const {
  Box in;
  for (const Role role : all_roles) {
    const Cells& own = cells_[role];
    in[role] = intersect({own.edge(out[role].begin) - own.before, own.edge(out[role].end) + own.after}, own.reach);
  }
  return in;
}

Box FanOut::box_of(const Branch& branch, const Box& cells) const {
  Box box = branch.sweep.box;
  for (const Role role : all_roles) {
    const Track& track = branch.tracks[role];
    const Range points{cells_[role].first_point(track, cells[role].begin),
                       cells_[role].first_point(track, cells[role].end)};
    if (points.empty()) return {};
    if (track.role) box[*track.role] = points;
  }
  return box;
}

Box FanOut::largest_box(const Branch& branch, const Shape& cells) const {
  Shape shape = shape_of(branch.sweep.box);
  for (const Role role : all_roles) {
    const Track& track = branch.tracks[role];
    if (!track.role || cells[role] >= cells_[role].wanted.size()) continue;
    const double points = std::ceil(static_cast<double>(cells[role] * cells_[role].width) / track.slope);
    shape[*track.role] = std::min<Index>(std::llround(points), track.points.size());
  }
  return middle_tile(branch.sweep.box, shape);
}

Index FanOut::scratch_bytes(Backend /*backend*/, const Shape& /*in*/, const Shape& out) const {
  Index bytes = 0;
  for (const Branch& branch : branches_) bytes = std::max(bytes, branch.block_bytes(largest_box(branch, out)));
  return bytes;
}

double FanOut::seconds(const Shape& cells) const {
  double all = 0;
  for (const Branch& branch : branches_) {
    const Box box = largest_box(branch, cells);
    all += branch.block_seconds(box) * static_cast<double>(count(branch.sweep.box)) / static_cast<double>(count(box));
  }
  const Box wanted{cells_.frame.wanted, cells_.vector.wanted, cells_.sample.wanted};
  return all * static_cast<double>(count(cells)) / static_cast<double>(count(wanted));
}

void FanOut::settle(Pass& shared, Index sinks_at_once) {
  const Backend backend = branches_.front().plan.request.backend;
  const double with_tiles = backend == Backend::cpu ? 1.5 : 1;
  const double share =
      with_tiles * static_cast<double>(scratch_bytes(backend, {}, shared.block)) / static_cast<double>(shared.bytes);
  const auto lane_bytes = static_cast<Index>(std::min(share, 1.0) * static_cast<double>(shared.lane_bytes));
  shared.lane_bytes -= lane_bytes;
  for (Branch& branch : branches_) {
    Pass& pass = branch.plan.passes.front();
    const Box box = largest_box(branch, shared.block);
    branch.plan.request.budget.sink_cache /= sinks_at_once;
    pass.lanes = shared.lanes;
    pass.lane_bytes = lane_bytes;
    pass.block = shape_of(branch.gathers() ? branch.strip_of(box) : box);
    // The search for the ends of gaps goes in steps of a block.
    for (const Role role : all_roles) {
      const std::optional<Role> along = branch.tracks[role].role;
      if (!along) continue;
      const auto blocks = static_cast<std::uint64_t>(branch.sweep.box[*along].size() / box[*along].size());
      pass.cut.halvings[role] = pass.cut.halvings[*along] = static_cast<Index>(std::bit_width(blocks)) - 1;
    }
  }
}

}  // namespace framepipe

#include "pipeline/library/stretches.hpp"

#include "pipeline/batch/output_signal.hpp"
#include "pipeline/batch/series_run.hpp"

namespace framepipe {
namespace {

/// Moves the blocks of one stretch after another to their place in the whole result.
class PlacingSink final : public Sink {
 public:
  explicit PlacingSink(Sink& sink) : sink_(sink) {}

  void move_by(Role role, Index shift) {
    role_ = role;
    shift_ = shift;
  }
  void begin(const Shape& block, Index cache_bytes) override {
    if (!std::exchange(begun_, true)) sink_.begin(block, cache_bytes);
  }
  void write(const View& from) override {
    View moved = from;
    moved.box[role_] = {from.box[role_].begin + shift_, from.box[role_].end + shift_};
    sink_.write(moved);
  }
  void commit(const std::vector<SideArray>& side_arrays) override { sink_.commit(side_arrays); }

 private:
  Sink& sink_;
  Role role_ = Role::sample;
  Index shift_ = 0;
  bool begun_ = false;
};

}  // namespace

const PathPattern& Stretches::one_output() {
  static const PathPattern pattern{"result.h5", ".h5"};
  return pattern;
}

Stretches::Stretches(const Config& config, const Series& series) : plan_(config, series, one_output(), 0) {
  if (plan_.points(0) == 0) throw UsageError("the result has no points; give a longer recording");
  signal_ = output_signal(plan_, 0);
}

std::vector<SideArray> Stretches::compute(Executor& executor, const Series& series, const WantedPart& to) const {
  Journal& journal = executor.journal();
  Index bytes = 0;
  for (const Part& part : series.parts) {
    journal.record(gaps_inside(part));
    bytes += part.bytes;
  }
  journal.tell([&](Monitor& monitor) { monitor.begin(1, bytes); });
  executor.start(chain(), 1, 1);

  const std::string& name = series.parts.front().path;
  const Box& wanted = to.wanted;
  const bool all = wanted == whole(signal_.shape());
  OpenParts parts(series, to.scratch_folder);
  PlacingSink sink(to.sink);
  Tables tables;
  for (const Share& share : plan_.shares(0)) {
    const StretchPlan& stretch = *share.plan;
    const Role role = stretch.role();
    const Index shift = share.at - share.points.begin;
    const Range points = intersect(share.points, {wanted[role].begin - shift, wanted[role].end - shift});
    if (points.empty()) continue;
    const Line& line = stretch.line();
    JoinedSource source(parts, series, stretch, line, stretch.needed_samples(points));
    const Computation job{
        stretch.chain(), source, to.encoding, to.access, to.scratch_folder, with_range(wanted, role, points)};
    const double part_bytes =
        static_cast<double>(bytes) * static_cast<double>(points.size()) / static_cast<double>(wanted[role].size());
    sink.move_by(role, shift);
    warn_if_short(journal, series, stretch);
    if (stretch.shortfall().empty()) journal.note(name, stretch.chain().notes());
    std::optional<RunRecord> run =
        executor.execute({name, part_bytes, job, [&] { return stretch.exact_chain(line); }}, sink, [] {});
    if (!run) continue;
    if (!stretch.shortfall().empty()) run->result.warnings.clear();  // They would blame the input.
    if (all) tables.add(stretch, std::move(run->result.side_arrays));
    journal.record(std::move(*run));
  }
  return tables.joined();
}

}  // namespace framepipe

#include "pipeline/library/stretches.hpp"

#include "pipeline/batch/holes.hpp"
#include "pipeline/batch/output_signal.hpp"
#include "pipeline/batch/rivals.hpp"

namespace framepipe {
namespace {

SeriesPlan planned(const Config& config, const Series& series) {
  try {
    return {config, series, Stretches::one_output(), 0};
  } catch (const NothingInLine& error) {
    TimeSpan span;
    span.add(series);
    throw span.explain(error);
  }
}

}  // namespace

const PathPattern& Stretches::one_output() {
  static const PathPattern pattern{"result.h5", ".h5"};
  return pattern;
}

Stretches::Stretches(const Config& config, const Series& series) : plan_(planned(config, series)) {
  if (plan_.points(0) == 0) throw UsageError("the result has no points; give a longer recording");
  if (plan_.has_tail()) {
    Recipe all = plan_.longest_stretch().line().recipe;
    const Recipe tail = plan_.tail(0).recipe;
    all.chain.append(tail.chain);
    with_tail_ = {std::move(all.chain), tail.output, plan_.settings()};
  }
  signal_ = with_tail_ ? with_tail_->chain.signal() : output_signal(plan_, 0);
}

std::vector<SideArray> Stretches::compute(Executor& executor, const Series& series, const WantedPart& to) const {
  Journal& journal = executor.journal();
  const Cutout& result = plan_.cutout(0);
  for (const Part& part : series.parts) journal.record(gaps_inside(part));
  for (const Warning& warning : plan_.warnings()) journal.warn(warning.input, warning.text);
  journal.tell([&](Monitor& monitor) { monitor.begin(1, static_cast<Index>(result.input_bytes)); });
  executor.start(chain(), 1, 1);

  OpenParts parts(series, to.scratch_folder);
  const SeriesReading from{executor, plan_, series, parts};
  if (plan_.has_tail()) return Tails(from, {0}).compute(0, to);
  if (!result.holes().empty() && is_integer(to.encoding.scalar)) throw UsageError(no_integers_in_gaps);
  Tables tables;
  compute_shares(from, result.shares, result.input_bytes, to, to.wanted == whole(signal_.shape()) ? &tables : nullptr);
  for (const Range hole : result.holes()) {
    const Box box = intersect(to.wanted, with_range(to.wanted, Role::sample, hole));
    write_missing(to.sink, {to.encoding.scalar, signal_.type.complex}, signal_.order(), box, shape_of(to.wanted));
  }
  return tables.joined();
}

}  // namespace framepipe

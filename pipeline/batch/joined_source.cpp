#include "pipeline/batch/joined_source.hpp"

#include <algorithm>

#include "base/compute_error.hpp"
#include "base/parallel.hpp"
#include "pipeline/batch/dense_pieces.hpp"
#include "pipeline/batch/holes.hpp"
#include "pipeline/batch/spilled.hpp"

namespace framepipe {
namespace {

Access access_of(const Series& series, const Stretch& stretch) {
  for (const Piece& piece : stretch.pieces) {
    if (series.part(piece.part).access.compressed) return series.part(piece.part).access;
  }
  const Part& first = series.part(stretch.pieces.front().part);
  for (const Role role : first.form->order()) {
    if (role == Role::sample) break;
    // Each row of the recording passes through all its files.
    if (first.form->axes[role].size > 1) return {.chunk = {1, 1, std::max<Index>(first.axis().size, 2)}};
  }
  return {.chunk = first.access.chunk};
}

}  // namespace

OpenParts::OpenParts(const Series& series, std::string scratch) : series_(series), scratch_(std::move(scratch)) {
  // Open files share the cache of decoded chunks, so those that need one are few.
  const bool large = std::ranges::any_of(
      series.parts, [](const Part& part) { return part.access.compressed || part.access.sequential; });
  most_open_ = std::min<std::size_t>(large ? 3 : 64, series.parts.size());
}

std::shared_ptr<Source> OpenParts::open(Index place) {
  const std::scoped_lock lock(mutex_);
  const auto found = std::ranges::find_if(open_, [&](const auto& entry) { return entry.first == place; });
  if (found != open_.end()) {
    std::rotate(found, found + 1, open_.end());
    return open_.back().second;
  }
  const Part& part = series_.part(place);
  std::shared_ptr<Source> source = part.recording ? part.recording : open_input(part.path, part.resolved->options);
  part.require_unchanged();
  if (part.access.sequential) source = spilled(*source, scratch_);
  source->set_cache(cache_bytes_ / static_cast<Index>(most_open_));
  // An open HDF5 file takes half a megabyte, which pays only in a run that comes back to the files again and again.
  const bool returns = ++openings_ > 3 * series_.size();
  const auto few = 4 + static_cast<std::size_t>(thread_limit());
  if (open_.size() >= (returns ? most_open_ : std::min(few, most_open_))) open_.pop_front();
  open_.emplace_back(place, source);
  return source;
}

void OpenParts::read(const Piece& piece, Index first_sample, const View& into) {
  const Part& part = series_.part(piece.part);
  try {
    const std::shared_ptr<Source> source = open(piece.part);
    const Index origin = piece.samples.begin - first_sample - piece.in_file.begin;
    transfer_densely(into, Role::sample, origin, Transfer::read, part.access.compressed,
                     [&](const View& dense) { source->read(dense); });
    // Outputs appear before the last read, so this cannot wait until the end.
    part.require_unchanged();
  } catch (const ComputeError&) {
    throw;
  } catch (const RunError& error) {
    throw PartFault(error.what(), part.path);
  }
}

JoinedSource::JoinedSource(OpenParts& parts, const Series& series, const StretchPlan& plan, const Line& line,
                           Range needed)
    : parts_(parts),
      stretch_(plan.stretch()),
      first_sample_(line.first_sample),
      signal_(line.signal),
      decoding_(*series.part(stretch_.pieces.front().part).decoding),
      access_(access_of(series, stretch_)) {
  const bool answerable = plan.shortfall().empty();
  if (answerable) present_ = {stretch_.samples().begin - first_sample_, stretch_.samples().end - first_sample_};
  const bool has_missing = !answerable || (present_.begin > 0 && needed.begin < stretch_.samples().begin);
  if (has_missing && is_integer(signal_.type.scalar)) {
    widened_.emplace(signal_).type.scalar = exact_precision(signal_.type.scalar);
  }
}

void JoinedSource::read(const View& into) {
  const auto slice = [&](Range samples) {
    Box box = into.box;
    box.sample = intersect(box.sample, samples);
    return into.slice(box);
  };
  if (present_.empty()) return mark_missing(into);
  if (into.box.sample.begin < present_.begin) mark_missing(slice({0, present_.begin}));
  const Range places =
      stretch_.pieces_holding({into.box.sample.begin + first_sample_, into.box.sample.end + first_sample_});
  for (Index place = places.begin; place < places.end; ++place) {
    const Piece& piece = stretch_.piece(place);
    parts_.read(piece, first_sample_, slice({piece.samples.begin - first_sample_, piece.samples.end - first_sample_}));
  }
}

}  // namespace framepipe

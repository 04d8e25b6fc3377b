#include "pipeline/batch/part.hpp"

#include <cmath>

#include "base/setting.hpp"
#include "io/claims/series.hpp"
#include "io/recordings.hpp"
#include "pipeline/batch/journal.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

void add_value(const StoredValue& value, Fingerprint& digest) {
  for (const double number : value.numbers) digest.add_real(number);
  for (const double number : value.imaginary) digest.add_real(number);
  for (const std::string& text : value.texts) digest.add(text);
  digest.add(value.unit).add(std::ssize(value.numbers));
}

void set_sample_dimension(Signal& signal, Index size) {
  for (Dimension& dimension : signal.dimensions) {
    if (dimension.role == Role::sample) dimension.size = size;
  }
}

}  // namespace

Part::Part(const Config& config, std::string file, std::optional<Index> known_bytes)
    : path(std::move(file)), name(stem_of(path)) {
  Input input(config, path);
  bytes = known_bytes ? *known_bytes : recording_bytes(path);
  files.emplace_back(path, input.stamp);
  for (const std::string& other : input.recording->facts().other_files) files.emplace_back(other, stamp_of(other));
  access = input.recording->access();
  stored_type = input.recording->facts().dataset.dtype;

  reading = Fingerprint().add(to_yaml(input.resolved.keys)).value();
  own_digest = Fingerprint().add_file(path, input.stamp).add_digest(reading).value();
  describe(input.recording->signal(), input.recording->decoding(), std::move(input.resolved));
  if (!times.step && times.unit == "s") {
    times.breaks = claims::pauses_in(times.coordinates.list(), form->clock_tolerance.value_or(0));
  }
  recording = std::move(input.recording);
  opened_ = input.files;
  opened_files_ = files.size();
  take_values(config);
}

void Part::describe(Signal own, Decoding own_decoding, ResolvedInput input) {
  start_time = std::exchange(own.start_time, {});
  times = std::exchange(own.axes.sample, {});
  history = std::exchange(own.history, {});
  set_sample_dimension(own, 1);
  form = std::make_shared<const Signal>(std::move(own));
  decoding = std::make_shared<const Decoding>(std::move(own_decoding));
  resolved = std::make_shared<const ResolvedInput>(std::move(input));
}

void Part::share_with(const Part& other) {
  if (*form == *other.form) form = other.form;
  if (*decoding == *other.decoding) decoding = other.decoding;
  if (reading == other.reading && resolved->options == other.resolved->options) resolved = other.resolved;
}

Axis Part::unbroken_axis() const {
  return {times.size, times.start, times.step, times.unit, times.coordinates, {}, times.regridded};
}

Signal Part::signal() const {
  Signal all = *form;
  all.start_time = start_time;
  all.axes.sample = unbroken_axis();
  all.history = history;
  set_sample_dimension(all, times.size);
  return all;
}

void Part::take_values(const Config& config) {
  Fingerprint used = opened_;
  files.resize(opened_files_);
  Fingerprint values;
  const Lookup lookup = lookup_in(path, used);
  try {
    config.look_up_values(*resolved, [&](const Reference& reference) {
      StoredValue value = lookup(reference);
      add_value(value, values);
      if (!reference.file.empty()) files.emplace_back(reference.file, stamp_of(reference.file));
      return value;
    });
  } catch (const UsageError&) {
    values.add("unusable");  // The file then is planned apart from the others, which reports the mistake.
  }
  stage_values = values.value();
  digest = used.add_digest(reading).value();
}

Part Part::for_config(const Config& config) const {
  Part copy = *this;
  copy.take_values(config);
  return copy;
}

Part PartOpener::open(const Config& config, const std::string& path, Journal& journal) {
  if (const auto found = kept_.find(path); found != kept_.end()) {
    Part part = found->second.first.for_config(config);
    if (--found->second.second == 0) kept_.erase(found);
    return part;
  }
  Part part(config, path);
  part.tell_notes(journal);
  part.recording = nullptr;
  part.times.coordinates = stamps_.keep(part.times.coordinates);
  if (last_.form) part.share_with(last_);
  last_ = part;
  if (outputs_ > 1) kept_.try_emplace(path, part, outputs_ - 1);
  return part;
}

void Part::tell_notes(Journal& journal) const {
  const InputFacts& facts = recording->facts();
  if (!facts.truncation.empty()) journal.warn(path, facts.truncation);
  journal.note(path, facts.notes);
}

void Part::require_unchanged() const {
  for (const auto& [file, stamp] : files) {
    if (access.sequential || stamp_of(file).has_size_and_time_of(stamp)) continue;
    throw RunError(file + " changed while it was being read; wait until it is complete, then use " + setting("resume"));
  }
}

double Part::tolerance() const { return form->clock_tolerance.value_or(std::abs(axis().step.value_or(0)) / 2); }

}  // namespace framepipe

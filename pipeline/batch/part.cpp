#include "pipeline/batch/part.hpp"

#include <cmath>

#include "base/setting.hpp"
#include "io/claims/series.hpp"
#include "io/recordings.hpp"
#include "pipeline/batch/paths.hpp"

namespace framepipe {
namespace {

void add_value(const StoredValue& value, Fingerprint& digest) {
  for (const double number : value.numbers) digest.add_real(number);
  for (const double number : value.imaginary) digest.add_real(number);
  for (const std::string& text : value.texts) digest.add(text);
  digest.add(value.unit).add(std::ssize(value.numbers));
}

}  // namespace

Part::Part(const Config& config, std::string file) : path(std::move(file)), name(stem_of(path)) {
  Input input(config, path);
  bytes = recording_bytes(path);
  files.emplace_back(path, input.stamp);
  for (const std::string& other : input.recording->facts().other_files) files.emplace_back(other, stamp_of(other));
  signal = input.recording->signal();
  if (Axis& times = signal.axes.sample; !times.step && times.unit == "s") {
    times.breaks = claims::pauses_in(times.coordinates.list(), signal.clock_tolerance.value_or(0));
  }
  if (!signal.axes.sample.breaks.empty()) broken_axis = signal.axes.sample;
  signal.axes.sample.breaks = {};
  decoding = input.recording->decoding();
  access = input.recording->access();
  stored_type = input.recording->facts().dataset.dtype;

  reading = Fingerprint().add(to_yaml(input.resolved.keys)).value();
  own_digest = Fingerprint().add_file(path, input.stamp).add_digest(reading).value();
  resolved = std::move(input.resolved);
  recording = std::move(input.recording);
  opened_ = input.files;
  opened_files_ = files.size();
  take_values(config);
}

void Part::take_values(const Config& config) {
  Fingerprint used = opened_;
  files.resize(opened_files_);
  Fingerprint values;
  const Lookup lookup = lookup_in(path, used);
  try {
    config.look_up_values(resolved, [&](const Reference& reference) {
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

Part SharedParts::open(const Config& config, const std::string& path) {
  if (const auto found = kept_.find(path); found != kept_.end()) {
    Part part = found->second.first.for_config(config);
    if (--found->second.second == 0) kept_.erase(found);
    return part;
  }
  Part part(config, path);
  if (outputs_ > 1) kept_.try_emplace(path, part, outputs_ - 1).first->second.first.recording = nullptr;
  return part;
}

void Part::require_unchanged() const {
  for (const auto& [file, stamp] : files) {
    if (access.sequential || stamp_of(file).has_size_and_time_of(stamp)) continue;
    throw RunError(file + " changed while it was being read; wait until it is complete, then use " + setting("resume"));
  }
}

double Part::tolerance() const { return signal.clock_tolerance.value_or(std::abs(axis().step.value_or(0)) / 2); }

}  // namespace framepipe

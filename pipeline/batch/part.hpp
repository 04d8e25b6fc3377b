// What a batch knows of one input file.
#pragma once

#include <map>

#include "include/framepipe/framepipe.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/batch/lineage.hpp"
#include "pipeline/batch/stamp_store.hpp"

namespace framepipe {

class Journal;

/// An archive has many thousands, so what they have in common is shared.
struct Part {
  Part() = default;
  /// Opens the file, and reads the values that the config takes from it. Measuring a folder takes a walk through it.
  Part(const Config& config, std::string file, std::optional<Index> known_bytes = {});
  /// The same for another config that reads its input alike, without opening it again.
  Part for_config(const Config& config) const;

  void describe(Signal own, Decoding own_decoding, ResolvedInput input);
  /// Gives up its copies of what the other has too.
  void share_with(const Part& other);

  const Axis& axis() const { return times; }
  // These leave out the breaks, which each stretch would copy.
  Axis unbroken_axis() const;
  Signal signal() const;
  Moment moment(Index sample) const { return {start_time, times.coordinate(sample)}; }
  /// Where the sample after the last one is expected.
  Moment end() const { return {start_time, times.coordinate(times.size - 1) + times.step.value_or(0)}; }
  /// How far its clock may be off without a gap, in the unit of the axis.
  double tolerance() const;
  /// What its driver has to say, while `recording` is open.
  void tell_notes(Journal& journal) const;
  /// Throws RunError if one of its files is no longer as it was opened.
  void require_unchanged() const;

  std::string path;
  /// By which lineages know it: the stem, and the start too where outputs go by time and stems may repeat.
  std::string name;
  Index bytes = 0;
  std::vector<std::pair<std::string, FileStamp>> files;  ///< Itself, then the others that it is read through.
  std::optional<std::int64_t> start_time;
  Axis times;  ///< Along `sample`.
  std::vector<std::string> history;
  std::shared_ptr<const Signal> form;  ///< The signal less those three.
  std::shared_ptr<const Decoding> decoding;
  std::shared_ptr<const ResolvedInput> resolved;
  Access access;
  std::string stored_type;  ///< `form->type` is wider if the file has values that were never written.

  Digest reading = 0;       ///< Of the config's `input` section.
  Digest stage_values = 0;  ///< Of what the stages take from this file.
  Digest own_digest = 0;    ///< Of `reading` and its stamp.
  Digest digest = 0;        ///< Likewise, with the stamps of all other files that are read on its behalf.

  std::shared_ptr<InputSource> recording;  ///< Closed again in a continuous recording, which may have thousands.
  std::shared_ptr<const Lineage> earlier;  ///< Under --resume, that of its existing output.
  std::string earlier_path;                ///< Of that output, if it is named by a time.
  std::optional<Gap> gap_before;           ///< If its series goes on across one.
  bool odd_name = false;                   ///< Whether its name is unlike those of most other inputs.
  bool follows_hole = false;               ///< Whether the file before it, by name, cannot be read or joined.

 private:
  void take_values(const Config& config);

  // Before the stages' values were read.
  Fingerprint opened_;
  std::size_t opened_files_ = 0;
};

/// Opens each input of a continuous recording once for all the outputs of a config, which ask in turn.
class PartOpener {
 public:
  explicit PartOpener(std::size_t outputs = 1, StampStore stamps = {0, ""})
      : outputs_(outputs), stamps_(std::move(stamps)) {}
  /// The file is closed again. Its notes go to the journal.
  Part open(const Config& config, const std::string& path, Journal& journal);

 private:
  std::size_t outputs_;
  StampStore stamps_;
  Part last_;
  std::map<std::string, std::pair<Part, std::size_t>> kept_;  ///< Each with how many are yet to ask.
};

}  // namespace framepipe

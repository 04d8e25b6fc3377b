// What the Python module needs of the public classes beyond their promised members.
#pragma once

#include "pipeline/library/on_array.hpp"

namespace framepipe {

struct Internals {
  static Pipeline from_yaml(const std::string& text);
  /// `section` is empty, or ends in a dot.
  static Pipeline with(const Pipeline& pipeline, const std::string& section, const Options& keys) {
    return pipeline.with(section, keys);
  }
  /// The input of the first, the stages of both, and the precision and output of the second where it has them.
  static Pipeline joined(const Pipeline& first, const Pipeline& second);
  static const Config& config(const Pipeline& pipeline) { return *pipeline.config_; }

  static Recording open(const Pipeline& pipeline, const std::vector<std::string>& paths);
  /// The data needs only its shape and type, until `on` gives the values.
  static Recording array(const Pipeline& pipeline, const ArrayData& data, const ArrayLabels& labels);
  /// A recording of an array, for other values of that shape and type. Nothing is planned again.
  static Recording on(Recording recording, ArrayData data);
  /// The same data under another pipeline.
  static Recording replanned(const Recording& recording, const Pipeline& pipeline) { return recording.with(pipeline); }
  static const Subject& subject(const Recording& recording) { return *recording.subject_; }
};

}  // namespace framepipe

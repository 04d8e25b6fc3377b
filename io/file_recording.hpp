// A recording in an HDF5 file.
#pragma once

#include "io/array/layout.hpp"
#include "io/array/reader.hpp"
#include "io/choice.hpp"
#include "io/recording.hpp"

namespace framepipe {

class FileRecording final : public Recording {
 public:
  FileRecording(const std::string& path, const InputOptions& options);

  const std::string& path() const override { return root_.file(); }
  const RecordingFacts& facts() const override { return facts_; }
  const Signal& signal() const override { return signal_; }
  const Decoding& decoding() const override { return decoding_; }
  Access access() const override;
  void set_cache(Index bytes) override { context_.cache.set_limit(bytes); }
  /// `into` may also have the stored type's `exact_precision`.
  void read(const View& into) override;
  void finish() override { context_.check_unchanged(); }

  // What `layout: source` needs to know.
  const InputOptions& options() const { return options_; }
  const hdf5::Node& root() const { return root_; }
  const ChosenDataset& choice() const { return choice_; }
  const std::vector<hdf5::Node>& imaginary_members() const { return imaginary_; }
  const ArrayLayout& layout() const { return layout_; }
  const ArrayFacts& array() const { return reader_->facts(); }
  const ValueLocation& unit_place() const { return unit_place_; }
  bool calibrated() const { return calibrated_; }
  /// Whether the config gave the dimensions other roles than the format does.
  bool reinterpreted() const { return reinterpreted_; }

 private:
  ReaderPointer open_members(const std::vector<hdf5::Node>& members);
  formats::Description describe(const InputOptions& options) const;
  void open_imaginary(const std::string& pattern);
  void choose_layout(const formats::Description& found, const InputOptions& options);
  void adopt_axes(const formats::Description& found, const ArrayLayout& stated);
  void adopt_calibration(const Decoding& decoding, const ArrayLayout& stated);
  void adopt_lengths();

  InputOptions options_;
  hdf5::Node root_;
  ChosenDataset choice_;
  std::vector<hdf5::Node> imaginary_;
  ReadContext context_;
  ReaderPointer reader_;
  ArrayLayout layout_;
  Signal signal_;
  Scalar stored_ = Scalar::f32;  ///< `signal_` has a wider type if integers are missing.
  Decoding decoding_;
  RecordingFacts facts_;
  ValueLocation unit_place_;
  bool calibrated_;
  bool reinterpreted_ = false;
};

/// Applies what the user said about axes, start time and lengths.
void apply_overrides(const InputOptions& options, const std::string& path, Signal& signal, Decoding& decoding,
                     RecordingFacts& facts);

}  // namespace framepipe

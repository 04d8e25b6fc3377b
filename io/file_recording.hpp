// A recording in an HDF5 file.
#pragma once

#include "io/array/layout.hpp"
#include "io/array/reader.hpp"
#include "io/choice.hpp"
#include "io/claims/reading.hpp"
#include "io/input.hpp"

namespace framepipe {

class FileRecording final : public InputSource {
 public:
  /// Also opens a file that contradicts itself. `open_input` refuses those.
  FileRecording(const std::string& path, const InputOptions& options);

  const std::string& path() const override { return root_.file(); }
  const InputFacts& facts() const override { return facts_; }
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
  bool calibrated() const { return options_.calibrate; }
  /// Whether the config gave the dimensions other roles than the format does.
  bool reinterpreted() const { return reinterpreted_; }

 private:
  ReaderPointer open_members(const std::vector<hdf5::Node>& members);
  formats::Description describe(std::size_t member) const;
  formats::Description describe() const;
  void open_imaginary(const std::string& pattern);
  void check_alike(const formats::Description& first) const;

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
  InputFacts facts_;
  ValueLocation unit_place_;
  bool reinterpreted_ = false;
};

}  // namespace framepipe

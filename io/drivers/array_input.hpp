// An input whose samples are one stored array. The config, missing values and changed files are dealt with here.
#pragma once

#include <string>
#include <vector>

#include "io/array/layout.hpp"
#include "io/array/reader.hpp"
#include "io/claims/description.hpp"
#include "io/input.hpp"

namespace framepipe {

class ArrayInput : public InputSource {
 public:
  const std::string& path() const final { return path_; }
  const InputFacts& facts() const final { return facts_; }
  const Signal& signal() const final { return signal_; }
  const Decoding& decoding() const final { return decoding_; }
  Access access() const final;
  void set_cache(Index bytes) final { context_.cache.set_limit(bytes); }
  /// `into` may also have the stored type's `exact_precision`.
  void read(const View& into) final;
  void finish() final { context_.files.check_unchanged(); }

  const InputOptions& options() const { return options_; }
  const ArrayLayout& layout() const { return layout_; }
  const ArrayFacts& array() const { return reader_->facts(); }
  /// Whether the config gave the dimensions other roles than the format does.
  bool reinterpreted() const { return reinterpreted_; }

 protected:
  ArrayInput(std::string path, InputOptions options) : path_(std::move(path)), options_(std::move(options)) {}

  ReadContext& context() { return context_; }
  void add_notes(const std::vector<std::string>& notes);

  /// A driver's constructor calls this once its files are watched. `found` is settled. Gives the facts, to add to.
  InputFacts& adopt(const char* format, const std::string& dataset, ReaderPointer samples,
                    const claims::Description& found);

 private:
  std::string path_;
  InputOptions options_;
  ReadContext context_;
  ReaderPointer reader_;
  ArrayLayout layout_;
  Signal signal_;
  Scalar stored_ = Scalar::f32;  ///< `signal_` has a wider type if integers are missing.
  Decoding decoding_;
  InputFacts facts_;
  bool reinterpreted_ = false;
};

}  // namespace framepipe

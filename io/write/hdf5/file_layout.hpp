// What surrounds the samples in an output file: `output.layout`.
#pragma once

#include <memory>

#include "io/array/layout.hpp"
#include "io/output.hpp"
#include "io/write/hdf5/array_writer.hpp"

namespace framepipe {

/// Making one only checks that the result can be stored this way.
class FileLayout {
 public:
  virtual ~FileLayout() = default;

  virtual const ArrayLayout& samples() const = 0;

  /// The bytes of everything but the samples, roughly.
  virtual Index other_bytes() const = 0;

  /// The root of the file whose user block and settings the output takes over, if any.
  virtual hdf5::Node model() const { return {}; }

  /// Writes everything but the samples' values, for which it returns the writer.
  virtual std::unique_ptr<ArrayWriter> build(const Destination& destination, const Dims& block) const = 0;
};

std::unique_ptr<FileLayout> plain_layout(const OutputOptions& options, const Signal& signal);
/// The plain layout, and with it all else that `root`, an earlier output, holds in about `other_bytes`.
std::unique_ptr<FileLayout> renewed_layout(const OutputOptions& options, const Signal& signal, hdf5::Node root,
                                           Index other_bytes);
std::unique_ptr<FileLayout> source_layout(const OutputOptions& options, const Signal& signal, const InputSource* input);
std::unique_ptr<FileLayout> prodml_layout(const OutputOptions& options, const Signal& signal, const InputSource* input,
                                          std::vector<std::string>& warnings);

}  // namespace framepipe

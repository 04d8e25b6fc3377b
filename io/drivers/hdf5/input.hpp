// The samples of an HDF5 file, as the format that it follows describes them.
#pragma once

#include "io/drivers/array_input.hpp"
#include "io/drivers/hdf5/choice.hpp"
#include "io/hdf5/storage/storage.hpp"

namespace framepipe {

class Hdf5Input final : public ArrayInput {
 public:
  /// Also opens a file that contradicts itself. `open_input` refuses those.
  Hdf5Input(const std::string& path, const InputOptions& options);

  // What `layout: source` needs to know.
  const hdf5::Node& root() const { return root_; }
  const ChosenDataset& choice() const { return choice_; }
  const std::vector<hdf5::Node>& imaginary_members() const { return imaginary_; }
  const ValueLocation& unit_place() const { return unit_place_; }
  bool calibrated() const { return options().calibrate; }

 private:
  ReaderPointer open_members(const std::vector<hdf5::Node>& members);
  formats::Description describe(std::size_t member) const;
  formats::Description describe() const;
  ReaderPointer with_imaginary(ReaderPointer real, const std::string& pattern);
  void compare_members(formats::Description& first) const;

  hdf5::Node root_;
  ChosenDataset choice_;
  std::vector<hdf5::Node> imaginary_;
  StorageContext storage_;
  Dims member_dims_;
  ValueLocation unit_place_;
};

}  // namespace framepipe

// Writes boxes of a new dataset from many threads, outside HDF5's lock.
#pragma once

#include <memory>
#include <string>

#include "io/array/slab.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/file.hpp"
#include "io/output.hpp"
#include "io/posix.hpp"
#include "io/write/array_writer.hpp"

namespace framepipe {

/// The file being written, as HDF5 and as the system see it.
struct Destination {
  const hdf5::WritableFile& container;
  OpenFile file;
  bool sync = true;
};

struct ArrayPlan {
  hdf5::Handle type;
  Index item_bytes = 1;
  Dims dims;
  Compression compression = Compression::none;
  Dims block;  ///< The usual shape of a write. Chunks are chosen to fit it.
  hdf5::Growth growth;
  bool nan_until_written = false;  ///< Of the values that growing adds. For floats.
};

/// Creates the dataset `name` in `parent`.
std::unique_ptr<ArrayWriter> create_array(const Destination& destination, const hdf5::Node& parent,
                                          const std::string& name, const ArrayPlan& plan);

// The two kinds that `create_array` chooses from.
std::unique_ptr<ArrayWriter> create_contiguous(const Destination& destination, const hdf5::Node& parent,
                                               const std::string& name, const ArrayPlan& plan);
std::unique_ptr<ArrayWriter> create_chunked(const Destination& destination, const hdf5::Node& parent,
                                            const std::string& name, const ArrayPlan& plan);

/// Creates a 1-D dataset of any length within little memory. `fill` stores the items of a range.
void write_series(const Destination& destination, const hdf5::Node& parent, const std::string& name, Scalar scalar,
                  Index size, FunctionRef<void(Range, std::byte*)> fill, const hdf5::Growth& growth = {});

}  // namespace framepipe

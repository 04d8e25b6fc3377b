// Adds groups, datasets and attributes to a file that is being written.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "io/hdf5/node.hpp"

namespace framepipe::hdf5 {

/// Opens it if it exists.
Node create_group(const Node& parent, const std::string& name);

/// Creation properties that record no times, so that equal results give equal bytes.
Handle dataset_creation();

/// Which dimensions of a dataset have no limit. Empty if all have one.
using Growth = std::vector<bool>;
Growth growth_of(const Node& dataset);

/// With any `growth`, `creation` must have chunks.
Node create_dataset(const Node& parent, const std::string& name, const Handle& type, const Dims& dims,
                    const Handle& creation = dataset_creation(), const Growth& growth = {});

/// Writes all of a dataset from values in its own type.
void write_whole(const Node& dataset, const void* data);

/// Each replaces an attribute of the same name.
void set_attribute(const Node& node, const std::string& name, const Handle& type, const Dims& dims, const void* data);
void set_number(const Node& node, const std::string& name, double number);
void set_integer(const Node& node, const std::string& name, std::int64_t number);
void set_numbers(const Node& node, const std::string& name, const std::vector<double>& numbers);
void set_text(const Node& node, const std::string& name, const std::string& text);
void set_texts(const Node& node, const std::string& name, const std::vector<std::string>& texts);

/// As a string of fixed length, which some readers demand.
void set_fixed_text(const Node& node, const std::string& name, const std::string& text);

void remove_attribute(const Node& node, const std::string& name);

/// Makes `scales[i]` the dimension scale of dimension i, as HDF5's high-level library would.
void attach_scales(const Node& dataset, const std::vector<Node>& scales);

}  // namespace framepipe::hdf5

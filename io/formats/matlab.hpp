// The structs in which MUST and BRAIN describe their recordings. MATLAB saves them as HDF5, or in its older format.
#pragma once

#include "base/function_ref.hpp"
#include "io/claims/description.hpp"

namespace framepipe::formats {

/// Reads "struct/field", whose shape is the reverse of MATLAB's. It has no numbers if it is absent.
using Variables = FunctionRef<StoredValue(const std::string& name)>;

/// Describes the variable `samples` if one of those toolboxes wrote it, and then gives the format's name. Else null.
const char* describe_toolbox_struct(const std::string& samples, Variables variables, claims::Description& found);

}  // namespace framepipe::formats

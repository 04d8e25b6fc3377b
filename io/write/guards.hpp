// What must hold before any file is written, whatever its format.
#pragma once

#include <string>

#include "io/output.hpp"

namespace framepipe {

/// What `input` says of the files behind it, if it is a stream.
inline StreamOrigin origin_of(const InputSource* input) {
  return input != nullptr ? input->facts().origin : StreamOrigin{};
}

/// The value of `StreamOrigin::file` for a file. Empty if there is none.
std::string origin_mark(const std::string& path);

/// Refuses to replace a file that the input takes values from, or that its stream comes from.
void check_spares_inputs(const OutputOptions& options, const InputSource* input);

/// Refuses a result that the disk or the file size limit cannot hold, with `other_bytes` beside it.
void check_room(const OutputOptions& options, const Signal& signal, Index other_bytes, const InputSource* input);

/// Before an output appears: refuses one whose `written` values do not fill its shape.
void check_all_arrived(const std::string& path, Index written, const Shape& shape);

}  // namespace framepipe

// A pipe takes its values in order, but stretches come one after the other. A scratch file stands between the two.
#pragma once

#include <memory>
#include <string>

#include "io/input.hpp"

namespace framepipe {

/// In small unbroken runs, to the source's end.
void copy_in_order(Source& from, Sink& to);

/// Reads `pipe` to its end, for several outputs to read again.
std::shared_ptr<InputSource> spilled_input(std::shared_ptr<InputSource> pipe, const std::string& scratch);

/// Reads `pipe` to its end. The copy has no decoding of its own.
std::unique_ptr<Source> spilled(Source& pipe, const std::string& scratch);

/// Takes boxes in any order, and passes them on at `commit`. `stored` has the type that the pipe carries.
std::unique_ptr<Sink> spilled(std::unique_ptr<Sink> pipe, const Signal& stored, const std::string& scratch);

}  // namespace framepipe

// NAME.bin.probe.json, from which Kilosort takes the positions of the channels in NAME.bin.
#pragma once

#include <string>

#include "base/signal.hpp"

namespace framepipe {

std::string probe_file_path(const std::string& samples);

/// Whether the signal lists the positions of its vectors.
bool has_probe(const Signal& signal);

/// Of three coordinates, that in which the vectors spread least is left out.
std::string format_probe_file(const Signal& signal);

}  // namespace framepipe

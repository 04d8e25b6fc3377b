// The path that stands for standard input or standard output.
#pragma once

#include <string>

namespace framepipe {

inline constexpr const char* standard_stream = "-";

inline bool is_standard_stream(const std::string& path) { return path == standard_stream; }

// For messages.
inline std::string input_name(const std::string& path) { return is_standard_stream(path) ? "standard input" : path; }
inline std::string output_name(const std::string& path) { return is_standard_stream(path) ? "standard output" : path; }

}  // namespace framepipe

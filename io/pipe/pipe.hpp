// The stream that one framepipe sends to the next. docs/output.md defines it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.hpp"
#include "io/output.hpp"

namespace framepipe {

inline constexpr std::string_view stream_mark = "FRAMEPIPE STREAM";
inline constexpr std::string_view stream_end_mark = "FRAMEPIPE END.\r\n";
inline constexpr std::uint64_t stream_version = 1;

std::unique_ptr<Sink> create_stream(int descriptor, const Signal& signal, const Encoding& encoding,
                                    const StreamOrigin& origin = {});

struct StreamHeader {
  Signal signal;  ///< With the stored type.
  double scale = 1;
  StreamOrigin origin;
};

// The two JSON texts of a stream. The parsers accept any bytes, and throw RunError for all but a consistent text.
std::string format_stream_header(const StreamHeader& header);
StreamHeader parse_stream_header(std::string_view text);
std::string format_stream_trailer(const std::vector<SideArray>& arrays);

/// The arrays come without their bytes.
std::vector<SideArray> parse_stream_trailer(std::string_view text);

}  // namespace framepipe

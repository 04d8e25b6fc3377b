// The stream that one framepipe sends to the next. docs/output.md defines it.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/output.hpp"
#include "io/recording.hpp"

namespace framepipe {

inline constexpr std::string_view stream_mark = "FRAMEPIPE STREAM";
inline constexpr std::string_view stream_end_mark = "FRAMEPIPE END.\r\n";
inline constexpr std::uint64_t stream_version = 1;

/// Whether `path` is "-", a named pipe, or a file that holds a saved stream.
bool is_stream(const std::string& path);

/// Reads the header.
std::unique_ptr<Recording> open_stream(const std::string& path, const InputOptions& options);

/// Refuses a terminal, and options that only files have.
void check_stream_output(const OutputOptions& options);

/// The `public_rights` in the header of `input`, or all if it is no stream.
unsigned rights_from_stream(const Recording* input);

std::unique_ptr<Sink> create_stream(int descriptor, const Signal& signal, const Encoding& encoding,
                                    unsigned public_rights = 7);

struct StreamHeader {
  Signal signal;  ///< With the stored type.
  double scale = 1;
  unsigned public_rights = 7;  ///< What the files behind the stream allow everyone: 4 read, 2 write.
};

// The two JSON texts of a stream. The parsers accept any bytes, and throw RunError for all but a consistent text.
std::string format_stream_header(const StreamHeader& header);
StreamHeader parse_stream_header(std::string_view text);
std::string format_stream_trailer(const std::vector<SideArray>& arrays);

/// The arrays come without their bytes.
std::vector<SideArray> parse_stream_trailer(std::string_view text);

}  // namespace framepipe

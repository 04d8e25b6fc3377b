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

/// What a stream tells of the files behind it.
struct StreamOrigin {
  unsigned public_rights = 7;  ///< What they allow everyone: 4 read, 2 write.
  std::string file;            ///< Tells the first from any other file, if it holds more than the stream does.
};

/// The default if `input` is no stream.
StreamOrigin stream_origin(const Recording* input);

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

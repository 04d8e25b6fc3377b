// Where the samples of each channel lie in a miniSEED file.
#pragma once

#include <map>
#include <vector>

#include "io/drivers/mseed/record.hpp"
#include "io/posix.hpp"

namespace framepipe::mseed {

/// Records of one channel that follow each other both in the file and in time.
struct Span {
  Index offset = 0;
  std::int64_t start = 0;  ///< In nanoseconds, until a reader makes it the place of the first sample.
  std::int32_t bytes = 0;
  std::int32_t samples = 0;
};

struct Channel {
  std::vector<Span> spans;       ///< In the order of the file.
  double rate = 0;               ///< Of its first record.
  double other_rate = 0;         ///< Any that is not the same.
  double resolution = 0;         ///< The coarsest of its start times, in seconds.
  std::optional<Scalar> scalar;  ///< One that holds all its samples.
  int unknown_coding = text;
};

/// As two clocks measure it.
bool is_same_rate(double a, double b);

/// The type that holds the values of both.
Scalar common_scalar(std::optional<Scalar> a, Scalar b);

/// By name. It reads every record's header, on all cores. Logs and other records without a rate are left out.
std::map<std::string, Channel> index_channels(const OpenFile& file);

}  // namespace framepipe::mseed

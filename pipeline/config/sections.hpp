// The keys of a config outside `stages`, each declared once like a stage's options.
#pragma once

#include "io/input.hpp"
#include "io/output.hpp"
#include "pipeline/options.hpp"

namespace framepipe {

struct TopSection {
  enum class Precision : std::uint8_t { automatic, float32, float64 };

  Index version = 1;
  Precision precision = Precision::automatic;

  void declare(OptionTable& options);
  Scalar precision_for(Scalar stored, const Decoding& decoding) const;
};

struct InputSection {
  enum class Gaps : std::uint8_t { breaks, missing };
  struct AxisKeys {
    std::optional<Frequency> rate;
    std::optional<Length> step;
    std::optional<Length> start;
  };

  std::vector<std::string> path;
  std::string dataset;
  std::string imaginary;
  std::vector<std::string> axes;
  PerRole<AxisKeys> axis;
  std::string start_time;
  std::vector<Index> lengths;
  Numbers positions;
  std::vector<Index> groups;
  std::vector<Index> trim;
  std::optional<Length> tolerance;
  bool calibrate = true;
  bool continuous = false;
  Gaps gaps = Gaps::breaks;
  Mapping raw;
  RawLayout raw_layout;

  void declare(OptionTable& options);
  /// Throws OptionError if keys contradict each other.
  InputOptions options() const;
};

struct OutputSection {
  std::string path;
  std::size_t format_choice = 0;  ///< 0 for the path's suffix.
  OutputLayout layout = OutputLayout::automatic;
  std::size_t dtype = 0;  ///< 0 for the precision, else 1 + a Scalar.
  std::optional<double> scale;
  Compression compression = Compression::none;
  bool sync = true;
  std::string plot;
  std::string tables;
  std::optional<double> every;

  void declare(OptionTable& options);
  /// Empty if the path's suffix decides.
  std::string format() const;
  /// All but the path and what the command line decides. Throws OptionError if keys contradict each other.
  OutputOptions options(Scalar precision) const;
};

}  // namespace framepipe

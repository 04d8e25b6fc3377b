// A stage binds its options to its members here, once. Parsing, help, docs, the schema and the history all read that.
#pragma once

#include <complex>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/error.hpp"
#include "base/shape.hpp"

namespace framepipe {

/// Cycles per unit of an axis. `unit` is "Hz" or "1/m" with any prefix applied, or empty for a bare number.
struct Frequency {
  double value = 0;
  std::string unit;
};

/// A count of points if `unit` is empty, else seconds ("s"), metres ("m"), "Hz" or "1/m".
struct Length {
  double value = 0;
  std::string unit;
  std::optional<std::int64_t> instant;  ///< Instead, for an option that `takes_instants`: nanoseconds since 1970.
};

/// A regular grid, ends included: `{start, stop, count}`.
struct Grid {
  double start = 0;
  double stop = 0;
  Index count = 1;
};

/// A number or a list of them. A list of equal lists is flattened, and `columns` is their length.
struct Numbers {
  std::vector<double> values;
  Index columns = 0;
};

/// Likewise, where complex values are allowed: from a complex dataset, or written as "1+2j".
struct ComplexNumbers {
  std::vector<std::complex<double>> values;
  bool complex = false;
  Index columns = 0;
};

/// An enum whose values are 0, 1, ... in the order of `names`.
struct Choice {
  std::vector<std::string> names;
  std::function<std::optional<std::size_t>()> get;
  std::function<void(std::size_t)> set;
};

class OptionTable;

/// A mapping with options of its own, which may be left out as a whole.
struct Mapping {
  std::function<void(OptionTable&)> declare;
  bool given = false;
};

struct Option {
  /// A member's initial value is the default. An empty optional, list or text has none.
  using Target =
      std::variant<bool*, Index*, std::optional<Index>*, double*, std::optional<double>*, std::string*, Frequency*,
                   std::optional<Frequency>*, Length*, std::optional<Length>*, Grid*, Numbers*, ComplexNumbers*,
                   std::vector<Index>*, std::vector<Length>*, std::vector<std::string>*, Mapping*, Choice>;

  std::string name;
  Target target;
  std::string help;
  bool is_required = false;
  std::optional<double> minimum;  ///< Limits apply to each number, after any unit prefix.
  std::optional<double> maximum;
  bool minimum_excluded = false;
  bool takes_instants = false;  ///< For lengths: they are coordinates, which may be written in ISO 8601.
  bool takes_rows = false;      ///< For complex numbers, which are otherwise one flat list.
  std::string si_unit;       ///< For plain numbers and grids: the unit, which may be written with a prefix ("0.3 mm").
  std::string default_text;  ///< Describes a default that depends on the data: "whole line".
  std::string null_word;     ///< A word that leaves an optional empty: "max".

  Option& required();
  Option& at_least(double value);
  Option& above(double value);
  Option& at_most(double value);
  Option& unit(std::string symbol);
  Option& defaults_to(std::string text);
  Option& or_word(std::string word);
  Option& or_instant();
};

class OptionTable {
 public:
  template <class T>
  Option& add(const char* name, T& member, const char* help) {
    return append(name, &member, help);
  }

  template <class Enum>
  Option& choice(const char* name, Enum& member, std::vector<std::string> names, const char* help) {
    return append(name,
                  Choice{std::move(names), [&member] { return static_cast<std::size_t>(member); },
                         [&member](std::size_t value) { member = static_cast<Enum>(value); }},
                  help);
  }

  /// The usual `along` option.
  Option& along(Role& member);

  const std::deque<Option>& options() const { return options_; }

 private:
  Option& append(const char* name, Option::Target target, const char* help);

  std::deque<Option> options_;
};

/// Thrown by a stage whose options do not fit each other or the data. The config's location and the stage's name are
/// put in front of the message; `option` may be empty.
class OptionError : public UsageError {
 public:
  OptionError(std::string option, const std::string& message) : UsageError(message), option_(std::move(option)) {}
  const std::string& option() const { return option_; }

 private:
  std::string option_;
};

/// The lines along `role` have too few points for the stage to give an answer. Longer ones would do.
class TooShort : public OptionError {
 public:
  TooShort(Role role, std::string option, const std::string& message)
      : OptionError(std::move(option), message), role_(role) {}
  Role role() const { return role_; }

 private:
  Role role_;
};

/// A stage that chooses by time finds nothing in this line. Another stretch of the recording may do.
class OutsideLine : public OptionError {
 public:
  using OptionError::OptionError;
};

}  // namespace framepipe

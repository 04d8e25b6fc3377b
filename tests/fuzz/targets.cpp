#include "tests/fuzz/targets.hpp"

#include <cmath>
#include <stdexcept>

#include "base/text.hpp"
#include "base/time.hpp"
#include "io/pipe/pipe.hpp"
#include "pipeline/config/config.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/config/yaml.hpp"
#include "tests/fuzz/containers.hpp"

namespace framepipe::test {
namespace {

void require(bool condition, const char* what) {
  if (!condition) throw std::logic_error(what);
}

/// Every reference yields its own name as text, which puts stored text in the fuzzer's hands too.
StoredValue echo(const Reference& reference) { return {.texts = {reference.location.object}}; }

std::string resolved(const Config& config) {
  Signal signal;
  for (const Role role : all_roles) {
    signal.resize(role, 64);
    signal.axes[role].step = 0.001;
  }
  return config.recipe(signal, {}, config.resolve_input(echo), echo).history({"in.h5"}, "out.h5");
}

bool config(std::string_view bytes) {
  const Config whole(parse_config(bytes, {"fuzz.yaml", ""}), {});
  for (const Config* output : whole.per_output()) {
    const std::string history = resolved(*output);
    require(printable(history, true) == history, "the history is not plain text");
  }
  return true;
}

/// One word a line. Those that start with "--set " are overrides.
bool arguments(std::string_view bytes) {
  std::vector<std::string> words;
  std::vector<std::string> overrides;
  while (!bytes.empty()) {
    const std::string_view line = bytes.substr(0, bytes.find('\n'));
    bytes.remove_prefix(std::min(line.size() + 1, bytes.size()));
    if (line.starts_with("--set ")) {
      overrides.emplace_back(line.substr(6));
    } else {
      words.emplace_back(line);
    }
  }
  return !resolved(Config::from_arguments(words, overrides)).empty();
}

bool units(std::string_view bytes) {
  const Quantity quantity = parse_quantity(bytes);
  require(std::isfinite(quantity.value) && std::isfinite(quantity.imaginary.value_or(0)), "a number is not finite");
  require(!quantity.integer || static_cast<double>(*quantity.integer) == quantity.value, "integer and value differ");
  return true;
}

bool times(std::string_view bytes) {
  const std::optional<std::int64_t> time = parse_time(bytes);
  require(!time || parse_time(format_time(*time)) == time, "a time changes when it is written and read");
  return time.has_value();
}

bool stream(std::string_view bytes) {
  try {
    parse_stream_trailer(bytes);
    return true;
  } catch (const RunError&) {
    const std::string text = format_stream_header(parse_stream_header(bytes));
    require(format_stream_header(parse_stream_header(text)) == text, "a header changes when it is written and read");
    return true;
  }
}

}  // namespace

bool fuzz(std::string_view target, std::string_view bytes) {
  try {
    if (is_container_target(target)) {
      read_container(target, bytes);
      return true;
    }
    if (target == "config") return config(bytes);
    if (target == "arguments") return arguments(bytes);
    if (target == "units") return units(bytes);
    if (target == "times") return times(bytes);
    require(target == "stream", "unknown target");
    return stream(bytes);
  } catch (const UsageError&) {
    return false;
  } catch (const RunError&) {
    return false;
  }
}

}  // namespace framepipe::test

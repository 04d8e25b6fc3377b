#include "pipeline/failure.hpp"

#include "base/setting.hpp"
#include "pipeline/config/node.hpp"

namespace framepipe {
namespace {

template <class Thrown>
const Thrown* as(const std::exception& thrown) {
  return dynamic_cast<const Thrown*>(&thrown);
}

Error::Kind kind_of(const std::exception& thrown) {
  if (as<UsageError>(thrown) != nullptr) return Error::Kind::config;
  if (as<BackendLost>(thrown) != nullptr) return Error::Kind::gpu;
  return as<Interrupted>(thrown) != nullptr ? Error::Kind::cancelled : Error::Kind::run;
}

}  // namespace

Error as_error(const std::exception& thrown, const std::string& input) {
  if (const auto* error = as<Error>(thrown)) return *error;
  if (as<std::bad_alloc>(thrown) != nullptr)
    return {Error::Kind::run, "out of memory; lower " + setting("memory"), "", input};
  const auto* placed = as<ConfigError>(thrown);
  return {kind_of(thrown), thrown.what(), placed != nullptr ? placed->location().in_file() : "", input};
}

void throw_any_failure(const Report& report) {
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.error) throw Error(*outcome.error);
  }
}

}  // namespace framepipe

#include "pipeline/failure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/compute_error.hpp"
#include "base/setting.hpp"
#include "io/standard_stream.hpp"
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
  if (as<Interrupted>(thrown) != nullptr) return Error::Kind::cancelled;
  if (as<ComputeError>(thrown) != nullptr) return Error::Kind::run;
  const bool of_file = as<RunError>(thrown) != nullptr || as<std::filesystem::filesystem_error>(thrown) != nullptr;
  return of_file ? Error::Kind::file : Error::Kind::run;
}

/// Once is enough.
bool needs_name(const std::string& text, const std::string& name) {
  return !name.empty() && text.find(name) == std::string::npos;
}

}  // namespace

Error as_error(const std::exception& thrown, const std::string& input) {
  if (const auto* error = as<Error>(thrown)) return *error;
  if (as<std::bad_alloc>(thrown) != nullptr)
    return {Error::Kind::run, "out of memory; lower " + setting("memory"), "", input};
  const auto* placed = as<ConfigError>(thrown);
  return {kind_of(thrown), thrown.what(), placed != nullptr ? placed->location().in_file() : "", input};
}

std::exception_ptr failure_of(FunctionRef<void()> work) {
  try {
    work();
    return nullptr;
  } catch (const Interrupted&) {
    throw;
  } catch (const BackendLost&) {
    throw;
  } catch (const std::exception&) {
    return std::current_exception();
  }
}

std::string failure_text(const Error& error) {
  const std::string name = input_name(error.input());
  if (error.location().empty() || !needs_name(error.what(), name)) return remark_text(name, error.what());
  return fmt::format("{} (for {})", error.what(), name);
}

std::string remark_text(const std::string& input, const std::string& text) {
  return needs_name(text, input) ? input + ": " + text : text;
}

bool fits_no_input(const Report& report) {
  return std::ranges::all_of(report.outcomes, [](const Outcome& outcome) {
    return outcome.error && outcome.error->kind() == Error::Kind::config;
  });
}

void throw_any_failure(const Report& report) {
  for (const Outcome& outcome : report.outcomes) {
    if (outcome.error) throw Error(*outcome.error);
  }
}

}  // namespace framepipe

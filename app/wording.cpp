#include "app/wording.hpp"

#include <fmt/format.h>

namespace framepipe {
namespace {

std::string as_flag(std::string_view name, std::string_view value) {
  if (name == "output") return "-o";
  if (name.find('.') != std::string_view::npos) return fmt::format("--set {}={}", name, value);
  return fmt::format("--{}{}{}", name, value.empty() ? "" : " ", value);
}

}  // namespace

const Wording command_wording{"on the command line", as_flag};

std::string failure_line(const Error& error) {
  return (error.location().empty() ? "framepipe: " : "") + failure_text(error);
}

std::string shape_and_type(const Outcome& outcome) {
  if (outcome.dtype.empty()) return "the first of its tables";
  std::vector<std::string> sizes;
  sizes.reserve(outcome.dimensions.size());
  for (const auto& [role, size] : outcome.dimensions)
    sizes.push_back(fmt::format("{} {}{}", size, role, size == 1 ? "" : "s"));
  return fmt::format("{}, {}", fmt::join(sizes, " x "), outcome.dtype);
}

}  // namespace framepipe

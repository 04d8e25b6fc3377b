#include "base/setting.hpp"

#include <fmt/core.h>

#include "base/run.hpp"

namespace framepipe {

const Wording library_wording{"in the options", [](std::string_view name, std::string_view value) {
                                return fmt::format("`{}{}{}`", name, value.empty() ? "" : "=", value);
                              }};

std::string setting(std::string_view name, std::string_view value) {
  return Run::current().wording().spell(name, value);
}

}  // namespace framepipe

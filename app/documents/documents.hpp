// Documents made from the tables of commands, flags and options, so that they cannot fall behind the program.
#pragma once

#include <string>

namespace framepipe {

std::string man_page();
std::string bash_completion();
std::string json_schema();
/// docs/stages.md.
std::string stage_reference();

}  // namespace framepipe

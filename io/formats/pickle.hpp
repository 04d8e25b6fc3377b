// Reads texts out of a Python pickle, without running any of it.
#pragma once

#include <map>
#include <string>
#include <string_view>

namespace framepipe::formats {

/// For a dictionary of dictionaries in the text protocol: the text that each has under `key`. Empty for anything else.
std::map<std::string, std::string> pickled_texts(std::string_view pickle, const std::string& key);

}  // namespace framepipe::formats

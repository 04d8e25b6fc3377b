// What `info` tells of a recording.
#pragma once

#include <map>

#include "io/input.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {

/// One thing that is known of a recording, in both forms of output.
struct Fact {
  std::string key;
  Json value;
  std::string text;
};

std::vector<Fact> facts_of(const InputSource& recording);
/// Where the value of each key comes from.
std::map<std::string, std::string> origins_of(const InputSource& recording);
/// With that of a truncation first.
std::vector<std::string> notes_of(const InputSource& recording);
std::vector<DatasetSummary> other_datasets(const InputSource& recording);

Json facts_json(const InputSource& recording);
/// Those of the keys that need no file.
Json facts_json(const Signal& result);

}  // namespace framepipe

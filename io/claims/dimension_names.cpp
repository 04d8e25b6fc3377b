#include "io/claims/dimension_names.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "io/claims/description.hpp"

namespace framepipe::claims {
namespace {

/// "n_Channels" and "channel index" are "channel".
bool is_one_of(const std::string& name, std::initializer_list<std::string_view> words) {
  std::string plain = lower_case(name.substr(0, name.find_first_of("[(")));
  std::erase_if(plain, [](char c) { return c == '_' || c == ' ' || c == '-'; });
  const auto is_spelling_of = [&](std::string_view word) {
    for (const char* head : {"", "n", "num"}) {
      for (const char* tail : {"", "s", "id", "index", "number"}) {
        if (plain == head + std::string(word) + tail) return true;
      }
    }
    return false;
  };
  return std::ranges::any_of(words, is_spelling_of);
}

bool names_samples(const std::string& name) { return is_one_of(name, {"sample", "samp", "time"}) || name == "nt"; }

}  // namespace

bool names_vectors(const std::string& name) {
  return is_one_of(name, {"channel", "chan", "ch", "distance", "locus", "loci", "station", "electrode", "trace",
                          "vector", "sensor", "receiver"});
}

bool names_fast_time(const std::string& name) {
  return is_one_of(name, {"fasttime", "twt", "twtt", "twowaytime", "traveltime", "twowaytraveltime"});
}

std::optional<std::size_t> sample_dimension(const std::vector<std::string>& names) {
  for (const auto test : {names_fast_time, names_time, names_samples}) {
    if (const auto found = std::ranges::find_if(names, test); found != names.end()) return found - names.begin();
  }
  const bool vectors_last = names.size() == 2 && names_vectors(names[1]) && !names_vectors(names[0]);
  return vectors_last ? std::optional<std::size_t>(0) : std::nullopt;
}

}  // namespace framepipe::claims

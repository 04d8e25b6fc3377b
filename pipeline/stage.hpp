// What a stage is, and the list of all of them.
#pragma once

#include <memory>
#include <vector>

#include "pipeline/chain.hpp"
#include "pipeline/options.hpp"

namespace framepipe {

/// A fresh stage is made for each input, since its options may come from that file.
class Stage {
 public:
  virtual ~Stage() = default;
  virtual void declare(OptionTable& options) = 0;
  /// Checks the options against `chain.signal()`, adds operations and updates the description. No data moves.
  virtual void plan(Chain& chain) const = 0;
};

enum class StageGroup : std::uint8_t { levels, filters, arrays };

struct StageInfo {
  const char* name;
  StageGroup group;
  const char* summary;  ///< One short sentence.
  const char* result;   ///< The exact definition, as Markdown, in NumPy's or SciPy's terms where they have one.
  std::function<std::unique_ptr<Stage>()> make;
};

/// For `StageInfo::make`. The arguments go to the stage's constructor.
template <class S, class... Arguments>
std::function<std::unique_ptr<Stage>()> maker(Arguments... arguments) {
  return [=] { return std::make_unique<S>(arguments...); };
}

const std::vector<StageInfo>& all_stages();

}  // namespace framepipe

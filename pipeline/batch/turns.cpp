#include "pipeline/batch/turns.hpp"

#include <set>

#include "base/error.hpp"

namespace framepipe {

Turns take_turns(const std::vector<PathPattern>& outputs, const std::string& which, const Shard& share,
                 const RunOptions& options) {
  if (!options.resume || options.dry_run) return {};
  // All runs take them in one order, so that none waits for one that waits for it.
  std::set<std::pair<std::string, std::string>> wanted;
  for (const PathPattern& output : outputs) {
    const std::string fixed = output.fixed_part();
    const std::size_t name = fixed.rfind('/') + 1;
    wanted.emplace(absolute_path(fixed.substr(0, name) + "output"), output.for_stem("").substr(name) + '/' + which);
  }
  Turns turns;
  for (const auto& [path, name] : wanted) {
    try {
      turns.emplace_back(path, name, share.index, share.count);
    } catch (const RunError&) {
      check_interrupt();  // A folder that cannot be made fails its outputs in their turn.
    }
  }
  return turns;
}

}  // namespace framepipe

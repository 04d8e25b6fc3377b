#include "pipeline/batch/damage.hpp"

#include <algorithm>
#include <set>

#include "pipeline/batch/joined_source.hpp"
#include "pipeline/batch/spilled.hpp"

namespace framepipe {
namespace {

class Nowhere final : public Sink {
 public:
  void write(const View& /*from*/) override {}
  void commit(const std::vector<SideArray>& /*side_arrays*/) override {}
};

}  // namespace

std::vector<Index> parts_passed_over(const SeriesPlan& plan, Index output, const Lineage& earlier,
                                     const std::string& path) {
  std::set<std::string> used;
  for (const Lineage::Source& source : earlier.sources) used.insert(stem_of(source.path));
  const FileStamp made = stamp_of(path);
  const Range own = plan.parts_of(output);
  const Range near = intersect(Range{own.begin - 1, own.end + 1}, {0, plan.series().size()});
  std::vector<Index> places;
  for (Index place = near.begin; place < near.end; ++place) {
    const Part& part = plan.series().part(place);
    const bool known = used.contains(stem_of(part.path)) || part.name == earlier.previous || part.name == earlier.next;
    const FileStamp& own_stamp = part.files.front().second;
    if (!known && std::tie(own_stamp.seconds, own_stamp.nanoseconds) <= std::tie(made.seconds, made.nanoseconds)) {
      places.push_back(place);
    }
  }
  return places;
}

void read_through(const Part& part, Index memory) {
  constexpr Index ample_cache_bytes = Index{256} << 20;
  try {
    const std::unique_ptr<InputSource> source = open_input(part.path, part.resolved->options);
    source->set_cache(memory > 0 ? std::min(memory / 2, ample_cache_bytes) : ample_cache_bytes);
    Nowhere nowhere;
    copy_in_order(*source, nowhere);
  } catch (const RunError& error) {
    throw PartFault(error.what(), part.path);
  }
}

}  // namespace framepipe

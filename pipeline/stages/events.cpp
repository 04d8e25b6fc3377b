// The stage that lists events.
#include <fmt/core.h>

#include "kernels/detect/detect.hpp"
#include "pipeline/level.hpp"
#include "pipeline/stage.hpp"
#include "pipeline/stages/table_joins.hpp"

namespace framepipe {
namespace {

class Detect final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("threshold", threshold_, "An event starts at a sample above this.").unit(level_unit).required();
    options.add("name", name_, "The name of the table.");
    options.add("off", off_, "An event lasts while the samples stay above this.")
        .unit(level_unit)
        .defaults_to("the threshold");
    options.add("peaks", peaks_, "Whether each event is one value, the largest of its neighbourhood.")
        .defaults_to("false");
    options.add("radius", radius_, "A peak's neighbourhood holds the vectors of its group within this distance.")
        .unit("m")
        .at_least(0)
        .defaults_to("one vector");
    options.add("dead_time", dead_time_, "A peak's neighbourhood holds the samples within this of it.")
        .at_least(0)
        .defaults_to("one sample");
    options.add("coincidence", coincidence_, "Also lists the times at which this many vectors or more have an event.")
        .at_least(1);
  }

  void plan(Chain& chain) const override {
    chain.require_real();
    EventRule rule{name_, threshold_, off_.value_or(threshold_), neighbourhood(chain), coincidence_};
    if (rule.off > rule.threshold) {
      throw OptionError("off",
                        fmt::format("off is {}, above the threshold of {}; make it lower", rule.off, threshold_));
    }
    if (const Index vectors = chain.signal().axes.vector.size; coincidence_ > vectors) {
      throw OptionError("coincidence",
                        fmt::format("coincidence asks for {} vectors, but there are only {}; make it smaller",
                                    coincidence_.value_or(0), vectors));
    }
    if (coincidence_) chain.claim_group(rule.coincidence_table(), join_events);
    chain.claim_group(name_, join_events);
    chain.add(detect(chain.signal(), std::move(rule)));
  }

 private:
  std::optional<Neighbourhood> neighbourhood(const Chain& chain) const {
    if (!peaks_) {
      const char* option = radius_ ? "radius" : "dead_time";
      if (radius_ || dead_time_) throw OptionError(option, fmt::format("{} is for peaks; add peaks: true", option));
      return std::nullopt;
    }
    if (off_)
      throw OptionError("off", "a peak is one sample, so it has no end for off to find; leave out off or peaks");
    Neighbourhood near;
    if (dead_time_) near.samples = chain.points("dead_time", *dead_time_, Role::sample, 0);
    if (radius_) near.vectors = Sites(chain.signal()).within(*radius_);
    return near;
  }

  double threshold_ = 0;
  std::string name_ = "events";
  std::optional<double> off_;
  bool peaks_ = false;
  std::optional<double> radius_;
  std::optional<Length> dead_time_;
  std::optional<Index> coincidence_;
};

}  // namespace

std::vector<StageInfo> event_stages() {
  return {
      {"detect", StageGroup::arrays, "Lists the events above a threshold: runs of samples, or peaks.",
       "Passes `x` on, and writes `/NAME/{frame,vector,start,stop,peak,value}`, sorted in that order: one row per run. "
       "`stop` is exclusive, and `peak` is the index of the first maximum. `time`, `duration`, `position` and "
       "`coordinate` follow where the axes tell them. With `peaks`, a row is a value above the threshold that is the "
       "largest of its neighbourhood, and the first among equals. With `coincidence`, events that overlap in time, "
       "directly or through others, are one row of `/NAME_coincidence/{frame,start,stop,vectors}`.",
       maker<Detect>()},
  };
}

}  // namespace framepipe

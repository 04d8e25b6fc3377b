#include "io/formats/cf.hpp"
#include "io/formats/format.hpp"

namespace framepipe::formats {

#define FRAMEPIPE_FORMAT(name) extern const Format name;
#include "io/formats/formats.inc"
#undef FRAMEPIPE_FORMAT
extern const Format unknown;

const std::vector<const Format*>& all_formats() {
  static const std::vector<const Format*> formats{
#define FRAMEPIPE_FORMAT(name) &(name),
#include "io/formats/formats.inc"
#undef FRAMEPIPE_FORMAT
  };
  return formats;
}

const Format& format_shown_by(const Node& root, const Node& samples) {
  if (samples.name() == "data" && is_nwb_series(samples.parent())) return nwb;
  return is_netcdf(root) ? netcdf : unknown;
}

void describe_samples(const Format& format, const Node& root, const Node& samples, Description& found) {
  if (&format != &netcdf && &format != &unknown) {
    // With more dimensions a format gives them roles that their labels cannot tell.
    if (found.dims.size() == 2) {
      found.set_named_axes(samples.texts("DIMENSION_LABELS"), origin_of(samples, "DIMENSION_LABELS"));
    }
    cf::describe_markers(samples, found);
  }
  format.describe(root, samples, found);
  found.settle();
}

}  // namespace framepipe::formats

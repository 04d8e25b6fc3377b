#include "io/formats/format.hpp"

namespace framepipe::formats {

extern const Format plain, prodml, silixa, terra15, optodas, febus, ap_sensing, gdr, dasdae, gprmax, nwb, mcs, gwosc,
    picmus, uff, zea, pybf, netcdf;

const std::vector<const Format*>& all_formats() {
  // netCDF is last because other formats may be written with its library.
  static const std::vector formats{&plain,  &prodml, &silixa, &terra15, &optodas, &febus, &ap_sensing, &gdr,  &dasdae,
                                   &gprmax, &nwb,    &mcs,    &gwosc,   &picmus,  &uff,   &zea,        &pybf, &netcdf};
  return formats;
}

}  // namespace framepipe::formats

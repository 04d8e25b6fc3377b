// Options that are compared with the data's values, or take their place.
#pragma once

namespace framepipe {

/// For `Option::unit`. A value that comes from a file is converted to the unit that the data has at that stage.
inline constexpr const char* level_unit = "the data's unit";

}  // namespace framepipe

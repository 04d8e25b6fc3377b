// Units of options that are not fixed in advance.
#pragma once

namespace framepipe {

/// For `Option::unit` of what is compared with the data's values, or takes their place. A value that comes from a file
/// is converted to the unit that the data has at that stage.
inline constexpr const char* level_unit = "the data's unit";

/// For `Option::unit` of a `Length` that names the unit of an axis, such as an angle or a speed.
inline constexpr const char* any_unit = "any unit";

}  // namespace framepipe

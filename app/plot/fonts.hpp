// Finds fonts for Cairo, also on a machine where Fontconfig is not set up.
#pragma once

namespace framepipe::plot {

/// Call it before the first picture. False if there is no font.
bool load_fonts();

constexpr const char* no_font_note =
    "no font was found, so labels are drawn in a plain built-in one; install DejaVu Sans (fonts-dejavu-core)";

}  // namespace framepipe::plot

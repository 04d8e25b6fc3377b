#include "app/plot/fonts.hpp"

#include <fontconfig/fontconfig.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace framepipe::plot {
namespace {

namespace fs = std::filesystem;

/// The files of DejaVu Sans in the usual folders; without those, of other fonts.
std::vector<fs::path> font_files() {
  constexpr std::size_t most_files = 32;  // Each is opened and parsed on every run.
  std::vector<fs::path> folders{"/usr/share/fonts", "/usr/local/share/fonts"};
  if (const char* home = std::getenv("HOME")) {
    folders.insert(folders.end(), {fs::path(home) / ".local/share/fonts", fs::path(home) / ".fonts"});
  }
  std::vector<fs::path> files;
  for (const fs::path& folder : folders) {
    std::error_code error;
    fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error);
    for (; !error && entry != fs::end(entry); entry.increment(error)) {
      if (entry->path().extension() == ".ttf" || entry->path().extension() == ".otf") files.push_back(entry->path());
    }
  }
  const auto is_other = [](const fs::path& file) {
    return file.stem() != "DejaVuSans" && file.stem() != "DejaVuSans-Bold";
  };
  if (!std::ranges::all_of(files, is_other)) std::erase_if(files, is_other);
  std::sort(files.begin(), files.end());
  files.resize(std::min(files.size(), most_files));
  return files;
}

/// Left to itself, Fontconfig prints an error if it finds no configuration file.
void configure_if_unconfigured() {
  const std::unique_ptr<FcConfig, decltype(&FcConfigDestroy)> config(FcConfigCreate(), FcConfigDestroy);
  if (!config) return;
  const std::unique_ptr<FcChar8, decltype(&FcStrFree)> file(FcConfigGetFilename(config.get(), nullptr), FcStrFree);
  if (file) return;
  // File by file, since a folder would need a cache to write to.
  for (const fs::path& font : font_files()) {
    FcConfigAppFontAddFile(config.get(), reinterpret_cast<const FcChar8*>(font.c_str()));
  }
  FcConfigSetCurrent(config.get());
}

}  // namespace

bool load_fonts() {
  configure_if_unconfigured();
  const auto has_fonts = [](FcSetName name) {
    const FcFontSet* fonts = FcConfigGetFonts(nullptr, name);
    return fonts != nullptr && fonts->nfont > 0;
  };
  return has_fonts(FcSetSystem) || has_fonts(FcSetApplication);
}

}  // namespace framepipe::plot

#ifdef __SANITIZE_ADDRESS__
// Fontconfig keeps its patterns until exit, and by offsets, which LeakSanitizer cannot follow.
extern "C" const char* __lsan_default_suppressions() { return "leak:libfontconfig\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
#endif

#include <fmt/format.h>

#include <algorithm>

#include "app/documents/documents.hpp"
#include "pipeline/config/option_text.hpp"
#include "pipeline/describe/declared.hpp"

namespace framepipe {
namespace {

constexpr const char* introduction = R"(# Stages

<!-- Made by `framepipe generate stages` from the option tables in pipeline/stages/. Change those, not this page. -->

Each stage equals the NumPy or SciPy expression under its name, within the tolerances in [Accuracy](accuracy.md).
`framepipe stages NAME` prints the same text.

- A *line* is the run of values along one role. Stages that work on lines take `along`: `frame`, `vector` or `sample`.
  With `along: frame` they also take [`group`](config.md#groups-of-frames).
- A *length* is a count of points, or has a unit (`0.5 s`, `30 m`). A *frequency* is in cycles per unit of the axis, and
  may have a unit (`5.2 MHz`). Any number or list may [come from a file](config.md#values-from-files).
- A *window* of w points covers i − w//2 … i + (w−1)//2, and is cut off at the ends of the line. 0/0 gives 0.
- NaN means [*missing*](accuracy.md#missing-values), and does not spread.
- Coordinates, rates and units are kept true through every stage. A reduced axis stays, with length 1.

| Group | Stages |
| --- | --- |
)";

std::string cell(std::string text) {
  for (auto bar = text.find('|'); bar != std::string::npos; bar = text.find('|', bar + 2)) text.insert(bar, "\\");
  return text;
}

std::string section(const StageInfo& stage) {
  std::string text = fmt::format("\n### {}\n\n{}\n\nResult: {}\n", stage.name, stage.summary, stage.result);
  const Declared declared = declared_stage(stage);
  if (!declared.table.options().empty())
    text += "\n| Option | Value | Default | Meaning |\n| --- | --- | --- | --- |\n";
  const bool has_lines = std::ranges::count(declared.table.options(), "along", &Option::name) > 0;
  for (const Option& option : declared.table.options()) {
    if (has_lines && option.name == "group") continue;  // The introduction says it once.
    text += fmt::format("| `{}` | {} | {} | {} |\n", option.name, type_text(option), cell(default_text(option)),
                        cell(option.help));
  }
  return text;
}

}  // namespace

std::string stage_reference() {
  std::string contents = introduction;
  std::string body;
  for (const StageGroup group : {StageGroup::levels, StageGroup::filters, StageGroup::arrays}) {
    std::vector<std::string> links;
    body += fmt::format("\n## {}\n", group_title(group));
    for (const StageInfo& stage : all_stages()) {
      if (stage.group != group) continue;
      links.push_back(fmt::format("[{0}](#{0})", stage.name));
      body += section(stage);
    }
    contents += fmt::format("| {} | {} |\n", group_title(group), fmt::join(links, ", "));
  }
  return contents + body;
}

}  // namespace framepipe

#include <fmt/format.h>

#include "app/documents/documents.hpp"
#include "pipeline/config/option_text.hpp"
#include "pipeline/describe/declared.hpp"

namespace framepipe {
namespace {

constexpr const char* introduction = R"(# Stages

<!-- Made by `framepipe generate stages` from the option tables in pipeline/stages/. Change those, not this page. -->

Each stage equals its definition, evaluated in float64 on that stage's input: within 2e-5 (relative L2 norm) in float32
and 1e-9 in float64, on both back ends, whatever `--memory` and `--threads` are. `framepipe stages NAME` prints the same
text as this page.

- A *line* is the run of values along one role. Stages that work on lines take `along`.
- A *length* is a count of points, or has a unit (`0.5 s`, `30 m`) and is rounded to the nearest count. A *frequency* is
  in cycles per unit of the axis, and may have a unit (`5.2 MHz`). Any number or list may come from the input file; see
  [config.md](config.md).
- A *window* of w points covers i − w//2 … i + (w−1)//2, and is cut off at the ends of the line. 0/0 gives 0.
- NaN means *missing*, and does not spread. Means, medians, fits, peaks and moving windows skip missing values. Filters
  and transforms bridge them, with a warning. Where a stage keeps the axis, what was missing stays missing.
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
  for (const Option& option : declared.table.options()) {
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

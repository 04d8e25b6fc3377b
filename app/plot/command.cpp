#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "app/engine_flags.hpp"
#include "app/plot/fonts.hpp"
#include "app/plot/picture.hpp"
#include "app/terminal.hpp"
#include "base/run.hpp"
#include "base/text.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/describe/facts.hpp"

namespace framepipe {
namespace {

std::array<std::string, 2> two_parts(const char* flag, const std::string& text, char separator, const char* example) {
  const std::size_t place = text.find(separator);
  if (place == std::string::npos) {
    throw UsageError(fmt::format("{} takes two numbers, such as {}, not '{}'", flag, example, text));
  }
  return {text.substr(0, place), text.substr(place + 1)};
}

plot::Limits parse_limits(const std::string& text) {
  const auto [low, high] = two_parts("--limits", text, ',', "-60,0");
  plot::Limits limits;
  try {
    limits = {parse_quantity(low).value, parse_quantity(high).value};
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("--limits: {}", error.what()));
  }
  if (!(limits.low < limits.high)) throw UsageError("--limits takes the low limit first, then a higher one");
  return limits;
}

double parse_aspect(const std::string& text) {
  if (lower_case(text) == "auto") return 0;
  double aspect = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), aspect).ptr;
  if (end != text.data() + text.size() || !(aspect > 0 && std::isfinite(aspect))) {
    throw UsageError(fmt::format("--aspect takes auto or a number above 0, not '{}'", printable(text)));
  }
  return aspect;
}

class PlotCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"FILE", &input_, "FILE", "A recording. - is standard input.", true});
    flags.push_back({"-o,--output", &options_.path, "FILE",
                     "The picture: a name that ends in .png, or in .gif for all frames.", true});
    flags.push_back({"--frame", &frame_, "N", "The frame to draw, from 0; if negative, from the end. Default: 0."});
    flags.push_back({"--vector", &vector_, "N", "Instead, draws this vector of all frames, such as a spectrogram."});
    flags.push_back({"--limits", &limits_, "LOW,HIGH", "The ends of the value scale. Default: from the data."});
    flags.push_back({"--transpose", &options_.figure.transpose, "", "Draws an image with its samples running across."});
    flags.push_back(
        {"--aspect", &aspect_, "auto|N", "auto fills the picture; N draws a metre down N times as long as across."});
    flags.push_back(
        {"--over", &under_, "FILE", "Draws over a grey picture of this recording; missing values let it show."});
    flags.push_back({"--fps", &rate_, "N", "The frames per second of a .gif. Default: 10."});
    flags.push_back({"--size", &size_, "WxH", "The most pixels across and down. Default: 1000x700."});
    flags.push_back({"--title", &options_.title, "TEXT", "Default: the file's name."});
    flags.push_back(set_flag(overrides_));
    flags.push_back({"--overwrite", &options_.overwrite, "", "Replaces an existing picture."});
    engine_.declare(flags);
    std::erase_if(flags, [](const Flag& flag) {
      return flag.names == "--backend" || flag.names == "--device" || flag.names == "--no-fusion";
    });
  }

  int run() override {
    read_flags();
    const Run run({.threads = engine_.threads()});
    const Input input(Config::from_arguments({}, overrides_), input_);
    for (const std::string& note : notes_of(*input.recording)) print_message("note: " + note);
    if (!plot::load_fonts()) print_message(std::string("note: ") + plot::no_font_note);
    std::optional<Input> under;
    if (!under_.empty()) {
      options_.under = under.emplace(Config::from_arguments({}, {}), under_).recording.get();
      if (options_.under->access().sequential) throw UsageError("--over takes a file, not a pipe");
    }
    plot::write_picture(*input.recording, input.recording->signal(), options_);
    return 0;
  }

  void read_flags() {
    const bool animation = plot::is_animation(options_.path);
    if (!animation && !lower_case(options_.path).ends_with(".png")) {
      throw UsageError(fmt::format("pictures are PNG or GIF files; give -o a name that ends in .png or .gif, not '{}'",
                                   options_.path));
    }
    if (animation && !(frame_.empty() && vector_.empty())) {
      throw UsageError("a .gif shows all frames; leave out --frame and --vector, or give -o a name that ends in .png");
    }
    if (!rate_.empty()) {
      if (!animation) throw UsageError("--fps is for animations; give -o a name that ends in .gif");
      options_.frames_per_second = static_cast<int>(whole_number("--fps", rate_, 1, 50));
    }
    if (!aspect_.empty()) options_.figure.aspect = parse_aspect(aspect_);
    if (!frame_.empty() && !vector_.empty()) throw UsageError("give either --frame or --vector, not both");
    constexpr Index most = Index{1} << 56;
    if (!frame_.empty()) options_.index = whole_number("--frame", frame_, -most, most);
    if (!vector_.empty()) {
      options_.fixed = Role::vector;
      options_.index = whole_number("--vector", vector_, -most, most);
    }
    if (!size_.empty()) {
      const auto [width, height] = two_parts("--size", size_, 'x', "1000x700");
      options_.figure.width = static_cast<int>(whole_number("the width of --size", width, 560, 8000));
      options_.figure.height = static_cast<int>(whole_number("the height of --size", height, 250, 8000));
    }
    if (!limits_.empty()) options_.figure.limits = parse_limits(limits_);
    options_.memory = engine_.memory();
  }

  plot::PictureOptions options_;
  EngineFlags engine_;
  std::vector<std::string> overrides_;
  std::string input_;
  std::string frame_;
  std::string vector_;
  std::string limits_;
  std::string size_;
  std::string aspect_;
  std::string under_;
  std::string rate_;
};

}  // namespace

CommandInfo plot_command() {
  return {
      "plot",
      "FILE -o PICTURE.png [--frame N] [FLAGS]",
      "Draws one frame, or animates all, with labelled axes and a colour bar.",
      {"framepipe plot recording.h5 -o recording.png", "framepipe plot images.h5 -o last.png --frame -1 --limits -50,0",
       "framepipe apply in.h5 - demean envelope db | framepipe plot - -o levels.png"},
      make_command<PlotCommand>};
}

}  // namespace framepipe

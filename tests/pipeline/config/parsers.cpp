#include <doctest/doctest.h>

#include <numbers>

#include "pipeline/config/arguments.hpp"
#include "pipeline/config/bind.hpp"
#include "pipeline/config/quantity.hpp"
#include "pipeline/config/yaml.hpp"

namespace framepipe {
namespace {

ConfigNode parsed(std::string_view text) { return parse_config(text, {"c.yaml", "configs/"}); }

void check_refusal(const std::function<void()>& action, const std::string& words) {
  std::string message = "nothing was refused";
  try {
    action();
  } catch (const UsageError& error) {
    message = error.what();
  }
  CHECK_MESSAGE(message.find(words) != std::string::npos, words, " is not in: ", message);
}

std::string repeated(const std::string& text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

TEST_CASE("YAML reads alike however it was saved") {
  using namespace std::string_view_literals;
  for (const std::string_view text :
       {"a: 1\nb: [x]\n"sv, "\ufeffa: 1\r\nb: [x]"sv, "a: 1\rb:\r  - x\r"sv, "---\na: '1' # \xe9\nb: [x]\n---\n"sv,
        "\xff\xfe{\0a\0:\0 \0001\0,\0b\0:\0 \0[\0x\0]\0}\0"sv, "\0{\0a\0:\0 \0001\0,\0b\0:\0 \0[\0x\0]\0}"sv}) {
    CHECK(to_yaml(parsed(text)) == "{a: 1, b: [x]}");
  }
  CHECK(parsed("\xff\xfe\xe9\0\x3d\xd8\x00\xde"sv).text == "\u00e9\U0001f600");
}

TEST_CASE("a key written out wins over a merged one, and the first merged over later ones") {
  const ConfigNode root = parsed("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}");
  CHECK(to_yaml(*root.find("c")) == "{x: 3, y: 1, z: 2}");
}

TEST_CASE("text survives being written and read again") {
  for (const char* text :
       {"a: b", "[0]", "*.h5", "null", "say \"x\\y\"", " x", "#", "- x", "\u00e9", "{stem}.h5", "a\tb"}) {
    CHECK(parsed("key: " + to_yaml(ConfigNode::scalar(text))).find("key")->text == text);
  }
}

TEST_CASE("YAML that could be misread is refused at its place") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a: 1\nb: 2\na: 3", "c.yaml:3:1: duplicate key 'a'"},
      {"a:\n\t- b", "c.yaml:2:1: this line is indented with a tab"},
      {"a:\n\u00a0\u00a0b: 1", "c.yaml:2:1: this line is indented with a no-break space"},
      {"a: \"x\nb: 2\n", "c.yaml:1:4: this quote is never closed"},
      {"a: 'x\nb: 'y'\n", "c.yaml:1:4: this quote is never closed"},
      {"a: 1\n---\nb: 2", "c.yaml:2:1: a second document"},
      {"  a: 1\nb: 2", "a second document"},
      {"{a: 1},", "a second document"},
      {",", "a second document"},
      {"a: &a [*a]", "c.yaml:1:8: this alias is inside"},
      {"a:\u00a01", "c.yaml:1:3: a no-break space"},
      {"```yaml\na: 1\n```", "remove the ```"},
      {"a: *.h5", "quote a pattern"},
      {"a: !include b", "the tag '!include'"},
      {"a: {<<: 1}", "merges mappings"},
      {"\x89HDF\r\n", "an HDF5 file"},
      {"a: " + repeated("[", 5000), "limit of 32 levels"},
      {"a: [" + repeated("1,", 300000) + "]", "limit of 200000 values"},
      {repeated("# padding\n", 300000), "larger than the limit"},
  };
  for (const auto& entry : cases) check_refusal([&] { parsed(entry.first); }, entry.second);
}

TEST_CASE("aliases cannot expand without bound") {
  std::string text = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 12; ++i) {
    const std::string name = "a" + std::to_string(i);
    text.append(name).append(": &").append(name);
    text += " [" + repeated("*a" + std::to_string(i - 1) + ", ", 9) + "x]\n";
  }
  check_refusal([&] { parsed(text); }, "with aliases expanded");
}

TEST_CASE("numbers and units") {
  struct Case {
    const char* text;
    double value;
    const char* unit;
  };
  for (const Case& known : {Case{"010", 10, ""},
                            {"1e3", 1000, ""},
                            {"0x10", 16, ""},
                            {"+.5", 0.5, ""},
                            {"\u22122", -2, ""},
                            {"5MHz", 5e6, "Hz"},
                            {"5\u00a0khz", 5e3, "Hz"},
                            {"5 mHz", 0.005, "Hz"},
                            {"5 MHZ", 5e6, "Hz"},
                            {"20 ms", 0.02, "s"},
                            {"2 \u00b5s", 2e-6, "s"},
                            {"2 min", 120, "s"},
                            {"3 mm", 0.003, "m"},
                            {"0.5 1/m", 0.5, "1/m"},
                            {"1.5 km/s", 1500, "m/s"},
                            {"180 deg", std::numbers::pi, "rad"}}) {
    CAPTURE(known.text);
    CHECK(parse_quantity(known.text).value == known.value);
    CHECK(parse_quantity(known.text).unit == known.unit);
  }
  CHECK(parse_quantity("9007199254740993").integer == 9007199254740993);
  CHECK(parse_quantity("(1.5-2j)").imaginary == -2.0);
  const std::vector<std::pair<std::string, std::string>> wrong{{"0,5", "comma"},
                                                               {"1_000", "thousands"},
                                                               {"1 000", "thousands"},
                                                               {"1.2.3", "not a number"},
                                                               {"nan", "finite"},
                                                               {".inf", "finite"},
                                                               {"1e999", "too large"},
                                                               {"1e-999", "too small"},
                                                               {"5 mhz", "mHz or MHz"},
                                                               {"5 Hs", "unknown unit"},
                                                               {"1e308 GHz", "too large"},
                                                               {"", "finite"},
                                                               {repeated("\u00a0", 100000), "too long"}};
  for (const auto& entry : wrong) check_refusal([&] { parse_quantity(entry.first); }, entry.second);
}

struct Settings {
  Index order = 4;
  double pitch = 0;
  std::optional<double> reference;
  Frequency cutoff;
  Length window{1, ""};
  Numbers rows;
  Role along = Role::sample;
  bool causal = false;
  OptionTable table;

  Settings() {
    table.add("order", order, "").at_least(1).at_most(16);
    table.add("pitch", pitch, "").unit("m");
    table.add("reference", reference, "").or_word("max");
    table.add("cutoff", cutoff, "").above(0).required();
    table.add("window", window, "").at_least(1);
    table.add("rows", rows, "");
    table.along(along);
    table.add("causal", causal, "");
  }
  std::string bind(const std::string& text, const Lookup& lookup = {}) const {
    return to_yaml(bind_options(table, parsed(text), "stage", lookup));
  }
};

TEST_CASE("binding fills in defaults, and its result binds to itself") {
  const std::string resolved = Settings().bind(
      "{cutoff: 5kHz, order: 1e1, pitch: 0.25 mm, reference: MAX, window: 20 ms, rows: [[1, 2], [3, 4]], along: "
      "Vector}");
  CHECK(resolved ==
        "{order: 10, pitch: 0.00025, cutoff: 5000 Hz, window: 0.02 s, rows: [[1, 2], [3, 4]], along: vector, causal: "
        "false}");
  CHECK(Settings().bind(resolved) == resolved);
}

TEST_CASE("binding refuses wrong values") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"order: 2", "needs the option 'cutoff'"},
      {"{cutof: 1}", "did you mean 'cutoff'"},
      {"{cutoff: 0,5}", "the comma in '0,5'"},
      {"{cutoff:1}", "a space after the colon"},
      {"cutoff:\norder: 2", "c.yaml:1:1: stage: cutoff has no value"},
      {"cutoff: 0", "must be above 0"},
      {"cutoff: 1 s", "is a frequency"},
      {"cutoff: [1, 2]", "one number"},
      {"cutoff: 1\norder: 2.5", "c.yaml:2:8: stage: order must be a whole number"},
      {"{cutoff: 1, order: 17}", "at most 16"},
      {"{cutoff: 1, pitch: 1 s}", "is in m"},
      {"{cutoff: 1, causal: 2}", "true or false"},
      {"{cutoff: 1, rows: [[1, 2], [3]]}", "different lengths"},
      {"cutoff: {dataset: /a, of: /b}", "{attribute: NAME, of: PATH}"},
  };
  for (const auto& entry : cases) check_refusal([&] { Settings().bind(entry.first); }, entry.second);
}

TEST_CASE("values come from files as numbers or as text") {
  Settings settings;
  settings.bind("{cutoff: {attribute: f, file: side.h5}, rows: {dataset: /r}}", [](const Reference& reference) {
    if (reference.location.object == "/r") return StoredValue{{2, 3}, {1, 2, 3, 4, 5, 6}};
    CHECK(reference.file == "configs/side.h5");
    return StoredValue{.texts = {"2.5 MHz"}};
  });
  CHECK(settings.cutoff.value == 2.5e6);
  CHECK(settings.rows.columns == 3);
  CHECK(settings.rows.values.back() == 6);
}

TEST_CASE("--set reaches sections and stages") {
  const auto after = [](const char* assignment) {
    return to_yaml(with_override(parsed("{input: {sample_step: 1}, stages: [abs, {gain: {factor: 1}}]}"), assignment));
  };
  CHECK(after("input.sample_rate=2") == "{input: {sample_rate: 2}, stages: [abs, {gain: {factor: 1}}]}");
  CHECK(after("stages.0.x=[1,2]") == "{input: {sample_step: 1}, stages: [{abs: {x: [1, 2]}}, {gain: {factor: 1}}]}");
  CHECK(after("stages.gain.factor=3") == after("stages.1.gain.factor=3"));
  CHECK(after("output.path={stem}.h5").ends_with("output: {path: \"{stem}.h5\"}}"));
  check_refusal([&] { after("stages.2.x=1"); }, "names none of the list's 2 entries");
  check_refusal([&] { after("input"); }, "KEY=VALUE");
  check_refusal([] { stages_from_arguments({"gain", "factor=1", "factor=2"}); }, "given twice");
}

}  // namespace
}  // namespace framepipe

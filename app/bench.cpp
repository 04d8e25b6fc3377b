#include <fmt/format.h>

#include <algorithm>

#include "app/engine_flags.hpp"
#include "app/terminal.hpp"
#include "base/parallel.hpp"
#include "base/run.hpp"
#include "base/text.hpp"
#include "io/array/layout.hpp"
#include "io/claims/reading.hpp"
#include "kernels/runtime/devices.hpp"
#include "pipeline/batch/input.hpp"
#include "pipeline/describe/json_text.hpp"
#include "pipeline/engine/engine.hpp"

namespace framepipe {
namespace {

std::vector<Index> parse_shape(const std::string& text) {
  constexpr Index most_values = Index{1} << 40U;
  std::vector<Index> shape;
  Index values = 1;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find_first_of("xX", begin), text.size());
    shape.push_back(whole_number("each size in --shape", text.substr(begin, end - begin), 1, most_values / values));
    values *= shape.back();
    begin = end + 1;
  }
  return shape;
}

Type parse_type(const std::string& text) {
  const std::string name = lower_case(text);
  if (name == "complex64") return {Scalar::f32, true};
  if (name == "complex128") return {Scalar::f64, true};
  if (const auto scalar = scalar_named(name)) return {*scalar};
  throw UsageError(
      fmt::format("--dtype is a type such as int16, float32, float64, complex64 or complex128, not '{}'", text));
}

/// The recording that a file of this shape and type would be read as.
Signal described(const std::vector<Index>& shape, Type type, const InputOptions& options) {
  if (!options.axes.empty() && options.axes.size() != shape.size()) {
    throw UsageError(fmt::format("input.axes has {} roles, but --shape has {} dimensions; give one role for each",
                                 options.axes.size(), shape.size()));
  }
  const ArrayLayout layout(options.axes.empty() ? default_axes(shape.size()) : options.axes, shape);
  Signal signal{.type = type, .dimensions = layout.signal_dimensions()};
  for (const std::size_t d : layout.dimensions_of(StoredRole::complex)) {
    if (shape[d] != 2 || type.complex) throw UsageError("the role complex needs a real type and a dimension of size 2");
    signal.type.complex = true;
  }
  for (const Role role : all_roles) signal.axes[role].size = layout.shape()[role];
  Decoding decoding;
  claims::Claims claims;
  claims::apply_overrides(options, "the data", signal, decoding, claims);
  return signal;
}

class BenchCommand : public Command {
  void declare(Flags& flags) override {
    flags.push_back({"STAGE", &words_, "STAGE", "Each stage's name, then its options as key=value."});
    flags.push_back({"--shape", &shape_, "AxB", "The stored shape, of any rank. Its roles are input.axes.", true});
    flags.push_back({"--dtype", &dtype_, "TYPE", "The stored type, such as int16 or complex64. Default: float32."});
    flags.push_back({"--repeats", &repeats_, "N", "How many timed runs follow the warm-up. Default: 9."});
    flags.push_back({"--json", &json_, "", "Prints JSON."});
    flags.push_back(set_flag(overrides_));
    engine_.declare(flags);
  }

  int run() override {
    const std::vector<Index> shape = parse_shape(shape_);
    const auto repeats = static_cast<int>(whole_number("--repeats", repeats_, 1, 100000));
    const Run run({.threads = engine_.threads()});
    const Config config = Config::from_arguments(words_, overrides_);
    Fingerprint unused;
    const Lookup lookup = [from_file = lookup_in("", unused)](const Reference& reference) {
      if (reference.file.empty()) throw UsageError("bench has no input file; add 'file:', or give the value itself");
      return from_file(reference);
    };
    const ResolvedInput input = config.resolve_input(lookup);
    const Signal stored = described(shape, parse_type(dtype_), input.options);
    const Recipe recipe = config.recipe(stored, {}, input, lookup);

    // With the data resident, the GPU's start-up does not count against it.
    const std::optional<Processor> chosen = engine_.backend();
    const Processor backend = chosen ? *chosen : gpu_count() > 0 ? Processor::cuda : Processor::cpu;
    Engine engine({backend_of(backend), engine_.device().value_or(0), engine_.memory(), engine_.fusion()});
    Engine::Timing timing = engine.bench(recipe.chain, stored, repeats);
    std::sort(timing.seconds.begin(), timing.seconds.end());
    show(timing, backend, shape, stored);
    return 0;
  }

  void show(const Engine::Timing& timing, Processor backend, const std::vector<Index>& shape,
            const Signal& stored) const {
    const std::vector<double>& times = timing.seconds;
    const double median = (times[times.size() / 2] + times[(times.size() - 1) / 2]) / 2;
    const Index bytes = count(stored.shape()) * stored.type.bytes();
    if (!json_) {
      print_result(
          fmt::format("{}{}{:.4g} ms (median of {}, from {:.4g} to {:.4g}), {:.4g} GB/s of input\n"
                      "{:.2f} copies, where one copy of the {} takes {:.4g} ms on {}\n",
                      timing.plan, timing.plan.ends_with('\n') ? "" : "\n", median * 1e3, times.size(),
                      times.front() * 1e3, times.back() * 1e3, static_cast<double>(bytes) / median / 1e9,
                      median / timing.copy_seconds, format_bytes(bytes), timing.copy_seconds * 1e3, timing.hardware));
      return;
    }
    print_result(json_text({{"seconds", median},
                            {"copy_seconds", timing.copy_seconds},
                            {"copies", median / timing.copy_seconds},
                            {"min_seconds", times.front()},
                            {"max_seconds", times.back()},
                            {"repeats", times.size()},
                            {"stages", fmt::to_string(fmt::join(words_, " "))},
                            {"shape", shape},
                            {"dtype", name_of(stored.type)},
                            {"bytes", bytes},
                            {"backend", backend_name(backend)},
                            {"threads", thread_limit()},
                            {"hardware", timing.hardware},
                            {"plan", timing.plan}}));
  }

  std::vector<std::string> words_;
  std::string shape_;
  std::string dtype_ = "float32";
  std::string repeats_ = "9";
  std::vector<std::string> overrides_;
  EngineFlags engine_;
  bool json_ = false;
};

}  // namespace

CommandInfo bench_command() {
  return {"bench",
          "--shape AxB [STAGE [key=value]...]... [FLAGS]",
          "Times stages on random data that already sits in the back end's memory.",
          {"framepipe bench --shape 4096x65536 demean",
           "framepipe bench --shape 4096x65536 bandpass low=1 high=40 --set input.sample_rate=1000 --json"},
          make_command<BenchCommand>};
}

}  // namespace framepipe

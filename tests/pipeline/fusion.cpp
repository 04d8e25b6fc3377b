#include "kernels/fusion/fusion.hpp"

#include <doctest/doctest.h>

#include <map>
#include <sstream>

#include "kernels/levels/levels.hpp"
#include "kernels/runtime/per_part.hpp"
#include "kernels/spectra/spectra.hpp"
#include "pipeline/config/arguments.hpp"
#include "pipeline/engine/plan.hpp"
#include "tests/support/stage_cases.hpp"

namespace framepipe::test {
namespace {

struct Example {
  std::string stages;
  bool gpu_only = false;
  Scalar stored = Scalar::f32;
  bool cpu_only = false;
};

const std::map<std::string, Example> examples{
    {"needless-mean", {"demean highpass cutoff=20", false, Scalar::i16}},
    {"widen-on-load", {"abs", true, Scalar::i16}},
    {"levels-in-registers", {"detrend taper", true}},
    {"levels-before-filter", {"detrend taper lowpass cutoff=100", true}},
    {"filter-and-slide", {"highpass cutoff=10 shift by=0.3", true}},
    {"filter-and-thin", {"lowpass cutoff=100 decimate factor=4", true}},
    {"levels-before-spectrum", {"taper fft"}},
    {"levels-before-whitening", {"sign whiten low=20 high=400"}},
    {"magnitude-on-store", {"fft power"}},
    {"mean-from-bin-zero", {"demean envelope"}},
    {"summed-cross-spectra", {"correlate reference=1 max_lag=20 stack along=frame"}},
    {"pieces-in-place", {"split size=256 fft"}},
    {"within-groups", {"taper along=frame group=1 gain factor=2 along=frame group=1", true}},
    {"trim-in-place", {"select start=1 fft"}},
    {"magnitude-of-pieces", {"split size=256 fft abs"}},
    {"thin-in-chunks", {"lowpass cutoff=100 decimate factor=4", false, Scalar::f32, true}},
    {"convert-in-chunks", {"lowpass cutoff=100 decimate factor=4", false, Scalar::i32, true}}};

/// Planning for a GPU needs none.
bool fires(const std::string& rule, const Example& example, Backend backend, bool fusion = true) {
  const Shape shape{3, 32, 4096};
  Signal stored;
  stored.type = {example.stored};
  for (const Role role : all_roles) {
    stored.axes[role] = {.size = shape[role], .step = test_step};
    stored.dimensions.push_back({role, shape[role]});
  }
  std::vector<std::string> words;
  std::istringstream text(example.stages);
  for (std::string word; text >> word;) words.push_back(word);
  const Chain chain = chain_from_arguments(words, stored, Scalar::f32);
  Request request = request_for(chain, stored, {}, {});
  request.backend = backend;
  request.fusion = fusion;
  return describe(lower(request)).find(rule) != std::string::npos;
}

TEST_CASE("every fusion rule fires on its example, and the plan names it") {
  CHECK(fusion_rules().size() == examples.size());
  for (const FusionRule& rule : fusion_rules()) {
    const std::string name = rule.name;
    CAPTURE(name);
    REQUIRE(examples.contains(name));
    const Example& example = examples.at(name);
    CHECK(fires(name, example, Backend::cuda) == !example.cpu_only);
    CHECK(fires(name, example, Backend::cpu) == !example.gpu_only);
    CHECK(!fires(name, example, Backend::cuda, false));
  }
}

TEST_CASE("a fusion rule leaves near misses alone") {
  for (const auto& [rule, stages] : std::map<std::string, std::string>{
           {"needless-mean", "demean lowpass cutoff=20"},
           {"levels-before-filter", "taper detrend lowpass cutoff=100"},
           {"filter-and-slide", "highpass cutoff=10 shift by=0.3 along=vector"},
           {"filter-and-thin", "lowpass cutoff=100 decimate factor=2"},
           {"levels-before-spectrum", "taper along=vector fft"},
           {"magnitude-on-store", "fft phase"},
           {"mean-from-bin-zero", "demean along=vector envelope"},
           {"trim-in-place", "select step=2 fft"},
           {"pieces-in-place", "split size=256 correlate reference=1 max_lag=20"},
           {"summed-cross-spectra", "correlate reference=1 max_lag=20 select stop=1 along=frame"}}) {
    const std::string& chain = stages;  // Clang 14 cannot capture a binding.
    CHECK_MESSAGE(!fires(rule, {chain, false, examples.at(rule).stored}, Backend::cuda), chain);
  }
}

TEST_CASE("fusion goes by what an operation is, whatever its name") {
  const auto transform = spectrum({{1, 1, 64}, {Scalar::f32}}, Role::sample, 64, false);
  const auto namesake = weigh("abs", transform->output(), Role::sample, {});
  CHECK(fused({transform, namesake}, Backend::cpu, false).size() == 2);
}

TEST_CASE("a wrapper keeps the traits that it does not change") {
  const auto real = convolve({{1, 1, 64}, {Scalar::f32}}, Role::sample, {1e-30, 1e-30}, false, 0);
  const auto wrapped = per_part(real);
  CHECK(real->traits().least_safe_input > 0);
  CHECK(wrapped->traits().least_safe_input == real->traits().least_safe_input);
  CHECK(wrapped->traits().needs == real->traits().needs);
  CHECK(wrapped->traits().bridging.has_value());
}

}  // namespace
}  // namespace framepipe::test

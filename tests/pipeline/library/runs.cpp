// Runs in one process keep to their own limits, and leave their caller as it was.
#include <cfenv>
#include <cmath>
#include <csignal>
#include <latch>
#include <thread>

#include "base/parallel.hpp"
#include "tests/pipeline/library/support.hpp"

namespace framepipe::test {
namespace {

void pass_on(const ArrayView& in, const ArrayView& out) {
  for (Index v = 0; v < in.shape[1]; ++v) {
    std::copy_n(static_cast<const float*>(in.data) + v * in.strides[1], in.shape[2],
                static_cast<float*>(out.data) + v * out.strides[1]);
  }
}

class Canceller : public Monitor {
 public:
  void advance(double /*bytes*/, bool /*computed*/) override { cancelled = true; }
  std::atomic<bool> cancelled{false};
};

}  // namespace

BACKEND_TEST("library: eight threads run with limits of their own, and one is cancelled") {
  constexpr int callers = 8;
  constexpr int doomed = 1;
  const Array input = random_array({1, 16, 30'000});
  const Array want = run_stages("demean bandpass low=20 high=120 envelope", input).array;
  Caller owner(backend);
  const ArrayView lent = owner.lend(floats_of(input), {16, 30'000});
  const Recording shared = chain_of({"demean", "bandpass", "low=20", "high=120", "envelope"})(lent);
  const Session session;
  std::latch start(callers);
  std::array<double, callers> errors{};
  std::array<std::optional<Error>, callers> failures;
  std::atomic<int> foreign_limits{0};
  const auto call = [&](int number) {
    RunOptions options{.threads = 1 + number % 4, .memory = Index{2} << (20 + number / 2)};
    if (number % 2 == 1) options.session = session;
    Canceller canceller;
    options.cancelled = &canceller.cancelled;
    if (number == doomed) options.monitor = &canceller;
    const auto check_limit = [&](const ArrayView& in, const ArrayView& out) {
      foreign_limits += thread_limit() == options.threads ? 0 : 1;
      pass_on(in, out);
    };
    const Recording own = backend == Backend::cpu && number < 4 ? shared.map(check_limit, {{"vector", 0}}) : shared;
    start.arrive_and_wait();
    try {
      errors.at(number) = relative_error(Caller(backend).computed(own, options), want);
    } catch (const Error& error) {
      failures.at(number) = error;
    }
  };
  {
    std::vector<std::jthread> threads;
    threads.reserve(callers);
    for (int number = 0; number < callers; ++number) threads.emplace_back(call, number);
  }
  for (int number = 0; number < callers; ++number) {
    const std::optional<Error>& failure = failures.at(number);
    INFO(number, " ", std::string(failure ? failure->what() : ""));
    CHECK(failure.has_value() == (number == doomed));
    CHECK((!failure || failure->kind() == Error::Kind::cancelled));
    CHECK(errors.at(number) < 2e-5);
  }
  CHECK(foreign_limits == 0);
  // Nothing of the cancelled run stays in its session.
  CHECK(relative_error(owner.computed(shared, {.session = session}), want) < 2e-5);
}

TEST_CASE("library: the caller's floating-point mode and signal handlers neither count nor change") {
  Caller caller(Backend::cpu);
  const ArrayView lent = caller.lend(floats_of(random_array({1, 8, 50'000})), {8, 50'000});
  const auto filtered = [&] { return caller.computed(chain_of({"lowpass", "cutoff=33"})(lent), {.threads = 2}); };
  const Array usual = filtered();
  const auto handler = std::signal(SIGINT, SIG_IGN);
  std::fesetround(FE_UPWARD);
  const Array upward = filtered();
  const int rounding = std::fegetround();
  std::fesetround(FE_TONEAREST);
  CHECK(rounding == FE_UPWARD);
  CHECK(upward.values == usual.values);
  CHECK((std::signal(SIGINT, handler) == SIG_IGN));
  const volatile float tiny = 1e-40F;
  CHECK(tiny * 2 > 0);
}

TEST_CASE("library: options bind from values") {
  Caller caller(Backend::cpu);
  const Recording ones = Recording::array(caller.lend(std::vector<float>(6, 1), {3, 2}));
  const Array gained =
      caller.computed(ones.then("gain", {{"factor", std::vector{0.5, 2.0, -3.0}}, {"along", "vector"}}));
  CHECK(floats_of(gained) == std::vector<float>{0.5, 0.5, 2, 2, -3, -3});
  CHECK(caller.computed(ones.then("gain", {{"factor", {0.5, 2, "-3"}}, {"along", "vector"}})).values == gained.values);
  CHECK(ones.set("precision", "float64").description().dtype == Dtype::float64);

  const Error infinite = error_of([] { Pipeline().then("gain", {{"factor", double{INFINITY}}}); });
  CHECK(infinite.kind() == Error::Kind::config);
  CHECK(mentions(infinite, "must be finite"));
  CHECK(mentions(error_of([] { Pipeline().then("decimate", {{"factor", 2.5}}); }), "must be a whole number"));
  CHECK(mentions(error_of([&] {
                   ones.then("lowpass", {{"cutoff", 1}});
                 }),
                 "(in the options: `input.sample_rate=1000`)"));
  CHECK(mentions(error_of([&] { caller.computed(ones, {.threads = -1}); }), "`threads` must be"));
  CHECK(Pipeline().then("gain", {{"factor", std::vector{0.1, 2.0}}}).to_yaml() ==
        "{stages: [{gain: {factor: [0.1, 2]}}]}\n");
}

}  // namespace framepipe::test

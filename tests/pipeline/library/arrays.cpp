// Chains on a caller's memory give what they give between a source and a sink.
#include <fmt/format.h>
#include <sys/mman.h>

#include <bit>
#include <cmath>

#include "tests/pipeline/library/support.hpp"

namespace framepipe::test {
namespace {

const std::vector<std::vector<std::string>> chains{{},
                                                   {"demean"},
                                                   {"demean", "method=median"},
                                                   {"detrend", "taper", "normalize"},
                                                   {"bandpass", "low=20", "high=120", "decimate", "factor=3"},
                                                   {"envelope", "db"},
                                                   {"integrate", "lowpass", "cutoff=100"},
                                                   {"differentiate"},
                                                   {"demean", "along=vector", "abs"}};

Array expected(const std::vector<std::string>& words, const Array& input) {
  return run_stages(fmt::to_string(fmt::join(words, " ")), input).array;
}

Array with_gaps(Array array) {
  for (Index s = 900; s < 7000; ++s) array(0, 1, s) = NAN;
  for (Index s = 0; s < array.shape.sample; ++s) array(0, 3, s) = NAN;
  array(0, 4, 0) = array(0, 4, array.shape.sample - 1) = NAN;
  return array;
}

/// A resident run neither reads nor writes.
bool stayed_in_place(const Report& report) {
  return std::ranges::none_of(report.runs.at(0).times, [](const StepTime& time) { return time.step == "read"; });
}

}  // namespace

BACKEND_TEST("library: an array is computed where it lies, missing values included") {
  const Array clean = random_array({1, 6, 9001});
  Caller caller(backend);
  const Session session;
  for (const Array& input : {clean, with_gaps(clean)}) {
    const ArrayView lent = caller.lend(floats_of(input), {6, 9001});
    for (const auto& words : chains) {
      INFO(fmt::to_string(fmt::join(words, " ")));
      const Recording result = chain_of(words)(lent);
      const Array want = expected(words, input);
      CHECK(relative_error(caller.computed(result, {.session = session}), want) < 2e-5);
      CHECK(stayed_in_place(caller.report));
      CHECK(caller.report.runs.at(0).missing_values == std::ranges::count_if(input.values, is_gap));
      CHECK(caller.report.backend == (backend == Backend::cuda ? Processor::cuda : Processor::cpu));
      const Slices part{.vector = {1, 5}, .sample = {700, 2500}};
      CHECK(relative_error(caller.computed(result, {.session = session}, part), part_of(want, {1, 5}, {700, 2500})) <
            2e-5);
    }
  }
}

BACKEND_TEST("library: gaps are bridged across the blocks of a small memory") {
  Array input = random_array({1, 3, 400'000});
  for (Index s = 20'000; s < 370'000; ++s) input(0, 1, s) = NAN;
  Caller caller(backend);
  const ArrayView lent = caller.lend(floats_of(input), {3, 400'000});
  for (const auto& words : {chains[4], chains[6]}) {
    CHECK(relative_error(caller.computed(chain_of(words)(lent), {.memory = 1 << 20}), expected(words, input)) < 1e-4);
    CHECK(stayed_in_place(caller.report));
  }
}

BACKEND_TEST("library: infinities are missing values, and stay in the caller's array") {
  Array input = random_array({1, 4, 3000});
  std::vector<float> values = floats_of(input);
  values[3100] = -INFINITY;
  input.values[3100] = NAN;
  Caller caller(backend);
  const ArrayView lent = caller.lend(values, {4, 3000});
  CHECK(relative_error(caller.computed(chain_of(chains[4])(lent)), expected(chains[4], input)) < 2e-5);
  CHECK(caller.report.warnings.at(0).text == "the input has infinite values, which count as missing");
  CHECK(stayed_in_place(caller.report));
  CHECK(caller.fetch(lent.data, values.size()) == values);
}

BACKEND_TEST("library: arrays may have any strides") {
  const Array stored = random_array({1, 1, 4000});
  Caller caller(backend);
  const ArrayView base = caller.lend(floats_of(stored), {4000});
  struct Layout {
    Index first, vector, sample;
  };
  // Padded, transposed, every other value, reversed, repeated, and sliding.
  for (const Layout& layout : {Layout{3, 53, 1}, {0, 1, 40}, {1, 100, 2}, {3999, -50, -1}, {0, 0, 1}, {0, 7, 1}}) {
    CAPTURE(layout.vector);
    Array input({1, 35, 50});
    for (Index v = 0; v < 35; ++v) {
      for (Index s = 0; s < 50; ++s)
        input(0, v, s) = stored(0, 0, layout.first + v * layout.vector + s * layout.sample);
    }
    ArrayView lent = base;
    lent.data = static_cast<float*>(base.data) + layout.first;
    lent.shape = {35, 50};
    lent.strides = {layout.vector, layout.sample};
    const Array want = expected(chains[3], input);
    CHECK(relative_error(caller.computed(chain_of(chains[3])(lent)), want) < 2e-5);
    if (layout.vector == 0 || layout.vector == 7) continue;

    // The same layout for the result, with nothing written between its values.
    const ArrayView room = caller.lend(std::vector<float>(4000, -7), {4000});
    ArrayView out = lent;
    out.data = static_cast<float*>(room.data) + layout.first;
    chain_of(chains[3])(lent).compute(out);
    const std::vector<float> written = caller.fetch(room.data, 4000);
    Array got(want.shape);
    for (Index v = 0; v < 35; ++v) {
      for (Index s = 0; s < 50; ++s) got(0, v, s) = written.at(layout.first + v * layout.vector + s * layout.sample);
    }
    CHECK(relative_error(got, want) < 2e-5);
    CHECK(std::ranges::count(written, -7.0F) == 4000 - 35 * 50);
  }
}

BACKEND_TEST("library: work that is queued on the caller's stream comes first") {
  constexpr Index values = 1 << 20;
  Caller caller(backend);
  const ArrayView in = caller.lend(std::vector<float>(values, 1), {1, values});
  const ArrayView out = caller.lend(std::vector<float>(values), {1, values});
  const Recording doubled = Recording::array(in).then("gain", {{"factor", 2}});
  const RunOptions options{.session = Session()};
  doubled.compute(out, options);  // Allocating would wait for the whole device.
  for (int i = 0; i < (backend == Backend::cuda ? 5000 : 1); ++i) caller.context().fill_bytes(in.data, 0, values * 4);
  caller.context().fill_bytes(in.data, 0x40, values * 4);
  doubled.compute(out, options);
  CHECK(std::ranges::count(caller.fetch(out.data, values), 2 * std::bit_cast<float>(0x40404040)) == values);
}

BACKEND_TEST("library: arrays go between the host and the back end") {
  const Array input = random_array({1, 5, 700});
  const Array want = expected(chains[1], input);
  Caller host(Backend::cpu);
  Caller caller(backend);
  const Pipeline chain = chain_of(chains[1]);
  CHECK(relative_error(caller.computed(chain(host.lend(floats_of(input), {5, 700}))), want) < 2e-5);
  const Recording there = chain(caller.lend(floats_of(input), {5, 700}));
  CHECK(relative_error(host.computed(there), want) < 2e-5);
  CHECK(relative_error(caller.computed(there, {.backend = Processor::cpu}), want) < 2e-5);
}

BACKEND_TEST("library: a result in place is watched like one in a file") {
  Caller caller(backend);
  const Recording large = Recording::array(caller.lend(std::vector<float>(64, 1e30F), {2, 32}));
  CHECK(error_of([&] { caller.computed(large.then("gain", {{"factor", 1e20}})); }).kind() == Error::Kind::run);
  caller.computed(large.then("gain", {{"factor", 0}}));
  CHECK(caller.report.warnings.at(0).text.starts_with("every value of the result is zero"));
}

TEST_CASE("library: no byte beside an array is touched, and none in it is written") {
  constexpr Index page = 1 << 16;
  const Array input = with_gaps(random_array({1, 5, 7003}));
  const std::vector<float> values = floats_of(input);
  const Index bytes = std::ssize(values) * 4;
  const Index room = round_up(bytes, page);
  auto* mapped = static_cast<std::byte*>(mmap(nullptr, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (std::byte* data : {mapped + page, mapped + page + room - bytes}) {
    REQUIRE(mprotect(mapped + page, room, PROT_READ | PROT_WRITE) == 0);
    std::memcpy(data, values.data(), bytes);
    REQUIRE(mprotect(mapped + page, room, PROT_READ) == 0);
    for (const auto& words : chains) {
      const Recording result = chain_of(words)({data, Dtype::float32, {5, 7003}});
      CHECK(relative_error(Caller(Backend::cpu).computed(result), expected(words, input)) < 2e-5);
    }
  }
  munmap(mapped, room + 2 * page);
}

TEST_CASE("library: the input keys describe an array of any rank and type") {
  // Two dimensions of frames that do not continue each other, and the parts of complex numbers last.
  std::vector<std::int16_t> counts(std::size_t{3} * 2 * 4 * 2);
  for (std::size_t i = 0; i < counts.size(); ++i) counts[i] = static_cast<std::int16_t>(i);
  const Recording recording =
      Recording::array({counts.data(), Dtype::int16, {2, 3, 4, 2}, {8, 16, 2, 1}},
                       {{"axes", {"frame", "frame", "sample", "complex"}}, {"sample_rate", "2 kHz"}});
  const Description& described = recording.description();
  CHECK(described.shape == std::vector<Index>{2, 3, 4});
  CHECK(described.roles == std::vector<std::string>{"frame", "frame", "sample"});
  CHECK(described.dtype == Dtype::complex64);
  CHECK(described.sample.step == 0.0005);
  std::vector<std::complex<float>> result(24);
  recording.compute({result.data(), Dtype::complex64, described.shape});
  CHECK(result[(1 * 3 + 2) * 4 + 3] == std::complex<float>(46, 47));
  recording.compute({result.data(), Dtype::complex64, {2, 4}}, {}, {.frame = {2, 4}});
  CHECK(result[0] == std::complex<float>(32, 33));
  CHECK(result[4] == std::complex<float>(8, 9));
}

TEST_CASE("library: a complex value with one part missing is missing") {
  std::vector<std::complex<float>> values{{1, 2}, {3, NAN}, {5, 6}};
  std::vector<float> result(3);
  Recording::array({values.data(), Dtype::complex64, {3}}).then("real").compute({result.data(), Dtype::float32, {3}});
  CHECK(std::isnan(result[1]));
  CHECK(values[1].real() == 3);
}

TEST_CASE("library: an unfit array is refused") {
  std::vector<float> values(40);
  const Recording recording = Recording::array({values.data(), Dtype::float32, {2, 10}});
  float* room = &values[20];
  const auto refuses = [&](const ArrayView& out, const char* cause, const Slices& part = {}) {
    const Error error = error_of([&] { recording.compute(out, {}, part); });
    return error.kind() == Error::Kind::config && mentions(error, cause);
  };
  CHECK(refuses({room, Dtype::float32, {10, 2}}, "the result is 2 x 10, float32"));
  CHECK(refuses({room, Dtype::int32, {2, 10}}, "the result is 2 x 10, float32"));
  CHECK(refuses({room - 1, Dtype::float32, {2, 10}}, "overlaps"));
  CHECK(refuses({room, Dtype::float32, {2, 10}, {0, 1}}, "stride of 0"));
  CHECK(refuses({room, Dtype::float32, {2, 10}, {1}}, "one stride per dimension"));
  CHECK(refuses({nullptr, Dtype::float32, {2, 10}}, "no data"));
  CHECK(refuses({room, Dtype::float32, {2, 10}}, "out of range", {.sample = {1, 11}}));
  CHECK(mentions(error_of([&] { Recording::array({room, Dtype::float32, {0, 3}}); }), "is empty"));
}

}  // namespace framepipe::test

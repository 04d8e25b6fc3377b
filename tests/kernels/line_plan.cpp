// The CPU's transforms of any length against their definition, on each instruction set that this processor has.
#include "kernels/fft/line_plan.hpp"

#include <doctest/doctest.h>
#include <hwy/targets.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <numbers>
#include <random>

namespace framepipe::fft {
namespace {

using Exact = std::complex<long double>;

/// While it lives, kernels run on one instruction set.
struct OnlyTarget {
  explicit OnlyTarget(std::int64_t target) { hwy::SetSupportedTargetsForTest(target); }
  ~OnlyTarget() { hwy::SetSupportedTargetsForTest(0); }
  OnlyTarget(const OnlyTarget&) = delete;
  OnlyTarget& operator=(const OnlyTarget&) = delete;
};

/// One for each width of vector. The portable code stands in for a target that the kernels are not built for.
std::vector<std::int64_t> targets() {
  std::vector<std::int64_t> found{HWY_STATIC_TARGET};
  for (const std::int64_t target : {HWY_AVX2, HWY_AVX3}) {
    if ((hwy::SupportedTargets() & target) != 0) found.push_back(target);
  }
  return found;
}

/// Exact in either precision.
std::vector<Complex<float>> random_line(Index points) {
  std::mt19937 engine(static_cast<unsigned>(points));
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<Complex<float>> line(static_cast<std::size_t>(points));
  for (auto& value : line) value = {uniform(engine), uniform(engine)};
  return line;
}

/// The definition, for all bins of a short line, and for some spread over a long one.
std::vector<std::pair<Index, Exact>> direct_bins(const std::vector<Complex<float>>& line) {
  const Index points = std::ssize(line);
  std::vector<Exact> roots;
  for (Index k = 0; k < points; ++k)
    roots.push_back(std::polar(1.0L, -2 * std::numbers::pi_v<long double> * k / points));
  std::vector<std::pair<Index, Exact>> bins;
  const Index count = points <= 2500 ? points : 48;
  for (Index i = 0; i < count; ++i) {
    const Index bin = points - 1 - i * 1'000'003 % points;
    long double re = 0;
    long double im = 0;
    Index turn = 0;
    for (const Complex<float> x : line) {
      const Exact root = roots[static_cast<std::size_t>(turn)];
      re += x.re * root.real() - x.im * root.imag();
      im += x.re * root.imag() + x.im * root.real();
      turn += turn + bin < points ? bin : bin - points;
    }
    bins.emplace_back(bin, Exact(re, im));
  }
  return bins;
}

template <class T>
bool same_bytes(const T* a, const T* b, Index count) {
  return std::memcmp(static_cast<const void*>(a), b, static_cast<std::size_t>(count) * sizeof(T)) == 0;
}

/// Transforms `count` copies of the line, each twice the one before, with NaN between them and in the work area.
template <class T>
std::vector<Complex<T>> transformed(const std::vector<Complex<float>>& line, const LineMethod& method,
                                    const LinePlan<T>& plan, Index count, bool inverse, Index threads) {
  const Index points = std::ssize(line);
  const Index pitch = points + 1;
  const auto gap = missing_value<Complex<T>>();
  std::vector<Complex<T>> lines;
  for (Index i = 0; i < count; ++i) {
    for (const Complex<float> x : line) lines.push_back(Complex<T>{x.re, x.im} * static_cast<T>(1 << i));
    lines.push_back(gap);
  }
  WorkBlock poison;
  std::fill(std::begin(poison.bytes), std::end(poison.bytes), std::byte{0xff});
  std::vector<WorkBlock> work(static_cast<std::size_t>(method.work_blocks(threads) + 1), poison);
  plan.run(lines.data(), count, pitch, inverse, {work.data(), threads});

  CHECK(same_bytes(&work.back(), &poison, 1));
  std::vector<Complex<T>> expected(lines.begin(), lines.begin() + points);
  for (Index i = 0; i < count; ++i) {
    CHECK(same_bytes(lines.data() + i * pitch, expected.data(), points));
    CHECK(same_bytes(lines.data() + i * pitch + points, &gap, 1));
    for (auto& x : expected) x = x * 2;
  }
  lines.resize(line.size());
  return lines;
}

template <class T>
void check_plan(const std::vector<Complex<float>>& line, const std::vector<std::pair<Index, Exact>>& bins,
                LineCount lines) {
  const Index points = std::ssize(line);
  const LineMethod method = line_method(points, type_of<T>.scalar, lines);
  const auto plan = make_line_plan<T>(method);
  const Index count = lines == LineCount::many ? method.lanes + 1 : 1;
  const bool single = sizeof(T) == 4;
  CAPTURE(single);
  CAPTURE(count);
  for (const bool inverse : {false, true}) {
    CAPTURE(inverse);
    const auto result = transformed(line, method, *plan, count, inverse, 1);
    long double error = 0;
    long double energy = 0;
    for (const auto& [bin, exact] : bins) {
      const Complex<T> got = result[static_cast<std::size_t>(inverse ? (points - bin) % points : bin)];
      error += std::norm(Exact(got.re, got.im) - exact);
      energy += std::norm(exact);
    }
    // Rounding errors add up like a random walk over the passes, of which a convolution has three times as many.
    const double passes = (method.by_chirp() ? 3 : 1) * std::log2(2 * method.size);
    CHECK(std::sqrt(error / energy) < 0.7 * std::sqrt(passes) * std::numeric_limits<T>::epsilon());
    if (method.shares > 1) {
      CHECK(same_bytes(transformed(line, method, *plan, count, inverse, 3).data(), result.data(), points));
    }
  }
}

void check_length(Index points) {
  CAPTURE(points);
  const auto line = random_line(points);
  const auto bins = direct_bins(line);
  for (const std::int64_t target : targets()) {
    const OnlyTarget only(target);
    CAPTURE(target);
    for (const LineCount lines : {LineCount::few, LineCount::many}) {
      if (lines == LineCount::many && points > 5000) continue;
      check_plan<float>(line, bins, lines);
      check_plan<double>(line, bins, lines);
    }
  }
}

TEST_CASE("line plans match the definition at every short length") {
  for (Index points = 1; points <= 320; ++points) check_length(points);
}

TEST_CASE("line plans match the definition at smooth, awkward and prime lengths") {
  for (const Index points :
       {512,  550,   1000,      1024,  1331,  2048,  2089,  2197,   3 * 5 * 127, 17 * 127, 2 * 2089,
        4913, 15252, 127 * 127, 30030, 60000, 60001, 65537, 177147, 262144,      600000}) {
    check_length(points);
  }
}

}  // namespace
}  // namespace framepipe::fft

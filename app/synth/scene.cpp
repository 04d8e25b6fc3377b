#include "app/synth/scene.hpp"

#include <algorithm>
#include <cmath>

#include "app/synth/must_file.hpp"
#include "base/time.hpp"
#include "io/output.hpp"

namespace framepipe::synth {
namespace {

template <class T>
SideArray side_array(const std::string& group, const std::string& name, const std::vector<T>& numbers, Type type) {
  const auto* bytes = reinterpret_cast<const std::byte*>(numbers.data());
  return {group, name, {std::ssize(numbers)}, type, {bytes, bytes + numbers.size() * sizeof(T)}};
}

OutputOptions output_options(const std::string& path, bool overwrite, double scale) {
  return {.path = path, .encoding = {Scalar::i16, scale}, .compression = Compression::gzip, .overwrite = overwrite};
}

}  // namespace

double Random::uniform(double low, double high) {
  return low + (high - low) * std::ldexp(static_cast<double>(bits_() >> 11U), -53);
}

double Random::normal(double sigma) {
  const double radius = std::sqrt(-2 * std::log(1 - uniform(0, 1)));
  return sigma * radius * std::cos(uniform(0, tau));
}

std::vector<double> Random::normals(Index count, double sigma) {
  std::vector<double> numbers(static_cast<std::size_t>(count));
  for (double& number : numbers) number = normal(sigma);
  return numbers;
}

Scene::Scene(const PerRole<Axis>& axes, const std::vector<Role>& roles, bool complex)
    : signal{.axes = axes, .type = {Scalar::f32, complex}}, values_(static_cast<std::size_t>(count(signal.shape()))) {
  for (const Role role : roles) signal.dimensions.push_back({role, axes[role].size});
}

std::size_t Scene::offset(Index frame, Index vector, Index sample) const {
  return static_cast<std::size_t>((frame * signal.axes.vector.size + vector) * signal.axes.sample.size + sample);
}

std::complex<double>& Scene::at(Index frame, Index vector, Index sample) {
  return values_[offset(frame, vector, sample)];
}

Range Scene::samples_between(double first, double last) const {
  const Axis& axis = signal.axes.sample;
  const auto point = [&](double place) { return static_cast<Index>(std::ceil((place - axis.start) / *axis.step)); };
  return intersect(Range{point(first), point(last)}, {0, axis.size});
}

void Scene::add_noise(Random& random, double sigma) {
  for (std::complex<double>& value : values_) {
    value += std::complex<double>{random.normal(sigma), signal.type.complex ? random.normal(sigma) : 0};
  }
}

void Scene::attach(const std::string& group, const std::string& name, const std::vector<double>& numbers) {
  side_arrays_.push_back(side_array(group, name, numbers, {Scalar::f64}));
}

void Scene::attach(const std::string& group, const std::string& name,
                   const std::vector<std::complex<double>>& numbers) {
  side_arrays_.push_back(side_array(group, name, numbers, {Scalar::f64, true}));
}

Scene Scene::part(Range samples) const {
  Scene result = *this;
  result.signal.resize(Role::sample, samples.size());
  result.signal.start_time =
      add_seconds(*signal.start_time, static_cast<double>(samples.begin) * *signal.axes.sample.step);
  result.values_.clear();
  for (auto line = values_.begin(); line != values_.end(); line += signal.axes.sample.size) {
    result.values_.insert(result.values_.end(), line + samples.begin, line + samples.end);
  }
  return result;
}

void Scene::check(const std::string& path, bool overwrite) const {
  if (!for_must) check_output(output_options(path, overwrite, scale), signal, nullptr);
}

void Scene::write(const std::string& path, bool overwrite) const {
  std::vector<std::int16_t> counts;
  const auto store = [&](double value) {
    counts.push_back(static_cast<std::int16_t>(std::lround(std::clamp<double>(value, INT16_MIN, INT16_MAX))));
  };
  for (const std::complex<double>& value : values_) {
    store(value.real());
    if (signal.type.complex) store(value.imag());
  }
  if (for_must) return write_must_file(path, overwrite, signal.shape(), counts, side_arrays_);
  const Type type{Scalar::i16, signal.type.complex};
  const Box box = whole(signal.shape());
  std::vector<std::int16_t> ordered(counts.size());
  const View stored = dense_view(ordered.data(), type, box, signal.order());
  copy_values(dense_view(counts.data(), type, box, all_roles), stored);

  const std::unique_ptr<Sink> sink = create_output(output_options(path, overwrite, scale), signal, nullptr);
  sink->begin(signal.shape(), 0);
  sink->write(stored);
  sink->commit(side_arrays_);
}

Axis time_axis(Index size, double rate, double start) { return {size, start, 1 / rate, "s"}; }

Axis space_axis(Index size, double step, double start) { return {size, start, step, "m"}; }

double bell(double x, double sigma) { return std::exp(-x * x / (2 * sigma * sigma)); }

double ricker(double t, double frequency) {
  const double square = std::pow(std::numbers::pi * frequency * t, 2);
  return (1 - 2 * square) * std::exp(-square);
}

}  // namespace framepipe::synth

#include "kernels/beamform/tables.hpp"

#include <algorithm>
#include <numeric>

#include "base/acquisition.hpp"

namespace framepipe::beams {
namespace {

constexpr Point ahead{0, 0, 1};

Acoustics acoustics_of(const Imaging& imaging, Index samples) {
  const auto [low, high] = bounds_of(imaging.elements);
  const double per_metre = 1 / (imaging.sound_speed * imaging.sample_step);
  const bool face_ahead = std::ranges::count(imaging.normals, ahead) == std::ssize(imaging.normals);
  const bool straight = low.y == high.y && low.z == high.z;
  const bool in_plane = imaging.y.size() == 1 && imaging.y.front() == low.y;
  const bool pairs = imaging.waves.front().front == Front::element;
  const double end = imaging.sample_start + imaging.sample_step * static_cast<double>(samples);
  const auto focused = [](const Wave& wave) { return wave.front == Front::focused; };
  const bool beams = imaging.transmit_f_number > 0 && std::ranges::any_of(imaging.waves, focused);
  return {.origin = {(low.x + high.x) / 2, (low.y + high.y) / 2, low.z},
          .half_width = (high.x - low.x) / 2 * per_metre,
          .per_metre = per_metre,
          .cycles_per_sample = imaging.carrier * imaging.sample_step,
          .twice_f_number = 2 * imaging.f_number,
          .twice_f_number_in_x = face_ahead ? 2 * imaging.f_number : 0,
          .reach = pairs ? (end - imaging.waves.front().delay) * imaging.sound_speed : INFINITY,
          .shaped = !straight || (imaging.f_number > 0 && (imaging.hann || !face_ahead || !in_plane)),
          .hann = imaging.hann,
          .pairs = pairs,
          .beam_spread = beams ? 0.5 / imaging.transmit_f_number : 0,
          .beam_waist = imaging.beam_width / 2,
          .shares_beams = beams && imaging.compound,
          .gain = 1};
}

Range heard_samples(const Imaging& imaging, Index samples) {
  const Interval times = echo_times(imaging);
  const auto place = [&](double time) { return (time - imaging.sample_start) / imaging.sample_step; };
  const auto length = static_cast<double>(samples);
  const double begin = std::clamp(place(times.low) - 2, 0.0, length - 1);
  return {static_cast<Index>(begin), static_cast<Index>(std::clamp(place(times.high) + 3, begin + 1, length))};
}

template <class T>
Table<T> places_of(const std::vector<Element>& elements, const Acoustics& acoustics) {
  const std::size_t stride = elements.size() + spare_elements;
  std::vector<T> numbers(Places<T>::rows * stride);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const Point at = (elements[i].position - acoustics.origin) * acoustics.per_metre;
    const Point& normal = elements[i].normal;
    const std::array column{at.x, at.x - static_cast<T>(at.x), at.y, at.z, normal.x, normal.y, normal.z};
    for (std::size_t row = 0; row < column.size(); ++row) numbers[row * stride + i] = static_cast<T>(column[row]);
  }
  return Table(std::move(numbers));
}

}  // namespace

template <class T>
Tables<T>::Tables(const Imaging& imaging, Index samples)
    : acoustics(acoustics_of(imaging, samples)),
      rank(imaging.elements.size()),
      heard(heard_samples(imaging, samples)),
      start_cycles(imaging.carrier * imaging.sample_start),
      x(imaging.x),
      y(imaging.y),
      z(imaging.z) {
  std::vector<std::size_t> order(imaging.elements.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return imaging.elements[i].x; });
  std::vector<Element> sorted;
  for (const std::size_t i : order) {
    rank[i] = static_cast<int>(sorted.size());
    sorted.push_back({imaging.elements[i], imaging.normals.empty() ? ahead : imaging.normals[i]});
  }
  places = places_of<T>(sorted, acoustics);
  elements = Table(std::move(sorted));

  std::vector<Element> firing;
  firing.reserve(imaging.emitters.size());
  for (const Point& emitter : imaging.emitters) firing.push_back({emitter, ahead});
  if (!firing.empty()) emitters = places_of<T>(firing, acoustics);

  std::vector<T> times;
  std::vector<Transmit> all;
  for (const Wave& wave : imaging.waves) {
    const auto row = static_cast<int>(times.size() / (firing.size() + spare_elements));
    double lead = 0;
    if (wave.front == Front::diverging) lead = -length_of(wave.point) / imaging.sound_speed;
    if (wave.front == Front::focused) lead = length_of(wave.point) / imaging.sound_speed;
    if (wave.front == Front::fired) {
      const auto first = imaging.firing_times.begin() + wave.firing_row * std::ssize(firing);
      lead = *std::min_element(first, first + std::ssize(firing));
      for (auto time = first; time != first + std::ssize(firing); ++time) {
        times.push_back(static_cast<T>(std::min((*time - lead) / imaging.sample_step, never_fires)));
      }
      times.resize(times.size() + spare_elements, static_cast<T>(never_fires));
    }
    all.push_back({wave.front, row, wave.point, (lead + wave.delay - imaging.sample_start) / imaging.sample_step,
                   std::sin(wave.direction), std::cos(wave.direction)});
  }
  firing_times = Table(std::move(times));
  transmits = Table(std::move(all));
}

template struct Tables<float>;
template struct Tables<double>;

}  // namespace framepipe::beams

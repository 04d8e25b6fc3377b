#include "io/formats/firing.hpp"

#include <algorithm>
#include <cmath>

namespace framepipe::formats {
namespace {

double distance_of(const Place& a, const Place& b) { return std::hypot(a.x - b.x, a.y - b.y, a.z - b.z); }

}  // namespace

Firing::Firing(const Probe& probe, std::span<const double> times, std::span<const double> weights, double speed,
               double tolerance)
    : speed_(speed), tolerance_(tolerance) {
  const auto at = [](const std::vector<double>& list, std::size_t i) { return i < list.size() ? list[i] : 0; };
  for (std::size_t i = 0; i < probe.x.size(); ++i) {
    const double time = times.size() == probe.x.size() ? times[i] : 0;
    const bool silent = !std::isfinite(time) || (weights.size() == probe.x.size() && weights[i] == 0);
    if (times.size() == probe.x.size()) times_.push_back(silent ? NAN : time);
    if (!silent) shots_.push_back({{probe.x[i], at(probe.y, i), at(probe.z, i)}, time});
  }
}

bool Firing::tells_nothing() const {
  return std::ranges::all_of(shots_, [&](const Shot& shot) { return shot.time == shots_.front().time; });
}

Firing::Spread Firing::spread(FunctionRef<double(const Place&)> lead) const {
  Spread result{0, 0};
  for (const Shot& shot : shots_) result.mean += (shot.time + lead(shot.place)) / static_cast<double>(shots_.size());
  for (const Shot& shot : shots_)
    result.most = std::max(result.most, std::abs(shot.time + lead(shot.place) - result.mean));
  return result;
}

Place Firing::middle() const {
  Place sum;
  const auto count = static_cast<double>(shots_.size());
  for (const auto& [place, time] : shots_)
    sum = {sum.x + place.x / count, sum.y + place.y / count, sum.z + place.z / count};
  return sum;
}

bool Firing::follow_plane(Transmit& transmit) const {
  if (times_.empty() || shots_.empty()) return true;
  if (shots_.size() == 1) return false;
  const auto from_plane = [&](double angle) {
    return spread([&](const Place& at) { return -(at.x * std::sin(angle) + at.z * std::cos(angle)) / speed_; });
  };
  const auto [low, high] = std::ranges::minmax(shots_, {}, [](const Shot& shot) { return shot.place.z; });
  if (from_plane(transmit.angle).most > tolerance_ && !(tells_nothing() && low.place.z == high.place.z)) {
    const auto [left, right] = std::ranges::minmax(shots_, {}, [](const Shot& shot) { return shot.place.x; });
    const double across = right.place.x - left.place.x;
    const double down = right.place.z - left.place.z;
    const double angle =
        std::asin(speed_ * (right.time - left.time) / std::hypot(across, down)) - std::atan2(down, across);
    if (!std::isfinite(angle) || from_plane(angle).most > tolerance_) return false;
    transmit.angle = angle;
  }
  transmit.arrival += from_plane(transmit.angle).mean;
  return true;
}

bool Firing::take_source(const Place& source, bool focused, Transmit& transmit) const {
  if (focused != (source.z > 0)) return false;
  const double slowness = (focused ? 1 : -1) / speed_;
  const Spread at_source = spread([&](const Place& at) { return distance_of(at, source) * slowness; });
  if (!(at_source.most <= tolerance_) || !std::isfinite(at_source.mean)) return false;
  transmit.source = source;
  transmit.arrival += at_source.mean - distance_of({}, source) * slowness;
  return true;
}

bool Firing::follow_source(const Place& origin, const Place& way, double distance, Transmit& transmit) const {
  const auto source_from = [&](const Place& start) {
    return Place{start.x + distance * way.x, start.y + distance * way.y, start.z + distance * way.z};
  };
  if (shots_.empty()) return true;  // Nothing tells when it was sent.
  if (shots_.size() == 1) return false;
  Firing timed = *this;
  if (tells_nothing()) {
    // The format has the first element fire at time 0.
    for (Shot& shot : timed.shots_)
      shot.time = distance_of(shot.place, source_from(origin)) / (distance > 0 ? -speed_ : speed_);
    const double first = std::ranges::min(timed.shots_, {}, &Shot::time).time - shots_.front().time;
    for (Shot& shot : timed.shots_) shot.time -= first;
  }
  // Older files have no origins, although the aperture moves.
  return timed.take_source(source_from(origin), distance > 0, transmit) ||
         timed.take_source(source_from(middle()), distance > 0, transmit);
}

/// Gauss-Newton steps in the plane of x and z, from one aperture ahead.
Place Firing::best_focus() const {
  constexpr int steps = 30;
  Place focus = middle();
  focus.z += distance_of(shots_.front().place, shots_.back().place);
  for (int step = 0; step < steps; ++step) {
    // Sums of products of: the way's slopes in x and in z, the way since time 0, and 1.
    double sums[4][4]{};
    for (const auto& [place, time] : shots_) {
      const double way = distance_of(place, focus);
      const std::array terms{(focus.x - place.x) / way, (focus.z - place.z) / way, way + time * speed_, 1.0};
      for (std::size_t i = 0; i < 16; ++i) sums[i / 4][i % 4] += terms[i / 4] * terms[i % 4];
    }
    const auto covariance = [&](int a, int b) { return sums[a][b] - sums[a][3] * sums[b][3] / sums[3][3]; };
    const double determinant = covariance(0, 0) * covariance(1, 1) - covariance(0, 1) * covariance(0, 1);
    focus.x -= (covariance(1, 1) * covariance(0, 2) - covariance(0, 1) * covariance(1, 2)) / determinant;
    focus.z -= (covariance(0, 0) * covariance(1, 2) - covariance(0, 1) * covariance(0, 2)) / determinant;
  }
  return focus;
}

void Firing::follow_times(Transmit& transmit) const {
  constexpr std::size_t fewest_to_focus = 4;
  const Place focus = shots_.size() >= fewest_to_focus ? best_focus() : Place{};
  if (focus.z > middle().z && shots_.size() >= fewest_to_focus && take_source(focus, true, transmit)) {
    transmit.angle = std::atan2(focus.x - middle().x, focus.z - middle().z);
  } else {
    transmit.firing = times_;
  }
}

}  // namespace framepipe::formats

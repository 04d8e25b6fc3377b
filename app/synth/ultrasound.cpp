// Pulse-echo ultrasound from point scatterers, for 5 MHz arrays.
#include <cmath>

#include "app/synth/scene.hpp"
#include "base/acquisition.hpp"

namespace framepipe::synth {
namespace {

constexpr double sound_speed = 1540;
constexpr double centre_frequency = 5e6;
constexpr double pitch = 0.3e-3;
constexpr double pulse_sigma = 0.15e-6;

struct Scatterer {
  double x = 0;
  double z = 0;
  double strength = 1;
};

Axis array_of(Index elements) { return space_axis(elements, pitch, -pitch * static_cast<double>(elements - 1) / 2); }

void add_echo(Scene& scene, Index frame, Index vector, double arrival, double amplitude) {
  scene.add_pulse(frame, vector, arrival, 5 * pulse_sigma, [amplitude](double t) {
    return amplitude * bell(t, pulse_sigma) * std::cos(tau * centre_frequency * t);
  });
}

/// Calls `hear(element, arrival, amplitude)` for a scatterer in a plane wave that crosses the origin at time 0.
template <class Hear>
void scatter(const Axis& elements, const Scatterer& point, double angle, Hear hear) {
  const double outward = point.z * std::cos(angle) + point.x * std::sin(angle);
  for (Index e = 0; e < elements.size; ++e) {
    const double aside = point.x - elements.coordinate(e);
    const double back = std::hypot(aside, point.z);
    const double directivity = bell(aside / back, 0.4);
    hear(e, (outward + back) / sound_speed, point.strength * directivity);
  }
}

void describe_transmits(Scene& scene, const std::vector<double>& angles) {
  const Axis& axis = scene.signal.axes.vector;
  std::vector<double> elements;
  for (Index e = 0; e < axis.size; ++e) elements.push_back(axis.coordinate(e));
  scene.signal.geometry = {{"elements", elements}, {"angles", angles}, {"sound_speed", {sound_speed}}};
}

void state_places(Scene& scene, const std::vector<Scatterer>& targets) {
  std::vector<double> x;
  std::vector<double> z;
  for (const Scatterer& target : targets) {
    x.push_back(target.x);
    z.push_back(target.z);
  }
  scene.state("x", x);
  scene.state("z", z);
}

std::vector<Scene> scan_lines(Random& random) {
  constexpr double tissue_depth = 0.036;
  constexpr double loss_per_metre = 500;  // In dB, there and back.
  constexpr double beam_sigma = 0.3e-3;
  Scene scene({.vector = array_of(96), .sample = time_axis(1100, 20e6)}, {Role::vector, Role::sample});
  const Axis lines = scene.signal.axes.vector;
  const std::vector<Scatterer> wires{{-7.65e-3, 0.010, 9000}, {-7.65e-3, 0.020, 9000}, {-7.65e-3, 0.030, 9000}};
  std::vector<Scatterer> points = wires;
  while (points.size() < 12000) {
    const Scatterer point{random.uniform(-0.015, 0.015), random.uniform(0.002, tissue_depth), random.normal(200)};
    const bool in_cyst = std::hypot(point.x - 0.004, point.z - 0.020) < 0.005;
    if (!in_cyst) points.push_back(point);
  }
  for (Index v = 0; v < lines.size; ++v) {
    for (const Scatterer& point : points) {
      const double aside = point.x - lines.coordinate(v);
      if (std::abs(aside) > 4 * beam_sigma) continue;
      const double loss = std::pow(10, -loss_per_metre * point.z / 20);
      add_echo(scene, 0, v, 2 * point.z / sound_speed, point.strength * bell(aside, beam_sigma) * loss);
    }
  }
  // The receiver's offset, and the transducer still ringing from the transmit.
  scene.add(
      [](double, double t) { return 150 + 12000 * std::exp(-t / 0.3e-6) * std::sin(tau * centre_frequency * t); });
  scene.add_noise(random, 0.7);
  state_places(scene, wires);
  scene.state("tissue_depth", {tissue_depth});
  return {scene};
}

std::vector<Scene> plane_waves(Random& random) {
  const std::vector<double> angles{-0.1, 0, 0.1};
  Scene scene({.frame = {std::ssize(angles)}, .vector = array_of(96), .sample = time_axis(1000, 20e6)},
              {all_roles.begin(), all_roles.end()});
  std::vector<Scatterer> targets;
  for (const double z : {0.012, 0.020, 0.028}) {
    for (const double x : {-0.007, 0.0, 0.006}) targets.push_back({x, z + x / 10, 100});
  }
  for (Index f = 0; f < std::ssize(angles); ++f) {
    for (const Scatterer& target : targets) {
      scatter(scene.signal.axes.vector, target, angles[static_cast<std::size_t>(f)],
              [&](Index element, double arrival, double size) { add_echo(scene, f, element, arrival, size); });
    }
  }
  scene.add_noise(random, 0.5);
  describe_transmits(scene, angles);
  state_places(scene, targets);
  return {scene};
}

/// Adds a longer pulse: shifted down if the scene is complex.
void add_burst(Scene& scene, Index frame, Index vector, double arrival, double amplitude) {
  constexpr double sigma = 0.35e-6;
  const std::complex<double> echo = amplitude * std::polar(1.0, -tau * centre_frequency * arrival);
  scene.add_pulse(frame, vector, arrival, 4 * sigma, [&](double t) {
    return (scene.signal.type.complex ? echo : amplitude * std::cos(tau * centre_frequency * t)) * bell(t, sigma);
  });
}

Scene vessel(Random& random, const Axis& samples, bool iq) {
  constexpr double depth = 0.016;
  constexpr double radius = 0.002;
  constexpr double slope = std::numbers::pi / 6;  // The blood rises towards the probe as x grows.
  constexpr double blood_speed = 0.3;
  constexpr double tissue_speed = 1.5e-3;
  Scene scene({time_axis(16, 4000), array_of(48), samples}, {all_roles.begin(), all_roles.end()}, iq);
  for (int i = 0; i < 2500; ++i) {
    const Scatterer start{random.uniform(-0.008, 0.008), random.uniform(0.010, 0.022), random.normal(8)};
    const bool blood = std::abs((start.z - depth) * std::cos(slope) + start.x * std::sin(slope)) < radius;
    for (Index f = 0; f < scene.signal.axes.frame.size; ++f) {
      const double time = scene.signal.axes.frame.coordinate(f);
      const Scatterer now = blood ? Scatterer{start.x + time * blood_speed * std::cos(slope),
                                              start.z - time * blood_speed * std::sin(slope), start.strength}
                                  : Scatterer{start.x, start.z + time * tissue_speed, 10 * start.strength};
      scatter(scene.signal.axes.vector, now, 0,
              [&](Index element, double arrival, double size) { add_burst(scene, f, element, arrival, size); });
    }
  }
  scene.add_noise(random, 2);
  scene.state("depth", {depth});
  scene.state("radius", {radius});
  scene.state("slope", {slope});
  scene.state("axial_speed", {blood_speed * std::sin(slope)});
  return scene;
}

std::vector<Scene> flow(Random& random) {
  Scene scene = vessel(random, time_axis(72, 5e6, 14e-6), true);
  scene.signal.carrier = centre_frequency;
  describe_transmits(scene, {0});
  return {scene};
}

/// Four samples in three periods suffice for so narrow a band.
std::vector<Scene> flow_for_must(Random& random) {
  constexpr double rate = centre_frequency * 4 / 3;
  constexpr double start = 14e-6;
  Scene scene = vessel(random, time_axis(104, rate, start), false);
  scene.for_must = true;
  for (const auto& [name, value] : {std::pair{"fs", rate},
                                    {"t0", start},
                                    {"fc", centre_frequency},
                                    {"pitch", pitch},
                                    {"c", sound_speed},
                                    {"PRF", 4000}}) {
    scene.attach("param", name, std::vector{value});
  }
  scene.attach("param", "TXdelay", std::vector<double>(48));
  return {scene};
}

/// Three waves diverge from near the centre of a convex probe.
std::vector<Scene> sector(Random& random) {
  constexpr double radius = 0.015;
  constexpr double edge = 0.7;  // Of the waves, in radians.
  const std::vector<double> sources{-3e-3, 0, 3e-3};
  const Scatterer cyst{-0.008, 0.020, 0.004};
  const std::vector<Scatterer> wires{{0, 0.010, 400}, {0.009, 0.018, 400}, {0.016, 0.024, 400}};
  Scene scene({.frame = {std::ssize(sources)}, .vector = {64}, .sample = time_axis(230, 5e6)},
              {all_roles.begin(), all_roles.end()}, true);
  std::vector<Scatterer> points = wires;
  while (points.size() < 5000) {
    const double range = std::sqrt(random.uniform(0.018 * 0.018, 0.047 * 0.047));
    const double angle = random.uniform(-edge, edge);
    const Scatterer point{range * std::sin(angle), range * std::cos(angle) - radius, random.normal(20)};
    if (std::hypot(point.x - cyst.x, point.z - cyst.z) > cyst.strength) points.push_back(point);
  }
  Geometry& geometry = scene.signal.geometry;
  for (Index e = 0; e < scene.signal.axes.vector.size; ++e) {
    const double facing = (static_cast<double>(e) - 31.5) * pitch / radius;
    const double x = geometry[element_lists[0]].emplace_back(radius * std::sin(facing));
    const double z = geometry[element_lists[2]].emplace_back(radius * (std::cos(facing) - 1));
    for (const Scatterer& point : points) {
      const double aside = std::atan2(point.x - x, point.z - z) - facing;
      for (Index f = 0; std::abs(aside) < 0.8 && f < std::ssize(sources); ++f) {
        const double source = sources[static_cast<std::size_t>(f)];
        const double outward = std::hypot(point.x - source, point.z + radius) - std::hypot(source, radius);
        add_burst(scene, f, e, (outward + std::hypot(point.x - x, point.z - z)) / sound_speed,
                  point.strength * bell(aside, 0.3));
      }
    }
  }
  scene.add_noise(random, 1);
  scene.signal.carrier = centre_frequency;
  geometry.insert({{"wavefronts", {number_of(Wavefront::curved)}},
                   {source_lists[0], sources},
                   {source_lists[2], {-radius}},
                   {speed_list, {sound_speed}}});
  state_places(scene, wires);
  scene.state("cyst", {cyst.x, cyst.z, cyst.strength});
  return {scene};
}

/// Each element in turn sends into a steel block, and it and the later ones listen.
std::vector<Scene> half_matrix(Random& random) {
  constexpr double steel_speed = 5900;
  constexpr double back_wall = 0.025;
  constexpr Index elements = 24;
  const Axis probe = space_axis(elements, 0.6e-3, -0.3e-3 * (elements - 1));
  const std::vector<Scatterer> holes{{-0.005, 0.009, 100}, {0, 0.013, 100}, {0.002, 0.013, 100}, {0.005, 0.019, 100}};
  Scene scene({.vector = {elements * (elements + 1) / 2}, .sample = time_axis(320, 40e6, 2e-6)},
              {Role::vector, Role::sample});
  Geometry& geometry = scene.signal.geometry;
  Index pair = 0;
  for (Index sender = 0; sender < elements; ++sender) {
    const double from = geometry[element_lists[0]].emplace_back(probe.coordinate(sender));
    for (Index listener = sender; listener < elements; ++listener, ++pair) {
      const double to = probe.coordinate(listener);
      geometry[pair_lists[0]].push_back(static_cast<double>(sender));
      geometry[pair_lists[1]].push_back(static_cast<double>(listener));
      add_echo(scene, 0, pair, std::hypot(to - from, 2 * back_wall) / steel_speed, 200);
      for (const Scatterer& hole : holes) {
        const double way = std::hypot(hole.x - from, hole.z) + std::hypot(hole.x - to, hole.z);
        add_echo(scene, 0, pair, way / steel_speed, hole.strength);
      }
    }
  }
  scene.add_noise(random, 10);
  geometry[speed_list] = {steel_speed};
  state_places(scene, holes);
  scene.state("back_wall", {back_wall});
  return {scene};
}

/// Adds a scatterer to an IQ image, as a beamformer would have drawn it.
void add_spot(Scene& scene, Index frame, const Scatterer& point) {
  constexpr double sigma = 0.1e-3;
  const Axis& columns = scene.signal.axes.vector;
  for (Index v = 0; v < columns.size; ++v) {
    const double aside = columns.coordinate(v) - point.x;
    if (std::abs(aside) > 5 * sigma) continue;
    scene.add_pulse(frame, v, point.z, 5 * sigma, [&](double below) {
      return point.strength * bell(std::hypot(aside, below), sigma) *
             std::polar(1.0, 2 * tau * centre_frequency * below / sound_speed);
    });
  }
}

/// The tissue is 35 dB above the blood, and sways too fast for the mean or a slow trend to remove it.
std::vector<Scene> small_vessels(Random& random) {
  constexpr double radius = 0.12e-3;
  constexpr double half_length = 4.5e-3;
  const std::vector<Scatterer> middles{{0, 0.0117}, {-1e-3, 0.0126}, {1.3e-3, 0.0128}};
  const std::vector<double> slopes{0.4, -0.9, 1.1};  // From x towards the probe.
  const std::vector<double> speeds{0.06, 0.035, 0.025};
  Scene scene({time_axis(40, 1000), space_axis(48, 1e-4, -2.35e-3), space_axis(40, 1e-4, 0.0105)},
              {all_roles.begin(), all_roles.end()}, true);
  const auto add_moving = [&](const Scatterer& start, double speed, double slope) {
    for (Index f = 0; f < scene.signal.axes.frame.size; ++f) {
      const double time = scene.signal.axes.frame.coordinate(f);
      const double sway = 15e-6 * std::sin(tau * 30 * time) * (start.z / 0.012);
      add_spot(
          scene, f,
          {start.x + time * speed * std::cos(slope), start.z - time * speed * std::sin(slope) + sway, start.strength});
    }
  };
  for (int i = 0; i < 1500; ++i) {
    add_moving({random.uniform(-2.8e-3, 2.8e-3), random.uniform(0.010, 0.015), random.normal(1500)}, 0, 0);
  }
  for (std::size_t k = 0; k < middles.size(); ++k) {
    const double across = std::cos(slopes[k]);
    const double up = std::sin(slopes[k]);
    for (int i = 0; i < 200; ++i) {
      const double along = random.uniform(-half_length - 0.04 * speeds[k], half_length);
      const double aside = random.uniform(-radius, radius);
      add_moving(
          {middles[k].x + along * across + aside * up, middles[k].z - along * up + aside * across, random.normal(25)},
          speeds[k], slopes[k]);
    }
  }
  scene.add_noise(random, 2);
  scene.signal.geometry = {{speed_list, {sound_speed}}, {frequency_list, {centre_frequency}}};
  state_places(scene, middles);
  scene.state("slope", slopes);
  scene.state("speed", speeds);
  scene.state("radius", {radius});
  return {scene};
}

}  // namespace

std::vector<Kind> ultrasound_kinds() {
  return {{"ultrasound-lines", "RF scan lines: wires 10, 20 and 30 mm deep, and a cyst", scan_lines},
          {"ultrasound-plane-waves", "RF channel data at three angles: nine point targets", plane_waves},
          {"ultrasound-doppler", "IQ channel data: blood that nears the probe at 0.15 m/s", flow},
          {"ultrasound-must", "the same flow as RF, in a MATLAB file with MUST's param", flow_for_must},
          {"ultrasound-sector", "IQ channel data of a convex probe: three wires and a cyst", sector},
          {"ultrasound-total-focusing", "half-matrix capture of a steel block with four holes", half_matrix},
          {"ultrasound-vessels", "IQ images: three small vessels under tissue that sways", small_vessels}};
}

}  // namespace framepipe::synth

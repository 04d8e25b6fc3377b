#include "kernels/beamform/beamform.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/beamform/maths.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {
namespace beams {
namespace {

template <class V>
class Beamform final : public Operation {
 public:
  using T = RealOf<V>;

  Beamform(const ArrayInfo& array, const PlaneWaves& waves)
      : Operation(
            "beamform", array,
            {{array.shape.frame / std::ssize(waves.angles), std::ssize(waves.x), std::ssize(waves.z)}, array.type},
            {.needs = {Need::margin, Need::margin, Need::margin},
             .missing = Missing::removed,
             .bridging = Bridging{.restores = false, .empty_value = 0}}),
        x_(waves.x),
        z_(waves.z),
        per_metre_(1 / (waves.sound_speed * waves.sample_step)),
        twice_f_number_(2 * waves.f_number),
        start_cycles_(waves.carrier * waves.sample_start),
        cycles_per_sample_(waves.carrier * waves.sample_step) {
    std::vector<int> order(waves.elements.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return waves.elements[a] < waves.elements[b]; });
    std::vector<double> sorted = waves.elements;
    std::sort(sorted.begin(), sorted.end());
    centre_ = (sorted.front() + sorted.back()) / 2;
    std::vector<T> positions(sorted.size() + spare_elements);
    std::transform(sorted.begin(), sorted.end(), positions.begin(),
                   [&](double x) { return static_cast<T>((x - centre_) * per_metre_); });
    std::vector<Transmit> transmits(waves.angles.size());
    for (std::size_t a = 0; a < transmits.size(); ++a) {
      transmits[a] = {std::sin(waves.angles[a]) * per_metre_, std::cos(waves.angles[a]) * per_metre_,
                      (waves.delays[a] - waves.sample_start) / waves.sample_step};
    }
    vector_of_ = Table(std::move(order));
    element_x_ = Table(std::move(sorted));
    positions_ = Table(std::move(positions));
    transmits_ = Table(std::move(transmits));
    samples_ = heard_samples();
    const double pixels_per_sample =
        static_cast<double>(x_.size() * z_.size()) / static_cast<double>(array.shape.sample);
    own_traits().cost = 1 + pixels_per_sample / 2;
    own_traits().lines_wanted = images_at_once(output().shape.frame);
  }

  Box input_box(const Box& out) const override {
    const Index angles = transmits_.size();
    return {{out.frame.begin * angles, out.frame.end * angles}, {0, input().shape.vector}, samples_};
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index at_once = images_at_once(out.frame);
    const Index images = backend == Backend::cpu ? at_once : round_up(out.frame, at_once);
    return images * transmits_.size() * in.vector * packed_length_of(in.sample) * static_cast<Index>(sizeof(V));
  }

  void run(Context& context, const Call& call) const override {
    const auto first_sample = static_cast<double>(call.in.box.sample.begin);
    const Scene<V> scene{.in = frames_of<V>(call.in),
                         .out = frames_of<V>(call.out),
                         .x = context.table(x_) + call.out.box.vector.begin,
                         .z = context.table(z_) + call.out.box.sample.begin,
                         .elements = static_cast<int>(element_x_.size()),
                         .element_x = context.table(element_x_),
                         .vector_of = context.table(vector_of_),
                         .positions = context.table(positions_),
                         .centre = centre_,
                         .angles = static_cast<int>(transmits_.size()),
                         .transmits = context.table(transmits_),
                         .per_metre = per_metre_,
                         .twice_f_number = twice_f_number_,
                         .first_sample = first_sample,
                         .first_cycles = start_cycles_ + first_sample * cycles_per_sample_,
                         .cycles_per_sample = cycles_per_sample_};
    FRAMEPIPE_ON_BACKEND(context, form_images_cpu(context, scene), form_images_gpu(context, scene));
  }

 private:
  /// The samples that any pixel can use; at least one. Arrival times have their extremes at the grid's corners.
  Range heard_samples() const {
    const double half_array = element_x_.host()[element_x_.size() - 1] - centre_;
    double earliest = INFINITY;
    double latest = -INFINITY;
    for (const double x : {x_.host()[0], x_.host()[x_.size() - 1]}) {
      for (const double z : {z_.host()[0], z_.host()[z_.size() - 1]}) {
        const double farthest = std::hypot(std::abs(x - centre_) + half_array, z);
        for (Index a = 0; a < transmits_.size(); ++a) {
          const Transmit& wave = transmits_.host()[a];
          const double arrival = x * wave.per_x + z * wave.per_z + wave.delay;
          earliest = std::min(earliest, arrival + z * per_metre_);
          latest = std::max(latest, arrival + farthest * per_metre_);
        }
      }
    }
    const auto length = static_cast<double>(input().shape.sample);
    const double begin = std::clamp(earliest - 2, 0.0, length - 1);
    return {static_cast<Index>(begin), static_cast<Index>(std::clamp(latest + 3, begin + 1, length))};
  }

  Table<double> x_;
  Table<double> z_;
  double per_metre_;
  double twice_f_number_;
  double start_cycles_;
  double cycles_per_sample_;
  double centre_ = 0;
  Table<int> vector_of_;
  Table<double> element_x_;
  Table<T> positions_;
  Table<Transmit> transmits_;
  Range samples_;
};

}  // namespace
}  // namespace beams

std::shared_ptr<const Operation> beamform(const ArrayInfo& array, const PlaneWaves& waves) {
  return with_value_type(array.type, [&]<class V>(V) -> std::shared_ptr<const Operation> {
    return std::make_shared<beams::Beamform<V>>(array, waves);
  });
}

}  // namespace framepipe

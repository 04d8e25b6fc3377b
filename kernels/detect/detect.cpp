#include "kernels/detect/detect.hpp"

#include <algorithm>
#include <cstring>
#include <tuple>
#include <utility>

#include "kernels/detect/hits.hpp"
#include "kernels/runtime/values.hpp"

namespace framepipe {
namespace {

template <class T>
struct Event {
  Index frame;
  Index vector;
  Index start;
  Index stop;
  Index peak;
  T value;

  /// Takes in `next` if that starts where this stops.
  bool extend(const Event& next) {
    if (next.frame != frame || next.vector != vector || next.start != stop) return false;
    stop = next.stop;
    if (next.value > value) std::tie(peak, value) = std::tie(next.peak, next.value);
    return true;
  }
};

/// The greatest T that is not above `threshold`: a T exceeds both or neither.
template <class T>
T rounded_down(double threshold) {
  constexpr T largest = std::numeric_limits<T>::max();
  const auto nearest = static_cast<T>(std::clamp<double>(threshold, -largest, largest));
  return nearest > threshold ? std::nextafter(nearest, -std::numeric_limits<T>::infinity()) : nearest;
}

template <class T>
class Detector final : public Observer {
 public:
  Detector(double threshold, std::string group) : threshold_(rounded_down<T>(threshold)), group_(std::move(group)) {}

  void observe(Context& context, const View& block) override {
    const Lines<const T> in = lines_of<const T>(block, Role::sample);
    const std::array<Role, 2> across = roles_across(block, Role::sample);
    const auto record = [&](const Hit<T>& hit) {
      Shape place{block.box.frame.begin, block.box.vector.begin, in.first + hit.start};
      place[across[0]] += hit.line / in.inner;
      place[across[1]] += hit.line % in.inner;
      for (const T value : hit.values) {
        if (value > threshold_)
          append({place.frame, place.vector, place.sample, place.sample + 1, place.sample, value});
        ++place.sample;
      }
    };
    FRAMEPIPE_ON_BACKEND(context, find_hits_on_cpu<T>(in, threshold_, record),
                         find_hits_on_gpu<T>(context, in, threshold_, record));
  }

  Index peak_bytes() const override { return static_cast<Index>(2 * events_.size() * sizeof(Event<T>)); }

  std::vector<SideArray> finish() override {
    const auto earlier = [](const Event<T>& a, const Event<T>& b) {
      return std::tie(a.frame, a.vector, a.start) < std::tie(b.frame, b.vector, b.start);
    };
    if (!std::is_sorted(events_.begin(), events_.end(), earlier)) std::sort(events_.begin(), events_.end(), earlier);
    std::size_t kept = 0;
    for (const Event<T>& part : events_) {  // Joins what block boundaries cut.
      if (kept == 0 || !events_[kept - 1].extend(part)) events_[kept++] = part;
    }
    events_.resize(kept);
    return side_arrays(column("frame", &Event<T>::frame), column("vector", &Event<T>::vector),
                       column("start", &Event<T>::start), column("stop", &Event<T>::stop),
                       column("peak", &Event<T>::peak), column("value", &Event<T>::value));
  }

 private:
  void append(const Event<T>& event) {
    if (events_.empty() || !events_.back().extend(event)) events_.push_back(event);
  }

  template <class Field>
  SideArray column(const char* name, Field Event<T>::*field) const {
    const Type type = std::is_same_v<Field, Index> ? Type{Scalar::i64} : type_of<T>;
    SideArray array{group_, name, {static_cast<Index>(events_.size())}, type, {}};
    array.bytes.resize(events_.size() * sizeof(Field));
    for (std::size_t i = 0; i < events_.size(); ++i) {
      std::memcpy(array.bytes.data() + i * sizeof(Field), &(events_[i].*field), sizeof(Field));
    }
    return array;
  }

  T threshold_;
  std::string group_;
  std::vector<Event<T>> events_;
};

class Detect final : public Operation {
 public:
  Detect(const ArrayInfo& array, double threshold, std::string group)
      : Operation("detect", array, array, {.cost = 0.5, .uses_position = {true, true, true}}),
        threshold_(threshold),
        group_(std::move(group)) {}

  void run(Context& /*context*/, const Call& /*call*/) const override {}
  std::unique_ptr<Observer> make_observer() const override {
    return with_precision(input().type.scalar, [&]<class T>(T) -> std::unique_ptr<Observer> {
      return std::make_unique<Detector<T>>(threshold_, group_);
    });
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    if (backend == Backend::cpu) return 0;
    constexpr Index bytes_per_piece = 6;  // A flag, an index and CUB's own.
    const Index pieces = std::min(in.frame * in.vector * ceil_div(in.sample, Hit<double>::size), pieces_per_search);
    return pieces * bytes_per_piece + std::min(pieces, hits_per_download) * Index{sizeof(Hit<double>)};
  }

 private:
  double threshold_;
  std::string group_;
};

}  // namespace

std::shared_ptr<const Operation> detect(const ArrayInfo& array, double threshold, const std::string& group) {
  return std::make_shared<Detect>(array, threshold, group);
}

}  // namespace framepipe

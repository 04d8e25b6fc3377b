// The level steps that a transform does as it loads, to save them a trip through memory.
#pragma once

#include "kernels/fft/transform.hpp"
#include "kernels/levels/operation.hpp"

namespace framepipe::fft {

/// The sign of real values, then a weight for each point.
template <class T>
struct Prelude {
  std::string name;  ///< To put before the transform's own.
  bool sign = false;
  Table<Complex<T>> weights;

  /// Gaps are bridged between the values that these steps give.
  Missing missing() const { return sign || !weights.empty() ? Missing::unfused : Missing::handled; }
  Loading<T> loading(Context& context) const { return {.sign = sign, .weights = context.table(weights)}; }

  /// Whether `previous` and then this is a prelude too.
  bool can_follow(const Operation& previous, Role along) const {
    const auto* operation = dynamic_cast<const levels::LevelOperation*>(&previous);
    if (operation == nullptr || previous.input().type != previous.output().type) return false;
    bool last = !sign && weights.empty();
    for (auto level = operation->levels().rbegin(); level != operation->levels().rend(); ++level, last = false) {
      const bool signs = level->kind == levels::Kind::sign && !previous.input().type.complex;
      const bool weighs = level->kind == levels::Kind::scale && level->role == along && !factors_of(*level).empty();
      if (!signs && !(weighs && last)) return false;
    }
    return true;
  }

  Prelude following(const levels::LevelOperation& previous, const Transform& transform) const {
    Prelude both = *this;
    both.name = previous.name() + "+" + name;
    for (const levels::Level& level : previous.levels()) {
      if (level.kind == levels::Kind::sign) both.sign = true;
      if (level.kind == levels::Kind::scale) both.weights = slot_weights(factors_of(level), transform);
    }
    return both;
  }

 private:
  static const Table<T>& factors_of(const levels::Level& level) {
    if constexpr (std::is_same_v<T, float>) {
      return level.factors_32;
    } else {
      return level.factors_64;
    }
  }

  static Table<Complex<T>> slot_weights(const Table<T>& factors, const Transform& transform) {
    const auto factor = [&](Index point) { return point < factors.size() ? factors.host()[point] : T{0}; };
    std::vector<Complex<T>> slots(static_cast<std::size_t>(transform.points()));
    for (Index k = 0; k < transform.points(); ++k) {
      slots[k] = transform.paired() ? Complex<T>{factor(2 * k), factor(2 * k + 1)} : Complex<T>{factor(k), factor(k)};
    }
    return Table(std::move(slots));
  }
};

}  // namespace framepipe::fft

// Quantiles of large sets on the CPU in one pass. Two values from a sample bracket the quantile almost surely; the pass
// counts what lies outside them, and keeps the few values between for a quickselect.
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/order/patches.hpp"
#include "kernels/runtime/dispatch.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/order/cpu_brackets.cpp"
#include <hwy/foreach_target.h>

#include "kernels/order/quickselect-inl.hpp"
#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using order::Quantile;
using order::Sampling;
using order::Sets;

/// What a part of a set holds, relative to the brackets.
template <class T>
struct Census {
  Index present = 0;
  Sides of_low{};
  Sides of_high{};
  std::vector<T> between;
};

template <class T>
class Brackets {
 public:
  Brackets(const Sets<const T>& in, Index set, Quantile quantile, const Sampling& sampling, T* kept)
      : quantile_(quantile), kept_(kept), room_(sampling.capacity - order::selection_slack) {
    const auto sampled = [&](Index offset) {
      const auto stretch = static_cast<std::uint64_t>(in.size() / sampling.samples);
      std::uint64_t random = 1;
      for (Index i = 0; i < sampling.samples; ++i) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        const auto place = static_cast<Index>(i * stretch + (random >> 24) % stretch);
        const Index point = place % in.lines.length * in.lines.point_stride;
        kept[i] = quantile.ordered(in.lines.line(set)[place / in.lines.length * in.fold_stride + point]);
      }
      const Index size = drop_missing(kept, sampling.samples);
      const Index rank = order::rank_of(quantile, size).index + offset;
      const T beyond = std::numeric_limits<T>::infinity();
      return rank < 0 ? -beyond : rank >= size ? beyond : select_pair(kept, size, rank).first;
    };
    low_ = sampled(-sampling.margin);
    high_ = sampled(sampling.margin);
  }

  void count(T* values, Index size, Census<T>& census) const {
    for (Index i = 0; i < size && quantile_.of_magnitudes(); ++i) values[i] = std::abs(values[i]);
    int present = 0;
    for (Index i = 0; i < size; ++i) present += is_missing(values[i]) ? 0 : 1;
    census.present += present;
    add(census.of_low, count_sides(values, size, low_));
    add(census.of_high, count_sides(values, size, high_));
    const hn::ScalableTag<T> d;
    const auto low = hn::Set(d, low_);
    const auto high = hn::Set(d, high_);
    size = keep_if(values, size, [&](auto x) HWY_ATTR { return hn::And(hn::Gt(x, low), hn::Lt(x, high)); });
    census.between.insert(census.between.end(), values, values + size);
  }

  void merge(const Census<T>& part) {
    total_.present += part.present;
    add(total_.of_low, part.of_low);
    add(total_.of_high, part.of_high);
    if (between_ + std::ssize(part.between) <= room_)
      std::copy(part.between.begin(), part.between.end(), kept_ + between_);
    between_ += std::ssize(part.between);
  }

  /// Nothing if the brackets missed.
  std::optional<Level<T>> level() {
    if (total_.present == 0) return Level<T>{missing_value<T>(), 0};
    const order::Rank rank = order::rank_of(quantile_, total_.present);
    const Index next = rank.weight > 0 ? rank.index + 1 : rank.index;
    if (between_ > room_ || rank.index < total_.of_low.less || next >= total_.present - total_.of_high.more) return {};
    const Index first = total_.present - total_.of_low.more;  // The rank of the least value between.
    const Index chosen = std::clamp<Index>(rank.index - first, 0, std::max<Index>(between_ - 1, 0));
    const std::pair<T, T> pair = between_ > 0 ? select_pair(kept_, between_, chosen) : std::pair<T, T>{};
    const auto value_at = [&](Index index) {
      if (index < first || index >= first + between_) return index < first ? low_ : high_;
      return index - first == chosen ? pair.first : pair.second;
    };
    return level_between(value_at(rank.index), value_at(next), static_cast<T>(rank.weight));
  }

 private:
  static void add(Sides& sum, Sides part) { sum = {sum.less + part.less, sum.more + part.more}; }

  Quantile quantile_;
  T* kept_;
  Index room_;
  T low_;
  T high_;
  Census<T> total_;
  Index between_ = 0;
};

template <class T>
bool find_levels(Context& context, const Sets<const T>& in, order::Search<T>* searches, Quantile quantile) {
  const Sampling sampling(in.size());
  T* const kept = context.scratch<T>(in.lines.count() * sampling.capacity);
  std::vector<Brackets<T>> sets;
  for (Index set = 0; set < in.lines.count(); ++set)
    sets.emplace_back(in, set, quantile, sampling, kept + set * sampling.capacity);

  std::mutex merging;
  order::for_each_patch<T>(in, order::piece_columns, [&](const order::Patch& patch) HWY_ATTR {
    Brackets<T>* own = sets.data() + patch.first_set(in);
    std::vector<Census<T>> parts(static_cast<std::size_t>(patch.inner.size()));
    order::for_each_piece<T>(in, patch,
                             [&](Index i, T* values, Index size) HWY_ATTR { own[i].count(values, size, parts[i]); });
    const std::lock_guard<std::mutex> lock(merging);
    for (Index i = 0; i < patch.inner.size(); ++i) own[i].merge(parts[i]);
  });

  for (Index set = 0; set < in.lines.count(); ++set) {
    const std::optional<Level<T>> level = sets[set].level();
    if (!level) return false;
    searches[set].level = *level;
  }
  return true;
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::order {

template <class T>
bool Selector<T, Backend::cpu>::find_by_brackets(Context& context, const Sets<const T>& in, Search<T>* searches,
                                                 Quantile quantile) {
  return FRAMEPIPE_DISPATCH(find_levels<T>)(context, in, searches, quantile);
}

template bool Selector<float, Backend::cpu>::find_by_brackets(Context&, const Sets<const float>&, Search<float>*,
                                                              Quantile);
template bool Selector<double, Backend::cpu>::find_by_brackets(Context&, const Sets<const double>&, Search<double>*,
                                                               Quantile);

}  // namespace framepipe::order
#endif

// A tile with one row in each SIMD lane. No butterfly needs a shuffle, and columns need no transposing.
#include <algorithm>
#include <utility>

#include "base/error.hpp"
#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fft/cpu_lanes.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"
// After simd.hpp.
#include "kernels/fft/vectors-inl.hpp"
// After vectors-inl.hpp.
#include "kernels/fft/lane_io-inl.hpp"
#include "kernels/fft/lane_passes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {
namespace {

/// `f(value, lane)` for each lane, in a loop that the compiler vectorises.
template <class F>
HWY_INLINE Slot map_lanes(Floats re, Floats im, const F& f) {
  alignas(Floats) float parts[2][lanes];
  store(parts[0], re);
  store(parts[1], im);
#pragma GCC unroll 1
  for (int lane = 0; lane < lanes; ++lane) {
    const Complex<float> y = f(Complex<float>{parts[0][lane], parts[1][lane]}, lane);
    parts[0][lane] = y.re;
    parts[1][lane] = y.im;
  }
  return {load(parts[0]), load(parts[1])};
}

HWY_INLINE Floats signs_of(Floats x) { return x > 0 ? Floats{} + 1 : x < 0 ? Floats{} - 1 : Floats{}; }

Slot middle_of(const LaneSegments& segments, Packing packing) {
  Slot centre{};
  for (int lane = 0; lane < lanes; ++lane) {
    const Complex<float> middle = segments[lane].middle(packing);
    centre.re[lane] = middle.re;
    centre.im[lane] = middle.im;
  }
  return centre;
}

/// The `z` of steps.hpp.
struct LaneBins {
  Slot* slots;
  Slot* sums;
  const int* places;
  const Complex<float>* twiddles;
  int points;
  Index piece;
  Index run;
  float places_in_run[lanes];

  Slot& operator[](int k) const { return slots[places[k]]; }
  Slot& sum(int k) const { return sums[k]; }
  Complex<float> twiddle(int k) const { return twiddles[k]; }
  float in_run(int lane) const { return places_in_run[lane]; }
  template <class F>
  Slot map(const Slot& x, const F& f) const {
    return map_lanes(x.re, x.im, f);
  }
};

class LaneTile {
 public:
  /// The layout's slots, and one that takes what chunks hold past the last bin.
  static Index slot_count(const LanePlan& plan) { return plan.layout.slots + 1; }

  LaneTile(const Transform& transform, const LanePlan& plan, Slot* memory)
      : plan_(plan),
        paired_(transform.paired()),
        z_{memory, memory + slot_count(plan), plan.layout.bin_slots.data(), plan.pair_twiddles.data(),
           static_cast<int>(transform.points())} {}

  /// With `by_run`, all lanes have the same run and piece.
  static Index tile_count(const Rows& rows, bool by_run) {
    return by_run ? rows.count() / rows.run * ceil_div(rows.run, lanes) : ceil_div(rows.count(), lanes);
  }

  void select(const Rows& rows, bool by_run, Index tile) {
    if (by_run) {
      const Index per_run = ceil_div(rows.run, lanes);
      const Index first = tile % per_run * lanes;
      const Index run = tile / per_run / rows.pieces;
      const Index piece = tile / per_run % rows.pieces;
      for (Index lane = 0; lane < lanes; ++lane) {
        rows_[lane] = first + lane < rows.run ? Row{run * rows.run + first + lane, piece} : rows.none();
      }
    } else {
      for (Index lane = 0; lane < lanes; ++lane) rows_[lane] = rows[tile * lanes + lane];
    }
    z_.piece = rows_[0].piece;
    z_.run = rows_[0].line / rows.run;
    Index place = rows_[0].line % rows.run;
    for (float& lane : z_.places_in_run) {
      lane = static_cast<float>(place);
      place = place + 1 == rows.run ? 0 : place + 1;
    }
  }

  int points() const { return z_.points; }
  bool paired() const { return paired_; }

  HWY_NOINLINE void forward(const Segments<float>& from, const Loading<float>& loading) {
    const LaneSegments source(from, rows_, loading);
    const Packing packing = from.packing(paired_);
    read(source, packing, points(), plan_.layout.point_slots.data(), loading);
    run_passes<false>(plan_, 0, z_.slots, 1, 0);
  }

  HWY_NOINLINE void backward(const Segments<float>& to, Finish finish, const Segments<float>& source, bool demean) {
    run_passes<true>(plan_, 0, z_.slots, 1, 0);
    const LaneSegments sink(to, rows_);
    if (finish == Finish::plain) return write(sink, to.packing(paired_), plan_.layout.point_slots.data(), 0);
    const LaneSegments original(source, rows_);
    Baseline<Floats> baseline;
    if (demean) baseline = {middle_of(original, Packing::pairs).re, z_[points()].re};
    for (int first = 0; first < original.end(); first += lanes) {
      const int* places = plan_.layout.point_slots.data() + first / 2;
      Chunk x;
      original.read(first, x);
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) x[i] = (x[i] - baseline.centre) - baseline.mean;
      if (finish == Finish::envelope) {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) x[i] = map_lanes(x[i], scalar(places, i), Detect<float>::Modulus{}).re;
        sink.write(first, x);
        continue;
      }
      for (int half = 0; half < lanes; half += lanes / 2) {
        Chunk analytic;
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) analytic[i] = i % 2 == 0 ? x[half + i / 2] : scalar(places, half + i / 2);
        sink.write(2 * (first + half), analytic);
      }
    }
  }

  template <class AnyJob>
  void run(const AnyJob& job) {
    job.run(*this);
  }

  void run(const FilterJob<float>& job) {
    const bool plain_gains = job.rule == Rule::gain && job.finish == Finish::plain && !paired_;
    if (!plain_gains || turn_of(plan_.layout) == nullptr) return job.run(*this);
    const int* places = plan_.layout.point_slots.data();
    read({job.in, rows_, job.loading}, job.in.packing(false), points(), places, job.loading);
    convolve_slots(plan_, 0, z_.slots, {job.gain.gains, 1});
    write({job.out, rows_}, job.out.packing(false), places, 0);
  }

  void read_bins(const Segments<float>& from) {
    read({from, rows_}, Packing::complex, static_cast<int>(from.used), z_.places, {});
  }
  void write_bins(const Segments<float>& to, Index rotation) {
    write({to, rows_}, to.packing(false), z_.places, static_cast<int>(rotation));
  }

  template <class Step>
  HWY_NOINLINE HWY_FLATTEN void each(int count, const Step step) {
    const LaneBins z = z_;
    for (int k = 0; k < count; ++k) step(z, k);
  }

 private:
  HWY_INLINE Floats scalar(const int* places, int i) const {
    return i % 2 == 0 ? z_.slots[places[i / 2]].re : z_.slots[places[i / 2]].im;
  }

  HWY_NOINLINE void read(const LaneSegments& from, Packing packing, int count, const int* places,
                         const Loading<float> loading) {
    Slot* slots = z_.slots;
    Slot centre = loading.centred ? middle_of(from, packing) : Slot{};
    if (loading.sign) centre = {signs_of(centre.re), signs_of(centre.im)};
    const int parts = packing == Packing::real ? 1 : 2;
    for (int first = 0; first < count; first += lanes / parts) {
      Chunk v;
      from.read(first * parts, v);
      if (loading.sign) {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) v[i] = signs_of(v[i]);
      }
      if (loading.centred) {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) v[i] -= i % 2 == 1 && parts == 2 ? centre.im : centre.re;
      }
      if (parts == 1) {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) slots[places[first + i]] = {v[i], Floats{}};
      } else {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; i += 2) slots[places[first + i / 2]] = {v[i], v[i + 1]};
      }
      for (int k = first; loading.weights != nullptr && k < std::min(first + lanes / parts, count); ++k) {
        slots[places[k]] = loading.weighted(slots[places[k]], k);
      }
    }
  }

  HWY_NOINLINE void write(const LaneSegments& to, Packing packing, const int* places, int rotation) const {
    int rotated[lanes];
    for (int first = 0; first < to.end(); first += lanes) {
      const int slot = packing == Packing::real ? first : first / 2;
      for (int i = 0; rotation > 0 && i < lanes; ++i) {
        const int bin = std::min(slot + i, points() - 1) + rotation;
        rotated[i] = places[bin < points() ? bin : bin - points()];
      }
      const int* own = rotation > 0 ? rotated : places + slot;
      Chunk v;
      if (packing == Packing::real) {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) v[i] = z_.slots[own[i]].re;
      } else {
        FRAMEPIPE_UNROLL
        for (int i = 0; i < lanes; ++i) v[i] = scalar(own, i);
      }
      to.write(first, v);
    }
  }

  const LanePlan& plan_;
  bool paired_;
  LaneBins z_;
  Row rows_[lanes]{};
};

}  // namespace

Index lane_count() { return lanes; }

void run_on_lanes(Context& context, const Transform& transform, const Job<float>& job) {
  const auto& plan = transform.plan<LanePlan>();
  const auto [rows, sums] = std::visit([](const auto& any) { return std::pair(any.rows, any.sums); }, job);
  const bool by_run = std::holds_alternative<CorrelationJob<float>>(job) || (rows.columns && rows.run >= lanes);
  const Index workers = worker_count(transform, rows.count(), sums);
  const Index slots = LaneTile::slot_count(plan) + (sums ? transform.points() + 1 : 0);
  auto* memory = context.scratch<Slot>(workers * slots);
  share_tiles(LaneTile::tile_count(rows, by_run), workers, [&, all = rows](Index worker, Range tiles) {
    LaneTile tile(transform, plan, memory + worker * slots);
    for (Index number = tiles.begin; number < tiles.end; ++number) {
      check_interrupt();
      tile.select(all, by_run, number);
      std::visit([&](const auto& any) { tile.run(any); }, job);
    }
  });
}

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe::fft {

HWY_EXPORT(lane_count);
HWY_EXPORT(run_on_lanes);

Index lane_count() { return HWY_DYNAMIC_DISPATCH(lane_count)(); }

void run_on_lanes(Context& context, const Transform& transform, const Job<float>& job) {
  HWY_DYNAMIC_DISPATCH(run_on_lanes)(context, transform, job);
}

}  // namespace framepipe::fft
#endif

// A tile whose rows lie in ordinary memory and are transformed whole. Each step is one sweep over the batch.
#pragma once

#include <algorithm>

#include "kernels/fft/layout.hpp"
#include "kernels/fft/tiles.hpp"

namespace framepipe::fft {

/// exp(-2 pi i k / size) as the product of two short tables, so that long lines need no long one.
template <class T>
struct TwiddleTables {
  static constexpr int fine_bits = 10;
  static constexpr Index fine_count = Index{1} << fine_bits;
  Table<Complex<T>> fine;
  Table<Complex<T>> coarse;

  explicit TwiddleTables(const Transform& transform) {
    if (!transform.paired()) return;
    const Index last = transform.points() / 2;
    std::vector<Complex<T>> near;
    std::vector<Complex<T>> far;
    for (Index k = 0; k <= std::min(last, fine_count - 1); ++k) near.push_back(root_of_unity<T>(k, transform.size()));
    for (Index k = 0; k <= last; k += fine_count) far.push_back(root_of_unity<T>(k, transform.size()));
    fine = Table(std::move(near));
    coarse = Table(std::move(far));
  }
};

template <class T>
struct Batch {
  Rows rows;
  Index first = 0;  ///< The number of row 0 in the job.
  Index count = 0;
  Index points;
  Index pitch;
  bool paired;
  const Complex<T>* fine;
  const Complex<T>* coarse;
  Complex<T>* slots = nullptr;
  Complex<T>* sums = nullptr;
  const Complex<T>* spare = nullptr;  ///< Row 0's spare slot before the backward transform, which may move the rest.

  Batch(Context& context, const Transform& transform, const Rows& job_rows)
      : rows(job_rows),
        points(transform.points()),
        pitch(batch_pitch(transform)),
        paired(transform.paired()),
        fine(context.table(transform.plan<TwiddleTables<T>>().fine)),
        coarse(context.table(transform.plan<TwiddleTables<T>>().coarse)) {}

  /// Moves on to that batch of the job, where all but the last have `size` rows.
  void select(Index number, Index size) {
    first = number * size;
    count = std::min(size, rows.count() - first);
  }
};

/// The `z` of steps.hpp.
template <class T>
struct BatchRow {
  const Batch<T>& batch;
  Index offset;
  Index points;
  Index piece;
  Index run;
  T place_in_run;

  FRAMEPIPE_HD Complex<T>& operator[](Index k) const { return batch.slots[offset + k]; }
  FRAMEPIPE_HD Complex<T>& sum(Index k) const { return batch.sums[offset + k]; }
  FRAMEPIPE_HD T in_run(int /*lane*/) const { return place_in_run; }
  FRAMEPIPE_HD Complex<T> twiddle(Index k) const {
    return batch.coarse[k >> TwiddleTables<T>::fine_bits] * batch.fine[k & (TwiddleTables<T>::fine_count - 1)];
  }
  template <class F>
  FRAMEPIPE_HD Complex<T> map(Complex<T> x, const F& f) const {
    return f(x, 0);
  }
};

template <class T>
FRAMEPIPE_HD BatchRow<T> batch_row(const Batch<T>& batch, Index number) {
  const Row row = batch.rows[batch.first + number];
  return {batch,     number * batch.pitch,      batch.points,
          row.piece, row.line / batch.rows.run, static_cast<T>(row.line % batch.rows.run)};
}

/// The slots of one row that one call of a sweep handles.
struct Stripe {
  Index row;
  Index begin;
  Index end;
  Index step;
};

/// Calls `store(k, load(k))` for each slot. A GPU thread needs several loads in flight to keep the memory busy.
template <class Load, class Store>
FRAMEPIPE_HD void move_slots(Stripe stripe, const Load& load, const Store& store) {
#ifdef __CUDA_ARCH__
  constexpr int at_once = 4;
  for (Index first = stripe.begin; first < stripe.end; first += at_once * stripe.step) {
    decltype(load(first)) loaded[at_once];
#pragma unroll
    for (int i = 0; i < at_once; ++i) loaded[i] = load(min(first + i * stripe.step, stripe.end - 1));
#pragma unroll
    for (int i = 0; i < at_once; ++i) {
      if (first + i * stripe.step < stripe.end) store(first + i * stripe.step, loaded[i]);
    }
  }
#else
  for (Index k = stripe.begin; k < stripe.end; k += stripe.step) store(k, load(k));
#endif
}

template <class T>
struct ReadSweep {
  Segments<T> from;
  Loading<T> loading;

  FRAMEPIPE_HD void operator()(const Batch<T>& batch, Stripe stripe) const {
    const Row row = batch.rows[batch.first + stripe.row];
    const auto segment = from.template at<Index>(row.line, loading.segment(row.piece));
    const Packing packing = from.packing(batch.paired);
    const Complex<T> centre = loading.centre_of(segment, packing);
    Complex<T>* slots = batch.slots + stripe.row * batch.pitch;
    move_slots(
        stripe, [&](Index k) { return segment.get(packing, k); },
        [&](Index k, Complex<T> x) { slots[k] = loading.prepared(x, centre, k); });
  }
};

template <class T>
struct WriteSweep {
  Segments<T> to;
  Packing packing;
  Index rotation;
  Finish finish;
  Segments<T> source;
  bool demean;

  FRAMEPIPE_HD void operator()(const Batch<T>& batch, Stripe stripe) const {
    const Row row = batch.rows[batch.first + stripe.row];
    const auto segment = to.template at<Index>(row.line, row.piece);
    const Complex<T>* slots = batch.slots + stripe.row * batch.pitch;
    if (finish == Finish::plain) {
      const Index wrap = rotation > 0 ? batch.points : 0;
      return move_slots(
          stripe, [&](Index k) { return slots[k + rotation - (k + rotation >= wrap ? wrap : 0)]; },
          [&](Index k, Complex<T> x) { segment.put(packing, k, x); });
    }
    const auto original = source.template at<Index>(row.line, row.piece);
    Baseline<Complex<T>> baseline;
    if (demean) baseline = {original.middle(Packing::pairs), batch.spare[stripe.row * batch.pitch]};
    struct Slot {
      Complex<T> original;
      Complex<T> hilbert;
    };
    move_slots(
        stripe,
        [&](Index k) {
          return Slot{original.get(Packing::pairs, k), slots[k]};
        },
        [&](Index k, const Slot& x) {
          store_slot(segment, packing, finish, baseline.removed_from(x.original), k, x.hilbert);
        });
  }
};

template <class T, class Step>
struct StepSweep {
  Step step;

  FRAMEPIPE_HD void operator()(const Batch<T>& batch, Stripe stripe) const {
    const BatchRow<T> z = batch_row(batch, stripe.row);
    for (Index k = stripe.begin; k < stripe.end; k += stripe.step) step(z, k);
  }
};

/// `Device` has `sweep(batch, slots per row, columns, sweep)` and `transform(batch, inverse)`, which may move `slots`.
template <class T, class Device>
struct BatchTile {
  Batch<T> batch;
  Device device;

  Index points() const { return batch.points; }
  bool paired() const { return batch.paired; }

  void forward(const Segments<T>& from, const Loading<T>& loading) {
    device.sweep(batch, points(), from.columns(), ReadSweep<T>{from, loading});
    if (points() > 1) device.transform(batch, false);
  }
  void backward(const Segments<T>& to, Finish finish, const Segments<T>& source, bool demean) {
    batch.spare = batch.slots + points();
    if (points() > 1) device.transform(batch, true);
    device.sweep(batch, ceil_div(to.used, paired() ? 2 : 1), to.columns(),
                 WriteSweep<T>{to, to.packing(paired()), 0, finish, source, demean});
  }
  void read_bins(const Segments<T>& from) { device.sweep(batch, from.used, from.columns(), ReadSweep<T>{from, {}}); }
  void write_bins(const Segments<T>& to, Index rotation) {
    device.sweep(batch, to.used, to.columns(),
                 WriteSweep<T>{to, to.packing(false), rotation, Finish::plain, to, false});
  }
  template <class Step>
  void each(Index count, const Step& step) {
    device.sweep(batch, count, false, StepSweep<T, Step>{step});
  }
};

}  // namespace framepipe::fft

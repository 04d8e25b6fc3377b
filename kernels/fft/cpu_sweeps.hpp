// The CPU's forms of a batch's reading and writing. Away from a segment's ends no point needs a check, so that the
// loops vectorise; the ends go through the general sweeps.
#pragma once

#include "kernels/fft/batch.hpp"

namespace framepipe::fft {

/// The slots of `stripe` whose points all lie in the segment. Calls `general` for those before and after them.
template <class T, class General>
Range inner_slots(const Segment<T, Index>& segment, Packing packing, Stripe stripe, const General& general) {
  const Index points = packing == Packing::pairs ? 2 : 1;
  const Index begin = std::clamp(ceil_div(segment.begin, points), stripe.begin, stripe.end);
  const Index end = std::clamp(segment.end / points, begin, stripe.end);
  if (begin > stripe.begin) general(Stripe{stripe.row, stripe.begin, begin, 1});
  if (end < stripe.end) general(Stripe{stripe.row, end, stripe.end, 1});
  return {begin, end};
}

/// Calls `move(slot, its real part, its imaginary part)` for some inner slots. Real points have a dummy for the last.
template <class T, class Move>
void for_each_slot(const Segment<T, Index>& segment, Packing packing, Range slots, const Move move) {
  T* const origin = segment.origin;
  const Index step = packing == Packing::pairs ? 2 * segment.stride : segment.stride;
  const Index between = packing == Packing::pairs ? segment.stride : 1;
  if (packing == Packing::real) {
    for (Index k = slots.begin; k < slots.end; ++k) {
      T none = 0;
      move(k, origin[k * step], none);
    }
  } else if (step == 2) {
    for (Index k = slots.begin; k < slots.end; ++k) move(k, origin[2 * k], origin[2 * k + 1]);
  } else {
    for (Index k = slots.begin; k < slots.end; ++k) move(k, origin[k * step], origin[k * step + between]);
  }
}

template <class T, class Step>
void sweep_stripe(const StepSweep<T, Step>& sweep, const Batch<T>& batch, Stripe stripe) {
  // Copies, which the compiler knows that no store changes.
  const StepSweep<T, Step> own_sweep = sweep;
  const Batch<T> own_batch = batch;
  own_sweep(own_batch, stripe);
}

template <class T>
void sweep_stripe(const ReadSweep<T>& sweep, const Batch<T>& batch, Stripe stripe) {
  const Loading<T> loading = sweep.loading;
  const Row row = batch.rows[batch.first + stripe.row];
  const auto segment = sweep.from.template at<Index>(row.line, loading.segment(row.piece));
  const Packing packing = sweep.from.packing(batch.paired);
  const Range inner = inner_slots(segment, packing, stripe, [&](Stripe end) { sweep(batch, end); });
  const Complex<T> centre = loading.centre_of(segment, packing);
  const Complex<T> first_centre = loading.sign ? Complex<T>{} : centre;
  Complex<T>* slots = batch.slots + stripe.row * batch.pitch;
  for_each_slot(segment, packing, inner, [=](Index k, T re, T im) { slots[k] = Complex<T>{re, im} - first_centre; });
  if (loading.sign) {
    for (Index k = inner.begin; k < inner.end; ++k) slots[k] = loading.signs(slots[k]) - centre;
  }
  if (loading.weights != nullptr) {
    for (Index k = inner.begin; k < inner.end; ++k) slots[k] = loading.weighted(slots[k], k);
  }
}

template <class T>
void write_plain(const WriteSweep<T>& sweep, const Batch<T>& batch, Stripe stripe) {
  const Row row = batch.rows[batch.first + stripe.row];
  const auto segment = sweep.to.template at<Index>(row.line, row.piece);
  const Range inner = inner_slots(segment, sweep.packing, stripe, [&](Stripe end) { sweep(batch, end); });
  const Complex<T>* slots = batch.slots + stripe.row * batch.pitch;
  const auto write = [&](Range some, Index shift) {
    for_each_slot(segment, sweep.packing, some, [=](Index k, T& re, T& im) {
      const Complex<T> value = slots[k + shift];
      re = value.re;
      im = value.im;
    });
  };
  const Index wrap = sweep.rotation > 0 ? std::clamp(batch.points - sweep.rotation, inner.begin, inner.end) : inner.end;
  write({inner.begin, wrap}, sweep.rotation);
  write({wrap, inner.end}, sweep.rotation - batch.points);
}

/// The slots hold the Hilbert transform of the source, in pairs.
template <class T>
void write_analytic(const WriteSweep<T>& sweep, const Batch<T>& batch, Stripe stripe) {
  const Row row = batch.rows[batch.first + stripe.row];
  const auto segment = sweep.to.template at<Index>(row.line, row.piece);
  const auto source = sweep.source.template at<Index>(row.line, row.piece);
  const bool envelope = sweep.finish == Finish::envelope;
  const bool adjacent = source.stride == 1 && segment.stride == (envelope ? 1 : 2);
  if (!adjacent || source.begin != segment.begin || source.end != segment.end) return sweep(batch, stripe);

  const Range inner = inner_slots(segment, Packing::pairs, stripe, [&](Stripe end) { sweep(batch, end); });
  Baseline<T> baseline;
  if (sweep.demean) baseline = {source.middle(Packing::pairs).re, batch.spare[stripe.row * batch.pitch].re};
  const T* hilbert = reinterpret_cast<const T*>(batch.slots + stripe.row * batch.pitch);
  if (envelope) {
    for (Index p = 2 * inner.begin; p < 2 * inner.end; ++p) {
      segment.origin[p] = modulus<T>({baseline.removed_from(source.origin[p]), hilbert[p]});
    }
    return;
  }
  for (Index p = 2 * inner.begin; p < 2 * inner.end; ++p) {
    segment.origin[2 * p] = baseline.removed_from(source.origin[p]);
    segment.origin[2 * p + 1] = hilbert[p];
  }
}

template <class T>
void sweep_stripe(const WriteSweep<T>& sweep, const Batch<T>& batch, Stripe stripe) {
  sweep.finish == Finish::plain ? write_plain(sweep, batch, stripe) : write_analytic(sweep, batch, stripe);
}

}  // namespace framepipe::fft

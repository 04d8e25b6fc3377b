// What the GPU's fusions of an IIR filter with the FIR filter after it share.
#pragma once

#include "kernels/iir/cascade.hpp"
#include "kernels/iir/fir_after.hpp"
#include "kernels/iir/tapped.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {

/// The filtered line is only ever stored for a few points at its ends, where the FIR filter runs by itself.
class TappedCascade : public Wrapper<Cascade> {
 public:
  explicit TappedCascade(const Neighbours& pair);

  Box input_box(const Box& out) const final;
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const final;
  void run(Context& context, const Call& call) const final;

 protected:
  /// Runs the job. The call has its input, and the outputs whose taps all lie in whole chunks.
  virtual void run_middle(Context& context, const TappedJob& job, const Call& middle) const = 0;

  Role along() const { return inner().along(); }
  const Operation& fir() const { return *fir_; }
  const Polyphase& taps() const { return *polyphase_of(*fir_); }
  /// The filtered points that the taps of some outputs weigh.
  Range reach_of(Range outputs) const;
  const ChunkForm& form() const { return form_; }
  ChunkForm& own_form() { return form_; }

 private:
  View part_of(const View& view, Range points) const { return view.slice(with_range(view.box, along(), points)); }
  Range within_chunks(const Call& call) const;
  View filtered_for(Context& context, const Call& call, Range outputs) const;

  std::shared_ptr<const Operation> fir_;
  Range first_reach_;  ///< That of output 0.
  ChunkForm form_;
  mutable CascadeTables<float> tables_;
};

}  // namespace framepipe

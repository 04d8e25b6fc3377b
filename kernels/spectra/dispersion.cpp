// The phase-shift image: at each frequency, one product of the frames' phases with a steering matrix.
#include "kernels/spectra/dispersion.hpp"

#include <algorithm>

#include "kernels/matrix/product.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/dispersion_jobs.hpp"
#include "kernels/spectra/low_bins.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe {
namespace fft {
namespace {

/// Each bin of the result is one plane, as the products want it.
template <class T>
class LowBins final : public TransformOperation {
 public:
  LowBins(const ArrayInfo& array, Index bins)
      : TransformOperation("dispersion", array, resized(array, Role::sample, bins, array.type.as_complex()),
                           Role::sample, Need::whole, array.shape.sample, array.type) {
    own_traits().bridging = Bridging{.restores = false, .ignores_offsets = true};
  }

  Order output_order(Backend /*backend*/, const Order& input) const override {
    const Order lines = with_fastest(input, Role::sample);
    return {Role::sample, lines[0], lines[1]};
  }
  void run(Context& context, const Call& call) const override {
    find_low_bins(context, transform(), whole_lines<T>(call.in, along()), whole_lines<T>(call.out, along()));
    add_offsets_back(context, call, along(), call.out, along(), transform().size());
  }
};

template <class T>
class PhaseShiftImage final : public Operation {
 public:
  PhaseShiftImage(const ArrayInfo& spectra, Range band, std::vector<double> distances, std::vector<double> slownesses)
      : Operation(
            "dispersion", spectra, {{spectra.shape.frame, std::ssize(slownesses), band.size()}, spectra.type.as_real()},
            {.needs = {Need::point, Need::whole, Need::margin},
             .cost = 2 + static_cast<double>(slownesses.size()) * (0.1 + 1 / static_cast<double>(spectra.shape.frame)),
             // The frames of a tile share their steering matrices.
             .lines_wanted = 64}),
        first_bin_(band.begin),
        distances_(std::move(distances)),
        slownesses_(std::move(slownesses)) {}

  Box input_box(const Box& out) const override {
    return with_range(out, Role::sample, {first_bin_ + out.sample.begin, first_bin_ + out.sample.end});
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override {
    return {Role::sample, Role::frame, Role::vector};
  }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Shape tile = tile_of(backend, out);
    return (tile.sample * in.vector * (tile.frame + tile.vector) + count(tile) + tile.frame) * input().type.bytes() +
           product_scratch_bytes(backend, input().type, tile.sample, tile.frame, tile.vector, in.vector);
  }

  void run(Context& context, const Call& call) const override {
    const Shape tile = tile_of(context.backend(), call.out.shape());
    const Index vectors = input().shape.vector;
    auto* phases = context.scratch<Complex<T>>(tile.sample * tile.frame * vectors);
    auto* steering = context.scratch<Complex<T>>(tile.sample * tile.vector * vectors);
    auto* sums = context.scratch<Complex<T>>(count(tile));
    T* weights = context.scratch<T>(tile.frame);
    run_items(context, CountVectors<T>{frames_of<const Complex<T>>(call.in), weights}, vectors);

    const Tiling parts(call.out.box, tile, call.out.order);
    for (Index number = 0; number < parts.size(); ++number) {
      const ScratchScope scope(context);
      const Box part = parts[number];
      const auto [frames, speeds, bins] = shape_of(part);
      const View spectra = call.in.slice(with_range(call.in.box, Role::sample, input_box(part).sample));
      if (part.vector.begin == 0) {
        sweep(context, TakePhases<T>{{bins, frames, vectors}, frames_of<const Complex<T>>(spectra), phases});
      }
      sweep(context, SteeringTerms<T>{{bins, speeds, vectors},
                                      spectra.box.sample.begin,
                                      context.table(slownesses_) + part.vector.begin,
                                      context.table(distances_),
                                      steering});
      multiply(context, {.left = dense_matrices(phases, input().type, frames, vectors),
                         .right = dense_matrices(steering, input().type, speeds, vectors).transposed(),
                         .result = dense_matrices(sums, input().type, frames, speeds),
                         .batch = bins});
      sweep(context, TakeCoherence<T>{{bins, frames, speeds}, sums, weights, frames_of<T>(call.out.slice(part))});
    }
  }

 private:
  /// All frames, and as many slownesses and bins as a bounded steering matrix serves.
  Shape tile_of(Backend backend, const Shape& out) const {
    const Index bytes = backend == Backend::cuda ? Index{256} << 20 : Index{256} << 10;
    const Index rows = std::max<Index>(bytes / (input().shape.vector * input().type.bytes()), 32);
    return {out.frame, std::min(out.vector, rows), std::clamp<Index>(rows / (out.vector + out.frame), 1, out.sample)};
  }

  Index first_bin_;
  Table<double> distances_;
  Table<double> slownesses_;
};

}  // namespace
}  // namespace fft

Operations phase_shift_image(const ArrayInfo& array, Range band, std::vector<double> distances,
                             std::vector<double> slownesses) {
  const auto spectra = fft::make_in_precision<fft::LowBins>(array, band.end);
  return {spectra, fft::make_in_precision<fft::PhaseShiftImage>(spectra->output(), band, std::move(distances),
                                                                std::move(slownesses))};
}

}  // namespace framepipe

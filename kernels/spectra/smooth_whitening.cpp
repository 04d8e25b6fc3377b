// Whitening by the moving mean of a spectrum's magnitude.
#include "kernels/levels/levels.hpp"
#include "kernels/moving/moving.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/spectra/smooth_whitening_jobs.hpp"
#include "kernels/spectra/spectra.hpp"
#include "kernels/spectra/transforming.hpp"

namespace framepipe {
namespace fft {
namespace {

template <class T>
class SmoothWhitening final : public TransformOperation {
 public:
  SmoothWhitening(const ArrayInfo& array, Role along, Range band, Index window)
      : TransformOperation("whiten", array, array, along, Need::whole, array.shape[along], array.type), band_(band) {
    own_traits().bridging = Bridging{.along = along};
    const Shape spectra{1, line_count(array.shape), transform().bins()};
    magnitude_ = value_operation({spectra, array.type.as_complex()}, ValueFunction::abs);
    mean_ = moving_mean({spectra, array.type}, Role::sample, window);
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Box band = box_of(line_count(in), band_);
    const Box near = mean_->input_box(band);
    const auto bytes = [](Type type, const Box& box) {
      return span_bytes(pitched_view(nullptr, type, box, all_roles));
    };
    return bytes(input().type.as_complex(), box_of(line_count(in), {0, transform().bins()})) +
           bytes(input().type, near) + bytes(input().type, band) +
           std::max(TransformOperation::scratch_bytes(backend, in, out),
                    mean_->scratch_bytes(backend, shape_of(near), shape_of(band)));
  }

  void run(Context& context, const Call& call) const override {
    const Segments<T> in = whole_lines<T>(call.in, along());
    const Index lines = in.lines.count();
    const View spectra =
        scratch_view(context, input().type.as_complex(), box_of(lines, {0, transform().bins()}), all_roles);
    const View levels = scratch_view(context, input().type, box_of(lines, band_), all_roles);
    const View magnitudes = scratch_view(context, input().type, mean_->input_box(levels.box), all_roles);

    // Without its offset a line loses no precision, and a constant one leaves no rounding errors to be scaled up.
    const View needed = spectra.slice(box_of(lines, {0, magnitudes.box.sample.end}));
    transform().template run<T>(
        context, SpectrumJob<T>{rows_of(in), in, whole_lines<T>(needed, Role::sample), 0, {.centred = true}});
    if (magnitudes.box.sample.begin == 0) {
      run_items(context, RestoreBinZero<T>{in, lines_of<Complex<T>>(spectra, Role::sample)}, 1);
    }
    magnitude_->run(context, {spectra.slice(magnitudes.box), magnitudes, call.missing});
    {
      const ScratchScope scope(context);
      mean_->run(context, {magnitudes, levels, call.missing});
    }
    sweep(context, DivideByLevels<T>{{1, lines, transform().bins()},
                                     frames_of<Complex<T>>(spectra),
                                     frames_of<const T>(levels),
                                     static_cast<int>(band_.begin),
                                     static_cast<int>(band_.end)});
    transform().template run<T>(
        context, InverseJob<T>{rows_of(in), whole_lines<T>(spectra, Role::sample), whole_lines<T>(call.out, along()),
                               1 / static_cast<T>(transform().size())});
  }

 private:
  static Box box_of(Index lines, Range bins) { return {{0, 1}, {0, lines}, bins}; }

  Range band_;
  std::shared_ptr<const Operation> magnitude_;
  std::shared_ptr<const Operation> mean_;
};

}  // namespace
}  // namespace fft

std::shared_ptr<const Operation> whiten_smoothly(const ArrayInfo& array, Role along, Range band, Index window) {
  return fft::make_in_precision<fft::SmoothWhitening>(array, along, band, window);
}

}  // namespace framepipe

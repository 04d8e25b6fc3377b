// Whitening by the moving mean of a spectrum's magnitude.
#include "kernels/levels/levels.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/moving/moving.hpp"
#include "kernels/spectra/low_bins.hpp"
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
    own_traits().bridging = Bridging{.along = along, .ignores_offsets = true};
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
    return bytes(input().type.as_complex(), box_of(line_count(in), {0, near.sample.end})) + bytes(input().type, near) +
           bytes(input().type, band) +
           std::max(TransformOperation::scratch_bytes(backend, in, out),
                    mean_->scratch_bytes(backend, shape_of(near), shape_of(band)));
  }

  void run(Context& context, const Call& call) const override {
    const Segments<T> in = whole_lines<T>(call.in, along());
    const Index lines = in.lines.count();
    const View levels = scratch_view(context, input().type, box_of(lines, band_), all_roles);
    const View magnitudes = scratch_view(context, input().type, mean_->input_box(levels.box), all_roles);
    const View spectra =
        scratch_view(context, input().type.as_complex(), box_of(lines, {0, magnitudes.box.sample.end}), all_roles);
    find_low_bins(context, transform(), in, whole_lines<T>(spectra, Role::sample));
    add_offsets_back(context, call, along(), spectra, Role::sample, transform().size());
    magnitude_->run(context, {spectra.slice(magnitudes.box), magnitudes, call.missing});
    {
      const ScratchScope scope(context);
      mean_->run(context, {magnitudes, levels, call.missing});
    }
    const View band = spectra.slice(levels.box);
    sweep(context,
          DivideByLevels<T>{{1, lines, band_.size()}, frames_of<Complex<T>>(band), frames_of<const T>(levels)});
    Segments<T> bins = whole_lines<T>(band, Role::sample);  // The others read as 0.
    bins.first = -band_.begin;
    bins.used = transform().bins();
    const T scale = 1 / static_cast<T>(transform().size());
    transform().template run<T>(context, InverseJob<T>{rows_of(in), bins, whole_lines<T>(call.out, along()), scale});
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

#include "kernels/convert/convert.hpp"

#include "kernels/convert/gauge.hpp"
#include "kernels/convert/maths.hpp"
#include "kernels/levels/levels.hpp"

namespace framepipe {
namespace {

using namespace conversion;

/// Complex values as twice as many real ones. Both views must be given the same `adjacent` role.
View as_real(const View& view, Role adjacent) { return view.type.complex ? doubled_view(view, adjacent) : view; }

class Decode final : public Operation {
 public:
  Decode(const ArrayInfo& stored, const Decoding& decoding, Scalar precision)
      : Operation("convert", stored, {stored.shape, {precision, stored.type.complex}}),
        calibrates_(decoding != Decoding{}),
        scale_(decoding.scale.empty() ? std::vector{1.0} : decoding.scale),
        offset_(decoding.offset.empty() ? std::vector{0.0} : decoding.offset),
        marks_(decoding.marks(stored.type.scalar)),
        markers_(marks_.markers),
        lengths_(decoding.lengths) {}

  std::shared_ptr<const Operation> fused_with(Backend backend, const Operation& next) const override {
    return backend == Backend::cuda && !calibrates_ ? widening_levels(*this, next) : nullptr;
  }
  double cost() const override { return calibrates_ ? 2 : 1; }

  Index scratch_bytes(Backend /*backend*/, const Shape& in, const Shape& /*out*/) const override {
    return needs_double() ? 2 * count(in) * Type{Scalar::f64, input().type.complex}.bytes() : 0;
  }

  void run(Context& context, const Call& call) const override {
    if (!needs_double()) return convert(context, call.in, call.out);
    const View exact = scratch_view(context, {Scalar::f64, call.in.type.complex}, call.in.box, call.in.order);
    convert(context, call.in, exact);
    widen(context, exact, call.out);
  }

 private:
  /// Counts that float32 cannot hold must lose their offset, and be compared with the markers, before rounding.
  bool needs_double() const {
    return calibrates_ && output().type.scalar == Scalar::f32 && exact_precision(input().type.scalar) == Scalar::f64;
  }

  static void widen(Context& context, const View& in, const View& out) {
    const Role adjacent = fastest_role(out.order, out.shape());
    const View from = as_real(in, adjacent);
    const View to = as_real(out, adjacent);
    FRAMEPIPE_ON_BACKEND(context, widen_cpu(from, to), widen_gpu(context, from, to));
  }

  void convert(Context& context, const View& in, const View& out) const {
    const bool widens = in.type != out.type;
    if (widens) widen(context, in, out);
    if (!calibrates_) return;
    const Index vectors = input().shape.vector;
    const Calibration calibration{context.table(scale_),
                                  context.table(offset_),
                                  scale_.size() > 1 ? 1 : 0,
                                  offset_.size() > 1 ? 1 : 0,
                                  marks_at(marks_, context.table(markers_)),
                                  context.table(lengths_),
                                  lengths_.size() > vectors ? vectors : 0};
    const View& values = widens ? out : in;
    FRAMEPIPE_ON_BACKEND(context, calibrate_cpu(values, out, calibration),
                         calibrate_gpu(context, values, out, calibration));
  }

  bool calibrates_;
  Table<double> scale_;
  Table<double> offset_;
  MissingMarks marks_;
  Table<double> markers_;
  Table<Index> lengths_;
};

class Encode final : public Operation {
 public:
  Encode(const ArrayInfo& values, const Encoding& encoding, std::shared_ptr<Losses> losses)
      : Operation("encode", values, {values.shape, {encoding.scalar, values.type.complex}}),
        encoding_(encoding),
        losses_(std::move(losses)) {}

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return backend == Backend::cuda && encoding_.gauge ? gauge_threads_at_most(in) * Index{sizeof(Extremes)} : 0;
  }

  void run(Context& context, const Call& call) const override {
    LossCounts counts;
    auto* counters = context.scratch<LossCounts>(1);
    context.fill_bytes(counters, 0, sizeof counts);
    const Role adjacent = fastest_role(call.out.order, call.out.shape());
    const View from = as_real(call.in, adjacent);
    const View to = as_real(call.out, adjacent);
    FRAMEPIPE_ON_BACKEND(context, narrow_cpu(from, to, encoding_.scale, counters),
                         narrow_gpu(context, from, to, encoding_.scale, counters));
    if (to.type.scalar == Scalar::f64) return;
    if (encoding_.gauge) gauge(context, call.in);
    context.download(&counts, counters, sizeof counts);
    losses_->clipped += static_cast<Index>(counts.clipped);
    losses_->missing += static_cast<Index>(counts.missing);
    if (counts.rounded != 0) losses_->rounded = true;
    if (counts.large != 0) losses_->large = true;
  }

 private:
  void gauge(Context& context, const View& values) const {
    for (Index part = 0; count(values.box) > 0 && part < values.type.parts(); ++part) {
      const View real = values.type.complex ? part_view(values, part) : values;
      FRAMEPIPE_ON_BACKEND(context, gauge_cpu(real, encoding_), gauge_gpu(context, real, encoding_));
    }
  }

  Encoding encoding_;
  std::shared_ptr<Losses> losses_;
};

}  // namespace

std::shared_ptr<const Operation> decode(const ArrayInfo& stored, const Decoding& decoding, Scalar precision) {
  if (stored.type.scalar == precision && decoding == Decoding{}) return nullptr;
  return std::make_shared<Decode>(stored, decoding, precision);
}

std::shared_ptr<const Operation> encode(const ArrayInfo& values, const Encoding& encoding,
                                        std::shared_ptr<Losses> losses) {
  if (values.type.scalar == encoding.scalar && encoding.scale == 1) return nullptr;
  return std::make_shared<Encode>(values, encoding, std::move(losses));
}

}  // namespace framepipe

#include "kernels/convert/convert.hpp"

#include "kernels/convert/gauge.hpp"
#include "kernels/convert/maths.hpp"
#include "kernels/fusion/rule.hpp"
#include "kernels/iir/fed.hpp"
#include "kernels/levels/operation.hpp"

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
        lengths_(decoding.lengths) {
    own_traits().cost = calibrates_ ? 2 : 1;
  }

  bool only_widens() const { return !calibrates_; }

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
  Encode(const ArrayInfo& values, const Encoding& encoding)
      : Operation("encode", values, {values.shape, {encoding.scalar, values.type.complex}}),
        scale_(encoding.scale),
        gauged_(encoding.gauge != nullptr) {}

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return backend == Backend::cuda && gauged_ ? gauge_threads_at_most(in) * Index{sizeof(Extremes)} : 0;
  }

  void run(Context& context, const Call& call) const override {
    LossCounts counts;
    auto* counters = context.scratch<LossCounts>(1);
    context.fill_bytes(counters, 0, sizeof counts);
    const Role adjacent = fastest_role(call.out.order, call.out.shape());
    const View from = as_real(call.in, adjacent);
    const View to = as_real(call.out, adjacent);
    FRAMEPIPE_ON_BACKEND(context, narrow_cpu(from, to, scale_, counters),
                         narrow_gpu(context, from, to, scale_, counters));
    if (to.type.scalar == Scalar::f64 || call.losses == nullptr) return;
    Losses& losses = *call.losses;
    if (losses.gauge) gauge(context, call.in, {to.type.scalar, scale_, losses.gauge});
    context.download(&counts, counters, sizeof counts);
    losses.clipped += static_cast<Index>(counts.clipped);
    losses.missing += static_cast<Index>(counts.missing);
    if (counts.rounded != 0) losses.rounded = true;
    if (counts.large != 0) losses.large = true;
  }

 private:
  static void gauge(Context& context, const View& values, const Encoding& encoding) {
    for (Index part = 0; count(values.box) > 0 && part < values.type.parts(); ++part) {
      const View real = values.type.complex ? part_view(values, part) : values;
      FRAMEPIPE_ON_BACKEND(context, gauge_cpu(real, encoding), gauge_gpu(context, real, encoding));
    }
  }

  double scale_;
  bool gauged_;
};

}  // namespace

std::shared_ptr<const Operation> decode(const ArrayInfo& stored, const Decoding& decoding, Scalar precision) {
  if (stored.type.scalar == precision && decoding == Decoding{}) return nullptr;
  return std::make_shared<Decode>(stored, decoding, precision);
}

bool decodes(const Operation& operation) { return dynamic_cast<const Decode*>(&operation) != nullptr; }

bool only_widens(const Operation& operation) {
  const auto* decoder = dynamic_cast<const Decode*>(&operation);
  return decoder != nullptr && decoder->only_widens();
}

std::shared_ptr<const Operation> encode(const ArrayInfo& values, const Encoding& encoding) {
  if (values.type.scalar == encoding.scalar && encoding.scale == 1) return nullptr;
  return std::make_shared<Encode>(values, encoding);
}

/// The GPU's level and IIR kernels read int16 as it is stored.
FusionRule widen_on_load_rule() {
  const auto matches = [](const Neighbours& pair) {
    return pair.backend == Backend::cuda && only_widens(*pair.first) && pair.first->input().type == Type{Scalar::i16} &&
           pair.first->output().type == Type{Scalar::f32} &&
           (pair.second_as<levels::LevelOperation>() || can_be_fed(*pair.second)) &&
           pair.second->traits().least_safe_input == 0;
  };
  const auto rewrite = [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
    if (can_be_fed(*pair.second)) return fed_cascade(pair);
    return std::make_shared<levels::LevelOperation>(pair.joined_name(), pair.first->input(), pair.second->output(),
                                                    pair.second_as<levels::LevelOperation>()->levels());
  };
  return {"widen-on-load", matches, rewrite};
}

}  // namespace framepipe

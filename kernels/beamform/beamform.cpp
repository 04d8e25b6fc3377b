#include "kernels/beamform/beamform.hpp"

#include <algorithm>

#include "kernels/beamform/tables.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/summary/summary.hpp"

namespace framepipe {
namespace beams {
namespace {

/// Where an image's echoes do not fit in memory, this many pieces of them each give an image, and those are summed.
constexpr Index pieces_per_cut = 8;
constexpr Index least_bytes_to_cut = 1 << 16;

/// The frames of the result count [round of the waves][image of that round][y][piece].
struct Counts {
  Index waves;
  Index images;  ///< Of one round.
  Index planes;
  Index pieces;

  Index frames_in() const { return waves / images; }  ///< Of one image.
  Index frames_out() const { return planes * pieces; }
  Index round_out() const { return images * frames_out(); }
};

Counts counts_of(const Imaging& imaging, Index pieces) {
  const Index waves = std::ssize(imaging.waves);
  return {waves, imaging.compound ? 1 : waves, std::ssize(imaging.y), pieces};
}

ArrayInfo result_of(const ArrayInfo& array, const Imaging& imaging, const Counts& counts) {
  return {{array.shape.frame / counts.waves * counts.round_out(), std::ssize(imaging.x), std::ssize(imaging.z)},
          array.type};
}

template <class T>
class Beamform final : public Operation {
 public:
  Beamform(const ArrayInfo& array, std::shared_ptr<const Imaging> imaging, Tables<T> tables, Index pieces)
      : Operation("beamform", array, result_of(array, *imaging, counts_of(*imaging, pieces)),
                  {.needs = {Need::margin, Need::margin, Need::margin},
                   .missing = Missing::removed,
                   .bridging = Bridging{.restores = false, .empty_value = 0}}),
        imaging_(std::move(imaging)),
        counts_(counts_of(*imaging_, pieces)),
        tables_(std::move(tables)) {
    tables_.acoustics.gain = static_cast<double>(pieces);  // The pieces are averaged.
    pack();
    const double pixels =
        static_cast<double>(counts_.planes * output().shape.vector) * static_cast<double>(output().shape.sample);
    own_traits().cost = 1 + pixels / static_cast<double>(array.shape.sample) / 2;
    own_traits().lines_wanted = images_at_once(array.shape.frame / counts_.waves) * counts_.round_out();
    own_traits().mixes_roles = pieces > 1 || (counts_.planes > 1 && output().shape.frame > counts_.planes);
  }

  Box input_box(const Box& out) const override {
    const Index vectors = input().shape.vector;
    const auto first_vector = [&](Index frame, Index piece) {
      return frame / counts_.frames_out() * vectors_per_image() + piece * vectors_per_image() / counts_.pieces;
    };
    const Index last = out.frame.end - 1;
    const bool one_plane = out.frame.begin / counts_.pieces == last / counts_.pieces;
    const Range all{first_vector(out.frame.begin, one_plane ? out.frame.begin % counts_.pieces : 0),
                    first_vector(last, one_plane ? last % counts_.pieces + 1 : counts_.pieces)};
    const Range frames{all.begin / vectors, ceil_div(all.end, vectors)};
    const Range within{all.begin - frames.begin * vectors, all.end - frames.begin * vectors};
    return {frames, frames.size() == 1 ? within : Range{0, vectors}, tables_.heard};
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    const Index rounds = std::max<Index>(out.frame / counts_.round_out(), 1);
    const Index at_once = images_at_once(rounds);
    const Index lines = backend == Backend::cpu ? at_once * plain_.most_lines()
                                                : std::max(round_up(rounds, at_once) * plain_.most_lines(),
                                                           std::min<Index>(rounds, 2) * slotted_.most_lines());
    return lines * packed_length_of(in.sample) * input().type.bytes();
  }

  Operations decomposed() const override {
    const Index vectors = vectors_per_image() / counts_.pieces;
    if (vectors < pieces_per_cut || vectors * tables_.heard.size() * input().type.bytes() < least_bytes_to_cut)
      return {};
    const auto finer = std::make_shared<Beamform>(input(), imaging_, tables_, counts_.pieces * pieces_per_cut);
    return {finer, stack_points(finer->output(), Role::frame, pieces_per_cut)};
  }

  /// Whole rounds go together, so that their images share the delays.
  void run(Context& context, const Call& call) const override {
    const Index size = counts_.round_out();
    for (Range left = call.out.box.frame; !left.empty();) {
      const Index round = left.begin / size;
      const Index rounds = left.begin % size == 0 ? std::max<Index>(left.size() / size, 1) : 1;
      const Range within{left.begin % size, std::min(left.end - round * size, size)};
      for (Index image = within.begin / counts_.frames_out(); image * counts_.frames_out() < within.end; ++image) {
        for (Index piece = 0; piece < counts_.pieces; ++piece) {
          const auto plane_from = [&](Index frame) {
            return ceil_div(frame - piece, counts_.pieces) - image * counts_.planes;
          };
          const Range planes = intersect(Range{plane_from(within.begin), plane_from(within.end)}, {0, counts_.planes});
          if (planes.empty()) continue;
          const Share share{{round, round + rounds}, image, piece, planes};
          input().type.complex ? form<Complex<T>>(context, call, share) : form<T>(context, call, share);
        }
      }
      left.begin = (round + rounds) * size;
    }
  }

 private:
  struct Share {
    Range rounds;
    Index image;
    Index piece;
    Range planes;
  };

  Index vectors_per_image() const { return counts_.frames_in() * input().shape.vector; }

  void pack() {
    const Index vectors = input().shape.vector;
    const bool pairs = tables_.acoustics.pairs;
    const auto rank = [&](Index element) { return tables_.rank[static_cast<std::size_t>(element)]; };
    std::vector<std::vector<Trace>> parts(static_cast<std::size_t>(counts_.images * counts_.pieces));
    Index next = 0;
    for (Index part = 0; part < std::ssize(parts); ++part) {
      for (; next < (part + 1) * vectors_per_image() / counts_.pieces; ++next) {
        const Origin origin{static_cast<int>(next / vectors), static_cast<int>(next % vectors)};
        parts[part].push_back({pairs ? rank(imaging_->transmitters[origin.vector]) : origin.frame,
                               rank(pairs ? imaging_->receivers[origin.vector] : origin.vector), origin});
      }
    }
    plain_ = pack_traces(parts, pairs, 1);
    // Few of the beams in neighbouring slots would count for a pixel, and an index must reach the last slot's line.
    if (tables_.acoustics.beam_spread > 0 || tables_.heard.size() > (1 << 24)) return;
    if (!pairs && 2 * counts_.frames_in() <= transmits_at_once<T> * counts_.pieces) return;
    slotted_ = pack_traces(parts, pairs, transmits_at_once<T>);
    if (slotted_.most_lines() >= 2 * plain_.most_lines()) slotted_ = {};
  }

  template <class V>
  void form(Context& context, const Call& call, const Share& share) const {
    const bool slotted =
        context.backend() == Backend::cuda && images_at_once(share.rounds.size()) == 1 && !slotted_.parts.empty();
    const Packing& packing = slotted ? slotted_ : plain_;
    const Part& part = packing.parts[static_cast<std::size_t>(share.image * counts_.pieces + share.piece)];
    const View& in = call.in;
    const View& out = call.out;
    const Index first_frame = share.rounds.begin * counts_.round_out() + share.image * counts_.frames_out() +
                              share.planes.begin * counts_.pieces + share.piece;
    Scene<V> scene{tables_.acoustics};

    scene.in = frames_of<const V>(in);
    scene.in_stride = counts_.waves * in.stride.frame;
    scene.in_offset = share.rounds.begin * scene.in_stride - in.box.frame.begin * in.stride.frame -
                      in.box.vector.begin * in.stride.vector;
    scene.first_sample = static_cast<double>(in.box.sample.begin);
    scene.first_cycles = tables_.start_cycles + scene.first_sample * scene.cycles_per_sample;
    scene.detour_cycles = static_cast<T>(scene.cycles_per_sample);
    scene.slope = static_cast<T>(scene.twice_f_number);

    scene.out = frames_of<V>(out.slice(with_range(out.box, Role::frame, {first_frame, first_frame + 1})));
    scene.out.size.frame = share.rounds.size();
    scene.out.stride.frame *= counts_.round_out();
    scene.planes = share.planes.size();
    scene.plane_stride = counts_.pieces * out.stride.frame;
    scene.x = context.table(tables_.x) + out.box.vector.begin;
    scene.y = context.table(tables_.y) + share.planes.begin;
    scene.z = context.table(tables_.z) + out.box.sample.begin;

    scene.places = {context.table(tables_.places), static_cast<int>(tables_.elements.size())};
    scene.elements = context.table(tables_.elements);
    scene.emitters = {context.table(tables_.emitters), static_cast<int>(imaging_->emitters.size())};
    scene.firing_times = context.table(tables_.firing_times);
    scene.waves = static_cast<int>(counts_.waves);
    scene.transmits = context.table(tables_.transmits);

    scene.slots = packing.slots;
    scene.diagonal = part.diagonal;
    scene.stripe_count = static_cast<int>(part.stripes.size());
    scene.stripes = context.table(packing.stripes) + part.stripes.begin;
    scene.lines = static_cast<int>(part.lines.size());
    scene.first_origins = context.table(packing.first_origins) + part.lines.begin;
    scene.origins = context.table(packing.origins);

    const ScratchScope scope(context);
    FRAMEPIPE_ON_BACKEND(context, form_images_cpu(context, scene), form_images_gpu(context, scene));
  }

  std::shared_ptr<const Imaging> imaging_;
  Counts counts_;
  Tables<T> tables_;
  Packing plain_;
  Packing slotted_;  ///< Empty unless it pays.
};

}  // namespace
}  // namespace beams

std::shared_ptr<const Operation> beamform(const ArrayInfo& array, beams::Imaging imaging) {
  const auto shared = std::make_shared<const beams::Imaging>(std::move(imaging));
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<beams::Beamform<T>>(array, shared, beams::Tables<T>(*shared, array.shape.sample), 1);
  });
}

}  // namespace framepipe

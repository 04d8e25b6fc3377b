// A filter and the decimation after it on the CPU, in one read of the input. As on the GPU, a chunk's share of each
// decimated point is a weighted sum of its points and of the states that enter it. No filtered line is stored, which
// would be too long for a core's cache, and the work is a small matrix product.
#include "kernels/iir/thinning.hpp"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <optional>

#include "base/parallel.hpp"
#include "kernels/convert/convert.hpp"
#include "kernels/iir/cascade.hpp"
#include "kernels/iir/fir_after.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

/// Longer chunks have more shares to weigh each point for, and shorter ones more states.
constexpr Index most_per_chunk = 12;
/// Columns are taken this wide, so that each visit to a row of a large array uses several cache lines.
constexpr Index strip_columns = 128;
/// The values that are converted, and fetched ahead, at a time.
constexpr Index loaded_values = 16 << 10;

ThinningForm form_of(const Cascade& cascade, const Polyphase& taps) {
  const Index per_chunk = std::min(most_per_chunk, most_chunk_points / taps.down);
  const Index first = first_share_of(taps);
  const Index end = per_chunk + signed_ceil_div(taps.length() - 1 - taps.advances[0], taps.down);
  return {cascade.filter().sections, cascade.zero_phase(), per_chunk * taps.down, per_chunk, first, end - first};
}

/// The shares, and then the first filtered point.
ChunkForm readouts_of(const ThinningForm& form, const Polyphase& taps) {
  ChunkForm chunk{static_cast<int>(form.points), form.zero_phase, share_weights(taps, form.points)};
  chunk.readouts.emplace_back(static_cast<std::size_t>(form.points)).front() = 1;
  return chunk;
}

/// The numbers of `chunk_tables`, without those that fill up its states.
ThinningTables tables_of(const ThinningForm& form, const Polyphase& taps) {
  const ChunkForm chunk = readouts_of(form, taps);
  const ChunkTables exact = chunk_tables(form.sections, chunk);
  const Index size = form.state_size();
  const Index filled = state_size(std::ssize(form.sections));
  const Index directions = form.zero_phase ? 2 : 1;
  const Index readouts = form.shares + 1;
  ThinningTables tables{
      {form.points + size, directions * size + readouts}, {size, size + readouts}, {form.points, form.shares}};
  const auto set = [](Weighing& to, Index output, Index input, const std::vector<double>& from, Index place) {
    to.weights[to.place(output, input)] = static_cast<float>(from[static_cast<std::size_t>(place)]);
  };
  for (Index point = 0; point < form.points; ++point) {
    for (Index output = 0; output < tables.forward.outputs; ++output) {
      const Index value = output + std::min(output / size, directions) * (filled - size);
      set(tables.forward, output, point, exact.weights,
          (value / summary_batch * form.points + point) * summary_batch + value % summary_batch);
    }
    for (Index share = 0; share < form.shares; ++share) {
      set(tables.filtered, share, point, chunk.readouts[static_cast<std::size_t>(share)], point);
    }
  }
  for (Index state = 0; state < size; ++state) {
    const Index input = form.points + state;
    for (Index row = 0; row < size; ++row) {
      set(tables.forward, row, input, exact.matrices, (filled + state) * filled + row);
      set(tables.backward, row, state, exact.matrices, (filled + state) * filled + row);
      if (form.zero_phase) set(tables.forward, size + row, input, exact.matrices, state * filled + row);
    }
    for (Index row = 0; row < readouts; ++row) {
      set(tables.forward, directions * size + row, input, exact.state_readouts, 2 * row * filled + state);
      set(tables.backward, size + row, state, exact.state_readouts, (2 * row + 1) * filled + state);
    }
  }
  return tables;
}

Lines<const std::byte> bytes_along(View view, Role along) {
  for (const Role role : all_roles) view.stride[role] *= view.type.bytes();
  return lines_of<const std::byte>(view, along);
}

class ThinningCascade final : public Wrapper<Cascade> {
 public:
  /// A `decoder`, if there is one, makes the values from stored integers.
  ThinningCascade(std::string name, std::shared_ptr<const Operation> decoder,
                  const std::shared_ptr<const Cascade>& cascade, std::shared_ptr<const Operation> decimator)
      : Wrapper(std::move(name), decoder ? decoder->input() : cascade->input(), decimator->output(), cascade),
        decoder_(std::move(decoder)),
        cascade_(cascade),
        decimator_(std::move(decimator)),
        form_(form_of(*cascade, taps())) {
    own_traits().missing = Missing::unfused;
    own_traits().bridging = local_bridging(along(), {1, taps().down});
    own_traits().cost = static_cast<double>(form_.state_size() + form_.backward_size() + form_.shares) / 40;
    own_traits().wide_tiles = true;
  }

  std::shared_ptr<const Operation> behind(std::string name, std::shared_ptr<const Operation> decoder) const {
    return std::make_shared<ThinningCascade>(std::move(name), std::move(decoder), cascade_, decimator_);
  }

  Box input_box(const Box& out) const override { return chunks_input(inner(), *decimator_, out); }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override {
    if (count(in) == 0) return 0;
    const Index lines = round_up(std::min(count(in) / in[along()], strip_columns), most_bundle_lines);
    const Index sums = form_.sums_of(form_.chunks_reaching({0, out[along()]}).size() + 1);
    const Index states = (in[along()] / form_.points + 4) * form_.state_size();
    // The end of a line in float64, twice more in float32, and a chunk's results.
    const Index for_bundle = most_bundle_lines * 6 * (form_.points + 2 * inner().filter().padding + form_.shares);
    const Index loaded = std::min(count(in), std::max(loaded_values, lines * least_loaded()));
    const Index for_decoder = decoder_ ? 2 * loaded + decoder_->scratch_bytes(backend, {1, 1, loaded}, {}) / 4 : 0;
    return (lines * (sums + states) + for_bundle + for_decoder) * Index{sizeof(float)};
  }

  void run(Context& context, const Call& call) const override {
    if (count(call.out.box) == 0) return;
    std::call_once(tables_made_, [&] { tables_ = tables_of(form_, taps()); });
    std::optional<FlushDenormals> keep_subnormals;
    if (decoder_ && decodes_faintly(context, call.in)) keep_subnormals.emplace(false);

    const auto [outer, inner] = roles_across(call.in, along());
    const Index lines = call.in.stride[along()] == 1 ? most_bundle_lines : strip_columns;
    Shape shape = call.out.shape();
    shape[inner] = std::min(shape[inner], lines);
    shape[outer] = std::min(shape[outer], lines / shape[inner]);
    const Tiling strips(call.out.box, shape, call.out.order);
    for (Index i = 0; i < strips.size(); ++i) {
      const ScratchScope scope(context);
      run_strip(context, call.in.slice(with_range(strips[i], along(), call.in.box[along()])),
                call.out.slice(strips[i]));
    }
  }

 private:
  Role along() const { return inner().along(); }
  const Polyphase& taps() const { return *polyphase_of(*decimator_); }
  /// The end of a line is loaded at once.
  Index least_loaded() const { return form_.points + inner().filter().padding; }

  /// The engine looks for values whose sums need subnormal numbers, but sees only the integers.
  bool decodes_faintly(Context& context, const View& stored) const {
    constexpr Index glanced = 8;
    const ScratchScope scope(context);
    auto* value = context.scratch<float>(1);
    Index faint = 0;
    for (Index i = 0; i < glanced; ++i) {
      Box point = stored.box;
      for (const Role role : all_roles) {
        point[role].begin += stored.size(role) * (2 * i + 1) / (2 * glanced);
        point[role].end = point[role].begin + 1;
      }
      decoder_->run(context, {stored.slice(point), dense_view(value, output().type, point, stored.order)});
      faint += *value != 0 && std::abs(*value) < 0x1p20 * least_result(Scalar::f32) ? 1 : 0;
    }
    return 4 * faint >= glanced;
  }

  void run_strip(Context& context, const View& in, const View& out) const {
    const Range all = in.box[along()];
    const Index most_loaded = std::max(loaded_values / (count(in.box) / all.size()), least_loaded());
    const Box room = with_range(in.box, along(), intersect(all, {all.begin, all.begin + most_loaded}));
    View decoded = decoder_ ? scratch_view(context, output().type, room, in.order) : View{};
    const auto load = [&](Range points) {
      const View stored = in.slice(with_range(in.box, along(), {all.begin + points.begin, all.begin + points.end}));
      if (!decoder_) return lines_of<const float>(stored, along());
      const ScratchScope scope(context);
      decoded.box = stored.box;
      decoder_->run(context, {stored, decoded});
      return lines_of<const float>(decoded, along());
    };
    const Index padding = inner().filter().padding;
    thin_on_cpu(context, {.form = form_,
                          .tables = tables_,
                          .load = load,
                          .most_loaded = most_loaded,
                          .stored = bytes_along(in, along()),
                          .plain_int16 = in.type.scalar == Scalar::i16 && only_widens(*decoder_),
                          .out = lines_of<float>(out, along()),
                          .skipped = out.box[along()].begin - all.begin / taps().down,
                          .from_rest = all.begin == 0 && !form_.zero_phase,
                          .pad_before = all.begin == 0 ? padding : 0,
                          .pad_after = all.end == input().shape[along()] ? padding : 0});
  }

  std::shared_ptr<const Operation> decoder_;
  std::shared_ptr<const Cascade> cascade_;
  std::shared_ptr<const Operation> decimator_;
  ThinningForm form_;
  mutable std::once_flag tables_made_;
  mutable ThinningTables tables_;
};

/// With fewer lines than a bundle, the two kernels do better, as they fill their lanes with segments.
bool decimation_follows_on_cpu(const Neighbours& pair) {
  if (pair.backend != Backend::cpu || !decimates_after_iir(pair)) return false;
  const Shape& shape = pair.first->input().shape;
  return count(shape) >= most_bundle_lines * shape[pair.first_as<Cascade>()->along()];
}

}  // namespace

FusionRule thin_in_chunks_rule() {
  return {"thin-in-chunks", decimation_follows_on_cpu, [](const Neighbours& pair) -> std::shared_ptr<const Operation> {
            return std::make_shared<ThinningCascade>(pair.joined_name(), nullptr, pair.first_as<Cascade>(),
                                                     pair.second);
          }};
}

/// Gaps could not be bridged in the stored numbers.
FusionRule convert_in_chunks_rule() {
  return {
      "convert-in-chunks",
      [](const Neighbours& pair) {
        const Type stored = pair.first->input().type;
        return !pair.missing && decodes(*pair.first) && is_integer(stored.scalar) && !stored.complex &&
               pair.second_as<ThinningCascade>();
      },
      [](const Neighbours& pair) { return pair.second_as<ThinningCascade>()->behind(pair.joined_name(), pair.first); }};
}

}  // namespace framepipe

#include "kernels/matrix/components.hpp"

#include <algorithm>

#include "kernels/copy/copy.hpp"
#include "kernels/groups/groups.hpp"
#include "kernels/matrix/gram.hpp"
#include "kernels/matrix/views.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe {
namespace {

/// An empty line then adds nothing to a Gram matrix, and the others' results do not depend on it.
Bridging bridging_along(Role along) { return {.along = along, .empty_value = 0}; }

Matrices scratch_matrices(Context& context, Type type, Index batch, Index rows, Index columns) {
  return dense_matrices(context.scratch<std::byte>(batch * rows * columns * type.bytes()), type, rows, columns);
}

/// Sums the Gram matrix of each matrix in the data, makes a filter of its eigenvectors, and applies that.
class GramFilter : public Operation, public Gatherer {
 public:
  const Gatherer* gatherer() const final { return this; }
  void end_round(Context& context, const Call& call) const final {
    const GramStates own = states(call.state, shape_of(call.own));
    make_filters(context, own, strongest_eigenpairs(context, own.grams(), own.batch(), components_));
  }

 protected:
  /// A matrix has `size` rows, and spans `frames`.
  GramFilter(const char* name, const ArrayInfo& array, PerRole<Need> needs, Index frames, Index size, Index components,
             Index filter_rows)
      : Operation(name, array, array, {.needs = needs, .cost = 3 + static_cast<double>(size) / 16, .wide_tiles = true}),
        frames_(frames),
        size_(size),
        components_(components),
        filter_rows_(filter_rows) {
    own_traits().state_bytes = states(nullptr, array.shape).bytes_each() / size;
  }

  virtual void make_filters(Context& context, const GramStates& states, const Eigenpairs& pairs) const = 0;

  Index frames() const { return frames_; }
  Index size() const { return size_; }
  Index components() const { return components_; }
  GramStates states(std::byte* data, const Shape& in) const {
    return {data, input().type, ceil_div(in.frame, frames_), size_, filter_rows_};
  }

  /// The call's, or new ones if `x` has whole matrices.
  GramStates finished_states(Context& context, const Call& call, const Matrices& x) const {
    GramStates own = states(call.state, call.in.shape());
    if (call.state != nullptr) return own;
    auto* data = context.scratch<std::byte>(own.batch() * own.bytes_each());
    context.fill_bytes(data, 0, own.batch() * own.bytes_each());
    own = states(data, call.in.shape());
    own.add(context, x);
    const ScratchScope scope(context);
    end_round(context, {.state = data, .own = call.in.box});
    return own;
  }

  Index filter_scratch_bytes(Backend backend, const Shape& in, Index making_bytes) const {
    const GramStates own = states(nullptr, in);
    const Index solving = eigenpairs_scratch_bytes(backend, own.wide(), own.batch(), size_, components_);
    return own.batch() * own.bytes_each() +
           std::max(own.adding_scratch_bytes(backend, columns(in)), solving + own.batch() * making_bytes);
  }
  Index columns(const Shape& in) const { return count(in) / states(nullptr, in).batch() / size_; }

 private:
  Index frames_;
  Index size_;
  Index components_;
  Index filter_rows_;
};

class Decorrelate final : public GramFilter {
 public:
  Decorrelate(const ArrayInfo& array, double epsilon)
      : GramFilter("decorrelate", array, {Need::point, Need::whole, Need::statistic}, 1, array.shape.vector,
                   std::min(array.shape.vector, array.shape.sample), array.shape.vector),
        epsilon_(epsilon) {
    own_traits().bridging = bridging_along(Role::sample);
  }

  /// The vectors of a frame share its state, so they must follow each other.
  Order input_order(Backend /*backend*/, const Order& at_hand) const override {
    Order order = at_hand;
    std::stable_partition(order.begin(), order.end(), [](Role role) { return role == Role::frame; });
    return order;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Type wide = states(nullptr, in).wide();
    const Index chunk = std::min(in.sample, widened_samples());
    return filter_scratch_bytes(backend, in, components() * size() * wide.bytes()) + 2 * size() * chunk * wide.bytes() +
           product_scratch_bytes(backend, wide, 1, size(), size(), size());
  }

  void gather(Context& context, const Call& call) const override {
    states(call.state, call.in.shape()).add(context, matrices_of(call.in, Role::vector, Role::sample));
  }

  void run(Context& context, const Call& call) const override {
    const Matrices x = matrices_of(call.in, Role::vector, Role::sample);
    const GramStates own = finished_states(context, call, x);
    const Matrices y = matrices_of(call.out, Role::vector, Role::sample);
    if (x.type.scalar == Scalar::f32 && any_delicate(context, own)) return apply_in_float64(context, own, x, y);
    multiply(context, {.left = own.filters(), .right = x, .result = y, .batch = own.batch(), .exact_terms = true});
  }

 private:
  /// The whitening matrix in float64 takes the Gram matrix's place.
  void make_filters(Context& context, const GramStates& own, const Eigenpairs& pairs) const override {
    const Matrices roots = scratch_matrices(context, own.wide(), own.batch(), components(), size());
    const Whitening whitening{pairs, own.sizes(), static_cast<double>(input().shape.sample),
                              epsilon_ / static_cast<double>(size())};
    run_items(context, EachValue<WeightedEigenvectors>{{roots, whitening, own.grams()}, own.batch()}, 16);
    run_items(context, NoteDelicate{own.notes(), whitening, own.batch()}, components());
    multiply(context,
             {.left = roots.transposed(), .right = roots.conjugate(), .result = own.grams(), .batch = own.batch()});
    convert(context, own.grams(), own.filters(), own.batch());
  }

  static void convert(Context& context, const Matrices& from, const Matrices& to, Index batch) {
    run_items(context, EachValue<Scaled>{{to, from, 1}, batch}, 4);
  }

  static bool any_delicate(Context& context, const GramStates& own) {
    const ScratchScope scope(context);
    const Matrices notes = own.notes();
    const View spread{notes.data, notes.type, whole({1, 1, own.batch()}), {0, 0, notes.batch_stride}};
    const View packed = scratch_view(context, notes.type, spread.box, all_roles);
    copy_view(context, spread, packed);
    std::vector<std::uint8_t> found(own.batch());
    context.download(found.data(), packed.data, own.batch());
    return std::ranges::count(found, 0) < own.batch();
  }

  Index widened_samples() const { return std::max<Index>((Index{1} << 20) / size(), 256); }

  void apply_in_float64(Context& context, const GramStates& own, const Matrices& x, const Matrices& y) const {
    for (Index item = 0; item < own.batch(); ++item) {
      for (Index first = 0; first < x.columns; first += widened_samples()) {
        const ScratchScope scope(context);
        const Range samples{first, std::min(first + widened_samples(), x.columns)};
        const Matrices in = scratch_matrices(context, own.wide(), 1, size(), samples.size());
        const Matrices out = scratch_matrices(context, own.wide(), 1, size(), samples.size());
        convert(context, x.item(item).part({0, size()}, samples), in, 1);
        multiply(context, {.left = own.grams().item(item), .right = in, .result = out});
        convert(context, out, y.item(item).part({0, size()}, samples), 1);
      }
    }
  }

  double epsilon_;
};

/// The rows of a matrix are the frames of a group. If it is `tall`, all frames are one group, and are the columns.
class SvdFilter final : public GramFilter, public SelfBridging {
 public:
  SvdFilter(const ArrayInfo& array, Index group, Index drop, bool tall)
      : GramFilter("svd_filter", array,
                   tall ? PerRole<Need>{Need::statistic, Need::whole, Need::whole}
                        : PerRole<Need>{Need::margin, Need::statistic, Need::statistic},
                   group, tall ? array.shape.vector * array.shape.sample : group, drop, drop),
        tall_(tall) {
    if (group == array.shape.frame) {
      own_traits().bridging = bridging_along(Role::frame);
      if (!tall) own_traits().needs.frame = Need::whole;
    } else {
      own_traits().uses_position.frame = true;
    }
  }

  Box input_box(const Box& out) const override {
    return with_range(out, Role::frame, {out.frame.begin / frames() * frames(), round_up(out.frame.end, frames())});
  }

  Order input_order(Backend /*backend*/, const Order& at_hand) const override {
    const bool between = at_hand[1] == Role::frame && input().shape[at_hand[0]] > 1 && input().shape[at_hand[2]] > 1;
    return between ? Order{Role::frame, at_hand[0], at_hand[2]} : at_hand;
  }

  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    const Type type = input().type;
    const Index batch = states(nullptr, in).batch();
    const Index bridged = traits().bridging ? 0 : count(in) / batch * 9 / 8;
    return (count(in) + bridged + batch * components() * columns(in)) * type.bytes() +
           filter_scratch_bytes(backend, in, 0) +
           product_scratch_bytes(backend, type, batch, components(), columns(in), size());
  }

  void gather(Context& context, const Call& call) const override {
    bool bridged = false;
    states(call.state, call.in.shape()).add(context, matrices(flat_input(context, call, bridged)));
  }

  void run(Context& context, const Call& call) const override { run_bridged(context, call); }

  bool run_bridged(Context& context, const Call& call) const override {
    bool bridged = false;
    const View in = flat_input(context, call, bridged);
    const Matrices x = matrices(in);
    const GramStates own = finished_states(context, call, x);
    const Matrices amounts = scratch_matrices(context, x.type, own.batch(), components(), x.columns);
    multiply(
        context,
        {.left = own.filters().conjugate(), .right = x, .result = amounts, .batch = own.batch(), .exact_terms = true});

    const bool direct = call.out.box == in.box && flat_matrix(call.out, Role::frame);
    const View out = direct ? call.out : in.data != call.in.data ? in : dense_like(context, in);
    multiply(context, {.left = own.filters().transposed(),
                       .right = amounts,
                       .result = matrices(out),
                       .batch = own.batch(),
                       .scale = -1,
                       .addend = x,
                       .exact_terms = true});
    if (bridged)
      for_each_bridge(context, call.in, out, [](const Bridge& bridge, const View& to) { bridge.restore(to); });
    if (!direct) copy_view(context, out.slice(call.out.box), call.out);
    return bridged;
  }

 private:
  void make_filters(Context& context, const GramStates& own, const Eigenpairs& pairs) const override {
    run_items(context, EachValue<Eigenvectors>{{own.filters(), pairs}, own.batch()}, 4);
  }

  static View dense_like(Context& context, const View& view) {
    return dense_view(context.scratch<std::byte>(count(view.box) * view.type.bytes()), view.type, view.box, view.order);
  }

  Matrices matrices(const View& flat) const {
    Matrices all = flat_matrix(flat, Role::frame).value_or(Matrices{});
    if (tall_) return all.transposed();
    all.rows = frames();
    all.batch_stride = frames() * all.row_stride;
    return all;
  }

  /// The input, or a copy, with evenly spaced lines. The engine would bridge across groups, so that is done here.
  View flat_input(Context& context, const Call& call, bool& bridged) const {
    const bool bridges = call.missing && !traits().bridging;
    if (!bridges && flat_matrix(call.in, Role::frame)) return call.in;
    const View copy = dense_like(context, call.in);
    if (!bridges) {
      copy_view(context, call.in, copy);
      return copy;
    }
    for_each_bridge(context, call.in, copy, [&](const Bridge& bridge, const View& to) {
      bridged = bridged || bridge.any_missing();
      copy_view(context, bridge.bridged(), to);
    });
    return copy;
  }

  void for_each_bridge(Context& context, const View& in, const View& other,
                       FunctionRef<void(const Bridge&, const View&)> visit) const {
    for (Index first = in.box.frame.begin; first < in.box.frame.end; first += frames()) {
      const auto group_of = [&](const View& view) {
        View part = view.slice(with_range(view.box, Role::frame, {first, first + frames()}));
        part.box.frame = {0, frames()};
        return part;
      };
      const ScratchScope scope(context);
      visit(Bridge(context, bridging_along(Role::frame), group_of(in), Suspects(in.box.vector), frames()),
            group_of(other));
    }
  }

  bool tall_;
};

}  // namespace

std::shared_ptr<const Operation> decorrelate(const ArrayInfo& array, double epsilon) {
  return std::make_shared<Decorrelate>(array, epsilon);
}

std::shared_ptr<const Operation> svd_filter(const ArrayInfo& array, Index group, Index drop) {
  // Groups of few frames are quick either way, and quickest all at once.
  const bool tall = group > std::max<Index>(array.shape.vector * array.shape.sample, 64);
  if (!tall || group == array.shape.frame) return std::make_shared<SvdFilter>(array, group, drop, tall);
  return in_groups(std::make_shared<SvdFilter>(resized(array, Role::frame, group, array.type), group, drop, true),
                   array.shape.frame / group);
}

}  // namespace framepipe

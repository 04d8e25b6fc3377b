#include "kernels/matrix/components.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/compute_error.hpp"
#include "kernels/copy/copy.hpp"
#include "kernels/groups/groups.hpp"
#include "kernels/matrix/filters.hpp"
#include "kernels/matrix/views.hpp"
#include "kernels/missing/bridge.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/refining.hpp"

namespace framepipe {
namespace {

/// An empty line then adds nothing to a Gram matrix, and the others' results do not depend on it.
Bridging bridging_along(Role along) { return {.along = along, .empty_value = 0}; }

Matrices scratch_matrices(Context& context, Type type, Index batch, Index rows, Index columns) {
  return dense_matrices(context.scratch<std::byte>(batch * rows * columns * type.bytes()), type, rows, columns);
}

void convert(Context& context, const Matrices& from, const Matrices& to, Index batch) {
  run_items(context, EachValue<Scaled>{{to, from, 1}, batch}, 4);
}

/// Some columns of some matrices of a batch.
struct BatchPiece {
  Range items;
  Range columns;

  Matrices of(const Matrices& all) const { return all.item(items.begin).part({0, all.rows}, columns); }
};

/// Sums the Gram matrix of each matrix in the data, makes a filter of its eigenvectors, and applies that.
class GramFilter : public Operation, public Gatherer {
 public:
  const Gatherer* gatherer() const final { return this; }
  void end_round(Context& context, const Call& call) const final {
    finish_round(context, states(call.state, shape_of(call.own)));
  }

 protected:
  /// A matrix has `size` rows, and spans `frames`.
  GramFilter(const char* name, const ArrayInfo& array, PerRole<Need> needs, Index frames, Index size, Index components,
             Scalar filter_scalar, Index filter_rows)
      : Operation(name, array, array, {.needs = needs, .cost = 3 + static_cast<double>(size) / 16, .wide_tiles = true}),
        frames_(frames),
        size_(size),
        components_(components),
        filter_type_{filter_scalar, array.type.complex},
        filter_rows_(filter_rows) {
    own_traits().state_bytes = states(nullptr, array.shape).bytes_each() / size;
  }

  virtual void make_filters(Context& context, const GramStates& states, const Eigenpairs& pairs) const = 0;

  void finish_round(Context& context, const GramStates& own) const {
    const ScratchScope scope(context);
    make_filters(context, own, strongest_eigenpairs(context, own.grams(), own.batch(), components_));
  }

  Index frames() const { return frames_; }
  Index size() const { return size_; }
  Index components() const { return components_; }
  GramStates states(std::byte* data, const Shape& in) const {
    return {data, input().type, ceil_div(in.frame, frames_), size_, filter_type_, filter_rows_};
  }

  /// The call's, or new ones if `x` has whole matrices.
  GramStates finished_states(Context& context, const Call& call, const Matrices& x) const {
    GramStates own = states(call.state, call.in.shape());
    if (call.state != nullptr) return own;
    auto* data = context.scratch<std::byte>(own.batch() * own.bytes_each());
    context.fill_bytes(data, 0, own.batch() * own.bytes_each());
    own = states(data, call.in.shape());
    own.add(context, x);
    finish_round(context, own);
    return own;
  }

  /// Hands `x` over in float64, a piece at a time, with room for as much again in scratch.
  void for_each_wide_piece(Context& context, const GramStates& own, const Matrices& x,
                           FunctionRef<void(const BatchPiece&, const Matrices&)> visit) const {
    const auto [items, width] = largest_piece(own.batch(), x.columns);
    for (Index item = 0; item < own.batch(); item += items) {
      for (Index first = 0; first < x.columns; first += width) {
        const ScratchScope scope(context);
        const BatchPiece piece{{item, std::min(item + items, own.batch())},
                               {first, std::min(first + width, x.columns)}};
        const Matrices wide = scratch_matrices(context, own.wide(), piece.items.size(), size_, piece.columns.size());
        convert(context, piece.of(x), wide, piece.items.size());
        visit(piece, wide);
      }
    }
  }

  Index filter_scratch_bytes(Backend backend, const Shape& in, Index making_bytes) const {
    const GramStates own = states(nullptr, in);
    const Index solving = eigenpairs_scratch_bytes(backend, own.wide(), own.batch(), size_, components_);
    const auto [items, width] = largest_piece(own.batch(), columns(in));
    const Index adding =
        2 * items * width * size_ * own.wide().bytes() + own.adding_scratch_bytes(backend, columns(in));
    return own.batch() * own.bytes_each() + std::max(adding, solving + own.batch() * making_bytes);
  }
  Index columns(const Shape& in) const { return count(in) / states(nullptr, in).batch() / size_; }

 private:
  /// Its items and columns.
  std::pair<Index, Index> largest_piece(Index batch, Index columns) const {
    const Index most = std::max<Index>((Index{1} << 20) / size_, 256);
    const Index width = std::clamp<Index>(ceil_div(columns, 4), 1, most);
    return {std::min(most / width, batch), width};
  }

  Index frames_;
  Index size_;
  Index components_;
  Type filter_type_;
  Index filter_rows_;
};

class Decorrelate final : public GramFilter {
 public:
  Decorrelate(const ArrayInfo& array, double epsilon)
      : GramFilter("decorrelate", array, {Need::point, Need::whole, Need::statistic}, 1, array.shape.vector,
                   std::min(array.shape.vector, array.shape.sample), array.type.scalar, array.shape.vector),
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
    return filter_scratch_bytes(backend, in, (components() * (size() + 1) + 1) * wide.bytes()) +
           product_scratch_bytes(backend, wide, 1, size(), size(), size());
  }

  void gather(Context& context, const Call& call) const override {
    states(call.state, call.in.shape()).add(context, matrices_of(call.in, Role::vector, Role::sample));
  }

  void run(Context& context, const Call& call) const override {
    const Matrices x = matrices_of(call.in, Role::vector, Role::sample);
    const GramStates own = finished_states(context, call, x);
    const Matrices y = matrices_of(call.out, Role::vector, Role::sample);
    const GramNote note = own.gravest_note(context);
    if (note == GramNote::unresolved) {
      throw ComputeError(
          fmt::format("decorrelate: some vectors are sums of others, to within rounding, so with epsilon {:g} that "
                      "rounding would decide the result; raise epsilon (its default always suffices)",
                      epsilon_));
    }
    if (x.type.scalar == Scalar::f32 && note == GramNote::delicate) return apply_in_float64(context, own, x, y);
    multiply(context, {.left = own.filters(), .right = x, .result = y, .batch = own.batch(), .exact_terms = true});
  }

 private:
  /// The whitening matrix in float64 takes the Gram matrix's place.
  void make_filters(Context& context, const GramStates& own, const Eigenpairs& pairs) const override {
    const Matrices roots = scratch_matrices(context, own.wide(), own.batch(), components(), size());
    const Whitening whitening{pairs, context.scratch<double>(own.batch() * (components() + 1))};
    run_items(context,
              ChooseWeights{whitening, own.grams(), own.headers(), own.batch(),
                            static_cast<double>(input().shape.sample), epsilon_ / static_cast<double>(size())},
              size());
    run_items(context, EachValue<WeightedEigenvectors>{{roots, whitening, own.grams()}, own.batch()}, 16);
    Product product{
        .left = roots.transposed(), .right = roots.conjugate(), .result = own.grams(), .batch = own.batch()};
    if (components() < size()) {  // No weight exceeds the floor.
      run_items(context, EachValue<WhiteningFloor>{{own.grams(), whitening}, own.batch()}, 4);
      product.scale = -1;
      product.addend = own.grams();
    }
    multiply(context, product);
    convert(context, own.grams(), own.filters(), own.batch());
  }

  void apply_in_float64(Context& context, const GramStates& own, const Matrices& x, const Matrices& y) const {
    for_each_wide_piece(context, own, x, [&](const BatchPiece& piece, const Matrices& in) {
      const Index batch = piece.items.size();
      const Matrices out = scratch_matrices(context, in.type, batch, in.rows, in.columns);
      multiply(context, {.left = own.part(piece.items).grams(), .right = in, .result = out, .batch = batch});
      convert(context, out, piece.of(y), batch);
    });
  }

  double epsilon_;
};

/// The rows of a matrix are the frames of a group. If it is `tall`, all frames are one group, and are the columns.
class SvdFilter final : public GramFilter, public SelfBridging, public Refining {
 public:
  SvdFilter(const ArrayInfo& array, Index group, Index drop, bool tall)
      : GramFilter("svd_filter", array,
                   tall ? PerRole<Need>{Need::statistic, Need::whole, Need::whole}
                        : PerRole<Need>{Need::margin, Need::statistic, Need::statistic},
                   group, tall ? array.shape.vector * array.shape.sample : group, drop, Scalar::f64, drop),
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
    return (count(in) + bridged + batch * components() * (columns(in) + size())) * type.bytes() +
           filter_scratch_bytes(backend, in, 0) +
           product_scratch_bytes(backend, type, batch, components(), columns(in), size());
  }

  void gather(Context& context, const Call& call) const override {
    bool bridged = false;
    const GramStates own = states(call.state, call.in.shape());
    const Matrices x = matrices(flat_input(context, call, bridged));
    call.round == 0 ? own.add(context, x) : add_rest(context, own, x);
  }

  bool wants_another_round(Context& context, const Call& call) const override {
    return prepare_round(context, states(call.state, shape_of(call.own))) == GramNote::unresolved;
  }

  void run(Context& context, const Call& call) const override { run_bridged(context, call); }

  bool run_bridged(Context& context, const Call& call) const override {
    bool bridged = false;
    const View in = flat_input(context, call, bridged);
    const Matrices x = matrices(in);
    const GramStates own = finished_states(context, call, x);
    GramNote note = prepare_round(context, own);
    for (; note == GramNote::unresolved; note = prepare_round(context, own)) {
      add_rest(context, own, x);
      finish_round(context, own);
    }

    const bool direct = call.out.box == in.box && flat_matrix(call.out, Role::frame);
    const View out = direct ? call.out : in.data != call.in.data ? in : dense_like(context, in);
    const Matrices y = matrices(out);
    if (note == GramNote::delicate) {
      for_each_rest(context, own, x, [&](const BatchPiece& piece, const Matrices& rest) {
        convert(context, rest, piece.of(y), piece.items.size());
      });
    } else {
      const Matrices filters = scratch_matrices(context, x.type, own.batch(), components(), size());
      convert(context, own.filters(), filters, own.batch());
      project_out(context, filters, x, y, own.batch());
    }
    if (bridged)
      for_each_bridge(context, call.in, out, [](const Bridge& bridge, const View& to) { bridge.restore(to); });
    if (!direct) copy_view(context, out.slice(call.out.box), call.out);
    return bridged;
  }

 private:
  void make_filters(Context& context, const GramStates& own, const Eigenpairs& pairs) const override {
    run_items(context, TakeComponents{pairs, own.headers(), own.batch(), input().type.scalar == Scalar::f32},
              components());
    run_items(context, EachValue<TakenComponents>{{own.filters(), pairs, own.headers()}, own.batch()}, 4);
  }

  /// Clears the Gram matrices if the note that it returns asks for another round.
  static GramNote prepare_round(Context& context, const GramStates& own) {
    const GramNote note = own.gravest_note(context);
    if (note == GramNote::unresolved)
      run_items(context, EachValue<Scaled>{{own.grams(), own.grams(), 0}, own.batch()}, 4);
    return note;
  }

  static void project_out(Context& context, const Matrices& filters, const Matrices& x, const Matrices& y,
                          Index batch) {
    const ScratchScope scope(context);
    const Matrices amounts = scratch_matrices(context, x.type, batch, filters.rows, x.columns);
    multiply(context,
             {.left = filters.conjugate(), .right = x, .result = amounts, .batch = batch, .exact_terms = true});
    multiply(context, {.left = filters.transposed(),
                       .right = amounts,
                       .result = y,
                       .batch = batch,
                       .scale = -1,
                       .addend = x,
                       .exact_terms = true});
  }

  /// Hands over `x` less the components taken so far. Those of different rounds are not quite orthogonal, so a second
  /// projection takes out what the first leaves.
  void for_each_rest(Context& context, const GramStates& own, const Matrices& x,
                     FunctionRef<void(const BatchPiece&, const Matrices&)> visit) const {
    for_each_wide_piece(context, own, x, [&](const BatchPiece& piece, const Matrices& rest) {
      for (int i = 0; i < 2; ++i) project_out(context, own.part(piece.items).filters(), rest, rest, piece.items.size());
      visit(piece, rest);
    });
  }

  void add_rest(Context& context, const GramStates& own, const Matrices& x) const {
    for_each_rest(context, own, x,
                  [&](const BatchPiece& piece, const Matrices& rest) { own.part(piece.items).add(context, rest); });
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

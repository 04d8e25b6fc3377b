// Stacked correlations of many pairs. Each line is transformed once; at each frequency, the sum of the cross-spectra
// over the frames is one matrix product; and each pair is transformed back once.
#include "kernels/spectra/all_pairs.hpp"

#include <algorithm>

#include "base/parallel.hpp"
#include "kernels/fft/transform.hpp"
#include "kernels/levels/levels.hpp"
#include "kernels/matrix/product.hpp"
#include "kernels/runtime/items.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/shrinking.hpp"
#include "kernels/spectra/all_pairs_jobs.hpp"
#include "kernels/spectra/segment_cut.hpp"

namespace framepipe {
namespace fft {
namespace {

constexpr Order terms_adjacent{Role::sample, Role::vector, Role::frame};
constexpr Order vectors_adjacent{Role::frame, Role::sample, Role::vector};
/// The time of one term of one bin of a product, in the units of `transform_cost`.
constexpr double term_cost = 0.15;

Index bytes_of(Type type, const Shape& shape, const Order& order) {
  return span_bytes(pitched_view(nullptr, type, whole(shape), order));
}

/// What the operations share. Each segment of each frame is one term, and the terms are the frames of the spectra.
/// If lines have several segments, each bin of a vector is followed by the same bin of it as a source, without margins.
/// Complex data goes in as its conjugate, and each product comes out as that, so that forward transforms serve both
/// ways.
template <class T>
class Pairing {
 public:
  Pairing(const ArrayInfo& array, std::vector<Index> sources, SegmentCut cut)
      : array_(array),
        cut_(cut),
        segments_(cut.segments(array.shape.sample)),
        transform_(cut.size, array.type),
        sources_(std::move(sources)),
        zeroing_(fill_missing(spectra(), 0)) {
    std::vector<Complex<T>> factors;
    const double scale = 1 / (static_cast<double>(cut.size) * static_cast<double>(array.shape.frame));
    for (Index bin = 0; bin < transform_.bins(); ++bin) {
      // Without a margin before the vector, the negative lags would come last.
      const Complex<double> delay = root_of_unity<double>(segments_ == 1 ? bin * cut.margin % cut.size : 0, cut.size);
      factors.push_back(make_value<Complex<T>>(delay.re * scale, delay.im * scale));
    }
    factors_ = Table(std::move(factors));
    if (array.type.complex) conjugating_ = Table(std::vector(static_cast<std::size_t>(cut.size), Complex<T>{1, -1}));
  }

  const ArrayInfo& lines() const { return array_; }
  Index segments() const { return segments_; }
  Index spectra_per_term() const { return segments_ == 1 ? 1 : 2; }
  const Transform& transform() const { return transform_; }
  ArrayInfo spectra() const {
    return {{array_.shape.frame * segments_, array_.shape.vector, spectra_per_term() * transform_.bins()}, bin_type()};
  }
  ArrayInfo products() const { return {{sources_.size(), array_.shape.vector, transform_.bins()}, bin_type()}; }
  ArrayInfo correlations() const { return resized(products(), Role::sample, 2 * cut_.margin + 1, array_.type); }

  /// Whether each of these sources is the vector of its own number.
  bool in_order(Range sources) const {
    for (Index j = sources.begin; j < sources.end; ++j) {
      if (sources_.host()[j] != j) return false;
    }
    return true;
  }

  /// Transforms the same `segments` of each line of `in`.
  void forward(Context& context, View in, Range segments, const View& spectra) const {
    in.order = {Role::vector, Role::frame, Role::sample};  // Numbers the lines as those of the spectra.
    const Index hop = cut_.hop(array_.shape.sample);
    for (Index kind = 0; kind < spectra_per_term(); ++kind) {
      Segments<T> from = whole_lines<T>(in, Role::sample);
      const bool margins = segments_ > 1 && kind == 0;
      from.used = margins ? cut_.size : hop;
      from.first = segments.begin * hop - (margins ? cut_.margin : 0);
      from.hop = hop;
      from.count = segments.size();
      View first_terms = bins_of(spectra, kind);
      first_terms.box.frame = in.box.frame;
      first_terms.stride.frame *= segments.size();
      Segments<T> to = whole_lines<T>(first_terms, Role::sample);
      to.count = from.count;
      to.per_layer = 1;
      to.layer_stride = 2 * spectra.stride.frame;
      transform_.run<T>(
          context, SpectrumJob<T>{rows_of(from, from.count), from, to, 0, {.weights = context.table(conjugating_)}});
    }
  }

  /// The left factors of the products for some sources, in new scratch memory.
  View pack(Context& context, const View& spectra, Range sources) const {
    const View from = bins_of(spectra, spectra_per_term() - 1);
    const View packed = scratch_view(context, bin_type(), with_range(from.box, Role::vector, sources), terms_adjacent);
    sweep(context, PackSources<T>{{from.size(Role::sample), sources.size(), from.size(Role::frame)},
                                  frames_of<const Complex<T>>(from),
                                  context.table(sources_) + sources.begin,
                                  context.table(factors_) + from.box.sample.begin,
                                  frames_of<Complex<T>>(packed)});
    return packed;
  }

  void sum_terms(Context& context, const Call& call, const View& packed, const View& products) const {
    const View all = bins_of(call.in, 0);
    const Range vectors = products.box.vector;
    if (!call.missing) return multiply_terms(context, packed, of_vectors(all, vectors), products);

    // Only lines with no values are still missing. As zeros, they add nothing.
    for (Index first = vectors.begin; first < vectors.end; first += zeroed_vectors()) {
      const ScratchScope scope(context);
      const Range some{first, std::min(first + zeroed_vectors(), vectors.end)};
      const View zeroed = scratch_view(context, bin_type(), of_vectors(all, some).box, terms_adjacent);
      zeroing_->run(context, {of_vectors(all, some), zeroed, true});
      multiply_terms(context, packed, zeroed, of_vectors(products, some));
    }
    const ScratchScope scope(context);
    const Shape shape = products.shape();
    T* weights = context.scratch<T>(shape.frame * shape.vector);
    const Index* sources = context.table(sources_) + products.box.frame.begin;
    run_items(context, CountPairs<T>{frames_of<const Complex<T>>(all), sources, shape.frame, vectors, weights},
              all.size(Role::frame));
    sweep(context, WeighPairs<T>{{shape.frame, shape.sample, shape.vector}, frames_of<Complex<T>>(products), weights});
  }

  /// For `pack` and `sum_terms`.
  Index summing_bytes(Backend backend, const Shape& products) const {
    const Index terms = spectra().shape.frame;
    const Index copied = products.frame + std::min(products.vector, zeroed_vectors());
    return bytes_of(bin_type(), {terms, copied, products.sample}, terms_adjacent) +
           product_scratch_bytes(backend, bin_type(), products.sample, products.frame, products.vector, terms) +
           products.frame * products.vector * Index{sizeof(T)};
  }

  void backward(Context& context, const View& products, const View& correlations) const {
    const Segments<T> from = whole_lines<T>(products, Role::sample);
    const Segments<T> to = whole_lines<T>(correlations, Role::sample);
    if (array_.type.complex) return transform_.run<T>(context, SpectrumJob<T>{rows_of(from), from, to});
    transform_.run<T>(context, InverseJob<T>{rows_of(from), from, to, 1});
  }

 private:
  Type bin_type() const { return array_.type.as_complex(); }

  /// Few enough for their copy to take little room beside the spectra.
  Index zeroed_vectors() const { return round_up(ceil_div(array_.shape.vector, 8), 16); }
  static View of_vectors(const View& view, Range vectors) {
    return view.slice(with_range(view.box, Role::vector, vectors));
  }

  void multiply_terms(Context& context, const View& packed, const View& terms, const View& products) const {
    const ScratchScope scope(context);
    const auto by_bin = [&](const View& view, Role rows, Role columns, bool conjugated) {
      return Matrices{view.data,          view.type,         view.size(rows),
                      view.size(columns), view.stride[rows], view.stride[columns],
                      view.stride.sample, conjugated};
    };
    multiply(context, {.left = by_bin(packed, Role::vector, Role::frame, array_.type.complex),
                       .right = by_bin(terms, Role::frame, Role::vector, array_.type.complex),
                       .result = by_bin(products, Role::frame, Role::vector, false),
                       .batch = products.size(Role::sample)});
  }

  /// One of each term's spectra, numbered by its bins.
  View bins_of(View spectra, Index kind) const {
    spectra.data += kind * spectra.stride.sample * bin_type().bytes();
    spectra.box.sample = {spectra.box.sample.begin / spectra_per_term(), spectra.box.sample.end / spectra_per_term()};
    spectra.stride.sample *= spectra_per_term();
    return spectra;
  }

  ArrayInfo array_;
  SegmentCut cut_;
  Index segments_;
  Transform transform_;
  Table<Index> sources_;
  std::shared_ptr<const Operation> zeroing_;
  Table<Complex<T>> factors_;
  Table<Complex<T>> conjugating_;
};

template <class T>
using SharedPairing = std::shared_ptr<const Pairing<T>>;

template <class T>
class TermSpectra final : public Operation {
 public:
  TermSpectra(const SharedPairing<T>& pairing, double cost)
      : Operation("correlate_all", pairing->lines(), pairing->spectra(),
                  {.needs = {pairing->segments() == 1 ? Need::point : Need::margin, Need::point, Need::whole},
                   .bridging = Bridging{.restores = false},
                   .cost = cost,
                   .lines_wanted = 16}),
        pairing_(pairing) {}

  Box input_box(const Box& out) const override {
    const Index segments = pairing_->segments();
    return with_range(out, Role::frame, {out.frame.begin / segments, ceil_div(out.frame.end, segments)});
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return all_roles; }
  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return terms_adjacent; }
  Index scratch_bytes(Backend backend, const Shape& /*in*/, const Shape& out) const override {
    return pairing_->transform().scratch_bytes(backend, out.frame * out.vector);
  }

  void run(Context& context, const Call& call) const override {
    const Index segments = pairing_->segments();
    // A block may begin and end among the segments of a frame.
    for (Range left = call.out.box.frame; !left.empty();) {
      const Index frame = left.begin / segments;
      const Index first = left.begin % segments;
      const Range own{first, std::min(segments, first + left.size())};
      const Index frames = first == 0 ? std::max<Index>(left.size() / segments, 1) : 1;
      const Range terms{left.begin, left.begin + frames * own.size()};
      pairing_->forward(context, call.in.slice(with_range(call.in.box, Role::frame, {frame, frame + frames})), own,
                        call.out.slice(with_range(call.out.box, Role::frame, terms)));
      left.begin = terms.end;
    }
  }

 private:
  SharedPairing<T> pairing_;
};

/// An operation whose every frame, which is a source, needs all the terms of all vectors.
template <class T>
class TermSum : public Operation {
 public:
  TermSum(const SharedPairing<T>& pairing, const ArrayInfo& output, Need bins)
      : Operation("correlate_all", pairing->spectra(), output,
                  {.needs = {Need::margin, Need::whole, bins},
                   .mixes_roles = true,
                   .least_safe_input = least_to_square(output.type.scalar)}),
        pairing_(pairing) {}

  Box input_box(const Box& out) const final {
    const Index spread = pairing_->spectra_per_term();
    return with_range(whole(input().shape), Role::sample, {spread * out.sample.begin, spread * out.sample.end});
  }
  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const final { return terms_adjacent; }

 protected:
  const SharedPairing<T>& pairing() const { return pairing_; }

 private:
  SharedPairing<T> pairing_;
};

/// For spectra that do not fit in memory: the products of a few frequencies at a time.
template <class T>
class CrossSpectra final : public TermSum<T> {
 public:
  explicit CrossSpectra(const SharedPairing<T>& pairing) : TermSum<T>(pairing, pairing->products(), Need::margin) {}

  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return vectors_adjacent; }
  Index scratch_bytes(Backend backend, const Shape& /*in*/, const Shape& out) const override {
    return this->pairing()->summing_bytes(backend, out);
  }
  void run(Context& context, const Call& call) const override {
    this->pairing()->sum_terms(context, call, this->pairing()->pack(context, call.in, call.out.box.frame), call.out);
  }
};

template <class T>
class PairLags final : public Operation {
 public:
  explicit PairLags(const SharedPairing<T>& pairing)
      : Operation("correlate_all", pairing->products(), pairing->correlations(),
                  {.needs = {Need::point, Need::point, Need::whole}, .cost = 3, .lines_wanted = 16}),
        pairing_(pairing) {}

  Order input_order(Backend /*backend*/, const Order& /*at_hand*/) const override { return vectors_adjacent; }
  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return all_roles; }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return pairing_->transform().scratch_bytes(backend, in.frame * in.vector);
  }
  void run(Context& context, const Call& call) const override { pairing_->backward(context, call.in, call.out); }

 private:
  SharedPairing<T> pairing_;
};

/// Both of those, on a tile of pairs at a time. Of a pair and its reverse in one block, only one is computed.
template <class T>
class PairCorrelations final : public TermSum<T> {
 public:
  explicit PairCorrelations(const SharedPairing<T>& pairing)
      : TermSum<T>(pairing, pairing->correlations(), Need::whole) {}

  Order output_order(Backend /*backend*/, const Order& /*input*/) const override { return all_roles; }
  Operations decomposed() const override {
    return {std::make_shared<CrossSpectra<T>>(this->pairing()), std::make_shared<PairLags<T>>(this->pairing())};
  }
  Index scratch_bytes(Backend backend, const Shape& /*in*/, const Shape& out) const override {
    const Shape tile = tile_of(backend, out);
    return bytes_of(this->input().type, tile, vectors_adjacent) + this->pairing()->summing_bytes(backend, tile) +
           this->pairing()->transform().scratch_bytes(backend, tile.frame * tile.vector);
  }

  void run(Context& context, const Call& call) const override {
    const Pairing<T>& pairing = *this->pairing();
    const Shape tile = tile_of(context.backend(), call.out.shape());
    const Range block = call.out.box.frame;
    const bool mirrors = pairing.in_order(block);
    // From the last sources to the first, so that the reverses of their pairs are there when they are needed.
    for (Index first = block.begin + (block.size() - 1) / tile.frame * tile.frame; first >= block.begin;
         first -= tile.frame) {
      const ScratchScope scope(context);
      const Range sources{first, std::min(first + tile.frame, block.end)};
      const Range known = mirrors ? Range{sources.end, block.end} : Range{};
      const View packed = pairing.pack(context, call.in, sources);
      for (const Range unknown : {Range{0, known.begin}, Range{known.end, call.out.box.vector.end}}) {
        for (Index vector = unknown.begin; vector < unknown.end; vector += tile.vector) {
          const ScratchScope inner(context);
          const Box pairs{sources, {vector, std::min(vector + tile.vector, unknown.end)}, {0, tile.sample}};
          const View products = scratch_view(context, this->input().type, pairs, vectors_adjacent);
          pairing.sum_terms(context, call, packed, products);
          pairing.backward(context, products, call.out.slice(with_range(pairs, Role::sample, call.out.box.sample)));
        }
      }
      if (!known.empty()) mirror(context, call.out, sources, known);
    }
  }

 private:
  /// The sources, vectors and bins of the products that are held at once. They take no more room than the block.
  Shape tile_of(Backend backend, const Shape& out) const {
    const bool gpu = backend == Backend::cuda;
    const Index bins = this->pairing()->transform().bins();
    const Index most_bytes = gpu ? Index{1} << 30 : Index{thread_limit()} << 24;
    const Index bytes = std::min(most_bytes, count(out) * this->output().type.bytes());
    const Index pairs = std::max<Index>(bytes / (bins * this->input().type.bytes()), 1);
    const Index sources = std::min({out.frame, pairs, Index{gpu ? 64 : 32}});
    const Index vectors = pairs / sources;
    const Index unit = vectors >= 64 ? 64 : vectors >= 16 ? 16 : 1;
    return {sources, std::min(out.vector, vectors / unit * unit), bins};
  }

  static void mirror(Context& context, const View& out, Range sources, Range vectors) {
    for (Index part = 0; part < out.type.parts(); ++part) {
      const View values = out.type.complex ? part_view(out, part) : out;
      sweep(context, MirrorPairs<T>{{sources.size(), vectors.size(), out.size(Role::sample)},
                                    frames_of<const T>(values.slice({vectors, sources, out.box.sample})),
                                    frames_of<T>(values.slice({sources, vectors, out.box.sample})),
                                    part == 0 ? T{1} : T{-1}});
    }
  }
};

}  // namespace
}  // namespace fft

Operations correlate_pairs(const ArrayInfo& array, std::vector<Index> sources, Index max_lag) {
  const auto frames = static_cast<double>(array.shape.frame);
  const auto time_per_vector = [&](fft::SegmentCut cut) {
    const Index segments = cut.segments(array.shape.sample);
    const double terms = frames * static_cast<double>(segments);
    const double transform = fft::transform_cost(cut.size, array.type.complex);
    const auto bins = static_cast<double>(fft::Transform(cut.size, array.type).bins());
    return (segments == 1 ? 1 : 2) * terms * transform +
           static_cast<double>(sources.size()) * (fft::term_cost * terms * bins + transform);
  };
  const fft::SegmentCut cut = fft::quickest_cut(max_lag, [&](fft::SegmentCut candidate) {
    // Large spectra crowd out the result, so a cut must also be worth the room that they take.
    const Index segments = candidate.segments(array.shape.sample);
    const auto room = static_cast<double>((segments == 1 ? 1 : 2 * segments) * candidate.size);
    return time_per_vector(candidate) * room;
  });
  // The sums take a time that goes by their output, which no cost per input value can say. So the spectra bear it all.
  constexpr double units_per_copy = 6;
  const double cost = time_per_vector(cut) / (units_per_copy * frames * static_cast<double>(array.shape.sample));
  return with_precision(array.type.scalar, [&]<class T>(T) -> Operations {
    const auto pairing = std::make_shared<const fft::Pairing<T>>(array, std::move(sources), cut);
    return {std::make_shared<fft::TermSpectra<T>>(pairing, std::max(cost, 3.0)),
            std::make_shared<fft::PairCorrelations<T>>(pairing)};
  });
}

}  // namespace framepipe

#include "io/hdf5/storage/mapped.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/parallel.hpp"

namespace framepipe {
namespace {

/// A source that is thinned out is read in pieces of this size, with what lies between its points.
constexpr Index piece_bytes = Index{4} << 20;
constexpr Index cheap_gap = Index{64} << 10;

/// The dimensions of more than one point.
std::vector<std::size_t> long_dimensions(const Pattern& pattern) {
  std::vector<std::size_t> found;
  for (std::size_t d = 0; d < pattern.size(); ++d) {
    if (pattern[d].points > 1) found.push_back(d);
  }
  return found;
}

bool same_shape(const Pattern& a, const Pattern& b) {
  Dims first = points_of(a);
  Dims second = points_of(b);
  std::erase(first, 1);
  std::erase(second, 1);
  return first == second;
}

/// Points of a stripe that are `step` apart in number, and evenly spaced.
Stripe even_part(const Stripe& stripe, Index first, Index points, Index step) {
  return {stripe.at(first), points, points > 1 ? stripe.at(first + step) - stripe.at(first) : 1};
}

/// Cuts two stripes of equal length into evenly spaced parts: by block, or by place in the block, whichever is fewer.
std::vector<std::pair<Stripe, Stripe>> even_parts(const Stripe& a, const Stripe& b, const hdf5::Node& blamed) {
  const Index points = a.points;
  const auto run = [&](const Stripe& stripe) { return stripe.evenly_spaced() ? points : stripe.block; };
  const auto period = [](const Stripe& stripe) { return stripe.evenly_spaced() ? 1 : stripe.block; };
  const Index blocks = points / run(a) + points / run(b);
  const Index factor = period(a) / std::gcd(period(a), period(b));
  const Index places = factor <= blocks / period(b) ? factor * period(b) : blocks;
  require_few_pieces(static_cast<double>(places), blamed);
  std::vector<std::pair<Stripe, Stripe>> parts;
  const auto add = [&](Index first, Index length, Index step) {
    parts.emplace_back(even_part(a, first, length, step), even_part(b, first, length, step));
    return length;
  };
  if (places < blocks) {
    for (Index first = 0; first < std::min(places, points); ++first)
      add(first, ceil_div(points - first, places), places);
    return parts;
  }
  for (Index first = 0; first < points;) {
    first += add(first, std::min({points - first, run(a) - first % run(a), run(b) - first % run(b)}), 1);
  }
  return parts;
}

/// For patterns of the same shape.
void add_even_parts(const Pattern& target, const Pattern& source, const SharedReader& reader,
                    std::vector<MappedPart>& mappings, const hdf5::Node& blamed) {
  const auto first_point = [](Pattern pattern) {
    for (Stripe& stripe : pattern) stripe = {stripe.start};
    return pattern;
  };
  std::vector<MappedPart> pieces{{first_point(target), first_point(source), reader}};
  const std::vector<std::size_t> to = long_dimensions(target);
  const std::vector<std::size_t> from = long_dimensions(source);
  for (std::size_t k = 0; k < to.size(); ++k) {
    const auto parts = even_parts(target[to[k]], source[from[k]], blamed);
    require_few_pieces(static_cast<double>(mappings.size() + pieces.size() * parts.size()), blamed);
    std::vector<MappedPart> finer;
    for (MappedPart& piece : pieces) {
      for (const auto& part : parts) {
        std::tie(piece.target[to[k]], piece.source[from[k]]) = part;
        finer.push_back(piece);
      }
    }
    pieces = std::move(finer);
  }
  mappings.insert(mappings.end(), pieces.begin(), pieces.end());
}

/// The points of `pattern` that lie in `slab`, as a slab whose indices number the pattern's points.
Slab points_in(const Pattern& pattern, Slab slab) {
  for (std::size_t d = 0; d < slab.rank; ++d) {
    const Stripe& stripe = pattern[d];
    const Range range = slab[d].range;
    const Range points{stripe.points_below(range.begin), std::min(stripe.points_below(range.end), stripe.points)};
    if (points.empty()) return {nullptr, slab.item_bytes, 1};
    slab.data += (stripe.at(points.begin) - range.begin) * slab[d].stride;
    slab[d] = {points, slab[d].stride * stripe.stride};
  }
  return slab;
}

/// The reverse: the box around the numbered points, with the strides of `points`.
Slab box_around(const Pattern& pattern, Slab points) {
  for (std::size_t d = 0; d < points.rank; ++d) {
    points[d].range = {pattern[d].at(points[d].range.begin), pattern[d].at(points[d].range.end - 1) + 1};
  }
  return points;
}

/// Reads the numbered points of a pattern.
void read_points(const ArrayReader& array, const Pattern& pattern, const Slab& into) {
  if (box_around(pattern, into).values() == into.values()) return array.read(box_around(pattern, into));
  Slab spread = into;
  const Slab dense = box_around(pattern, into).packed(nullptr);
  for (std::size_t d = 0; d < into.rank; ++d) spread[d].stride = dense[d].stride * pattern[d].stride;
  const SlabGrid pieces = cut_by_storage(into, spread, piece_bytes, cheap_gap);
  parallel_for(pieces.size(), [&](Index i) {
    const Slab piece = pieces[i];
    const Buffer buffer(box_around(pattern, piece).bytes());
    const Slab box = box_around(pattern, piece).packed(buffer.data());
    array.read(box);
    copy_overlap(points_in(pattern, box), piece);
  });
}

class MappedReader final : public ArrayReader {
 public:
  MappedReader(ArrayFacts facts, std::vector<MappedPart> mappings, bool overlap, std::optional<Item> background,
               bool background_is_missing)
      : ArrayReader(std::move(facts)),
        mappings_(std::move(mappings)),
        overlap_(overlap),
        background_(background),
        background_is_missing_(background_is_missing) {}

  void read(const Slab& into) const override {
    if (background_) fill_slab(into, background_->data());
    std::vector<const MappedPart*> touched;
    for (const MappedPart& mapping : mappings_) {
      if (points_in(mapping.target, into).values() > 0) touched.push_back(&mapping);
    }
    parallel_ranges(std::ssize(touched), overlap_ ? std::ssize(touched) + 1 : 1, [&](Range numbers) {
      for (Index i = numbers.begin; i < numbers.end; ++i) read_part(*touched[static_cast<std::size_t>(i)], into);
    });
  }

  ReaderPointer mask() const override {
    if (!facts().incomplete) return ArrayReader::mask();
    std::vector<MappedPart> masks = mappings_;
    for (MappedPart& mapping : masks) mapping.reader = mapping.reader->mask();
    return std::make_unique<MappedReader>(mask_facts(facts()), std::move(masks), overlap_,
                                          background_is_missing_ ? unwritten_mark : Item{}, false);
  }

 private:
  static void read_part(const MappedPart& mapping, const Slab& into) {
    const Slab part = points_in(mapping.target, into);
    Slab wanted = dense_slab(part.data, into.item_bytes, Dims(mapping.source.size(), 1));
    const std::vector<std::size_t> from = long_dimensions(mapping.source);
    const std::vector<std::size_t> to = long_dimensions(mapping.target);
    for (std::size_t k = 0; k < from.size(); ++k) wanted[from[k]] = part[to[k]];
    read_points(*mapping.reader, mapping.source, wanted);
  }

  std::vector<MappedPart> mappings_;
  bool overlap_;
  std::optional<Item> background_;  ///< Absent if the mappings fill everything.
  bool background_is_missing_;
};

/// What one chunk of a mapping's source covers in the array. Empty if the source has no chunks.
Dims chunk_in_target(const MappedPart& mapping) {
  const Dims& held = mapping.reader->facts().chunk;
  if (held.empty()) return {};
  Dims chunk(mapping.target.size(), 1);
  const std::vector<std::size_t> from = long_dimensions(mapping.source);
  const std::vector<std::size_t> to = long_dimensions(mapping.target);
  for (std::size_t k = 0; k < from.size(); ++k) {
    const Stripe& source = mapping.source[from[k]];
    chunk[to[k]] = std::min(ceil_div(held[from[k]], source.stride), source.points) * mapping.target[to[k]].stride;
  }
  return chunk;
}

/// False only if it is certain that no two mappings fill the same point.
bool may_overlap(const std::vector<MappedPart>& mappings) {
  if (mappings.empty()) return false;
  // Sorted along the dimension in which they differ most, each is compared with few others.
  std::size_t along = 0;
  for (std::size_t d = 0, most = 0; d < mappings[0].target.size(); ++d) {
    std::set<Index> starts;
    for (const MappedPart& mapping : mappings) starts.insert(mapping.target[d].start);
    if (starts.size() > most) std::tie(along, most) = std::pair(d, starts.size());
  }
  std::vector<const Pattern*> sorted;
  sorted.reserve(mappings.size());
  for (const MappedPart& mapping : mappings) sorted.push_back(&mapping.target);
  std::sort(sorted.begin(), sorted.end(), [&](auto* a, auto* b) { return (*a)[along].start < (*b)[along].start; });
  const auto may_meet = [](const Stripe& a, const Stripe& b) {
    const Index common = std::gcd(a.points > 1 ? a.stride : 0, b.points > 1 ? b.stride : 0);
    return a.start < b.end() && b.start < a.end() && (common == 0 || (a.start - b.start) % common == 0);
  };
  for (auto a = sorted.begin(); a != sorted.end(); ++a) {
    for (auto b = a + 1; b != sorted.end() && (**b)[along].start < (**a)[along].end(); ++b) {
      if (std::equal((*a)->begin(), (*a)->end(), (*b)->begin(), may_meet)) return true;
    }
  }
  return false;
}

}  // namespace

void add_mappings(const Selection& target, const Dims& dims, const Selection& source, SharedReader reader,
                  std::vector<MappedPart>& mappings, const hdf5::Node& blamed) {
  const Index points = count_points(target);
  if (points == 0) return;
  if (target.size() == 1 && source.size() == 1 && same_shape(target[0], source[0])) {
    return add_even_parts(target[0], source[0], reader, mappings, blamed);
  }
  const Dims shape = target.size() == 1 ? points_of(target[0]) : Dims{points};
  std::vector<Range> runs = flat_runs(source, reader->facts().dims, blamed);
  reader = gather_array(std::move(reader), std::move(runs), shape);
  if (target.size() == 1) return add_even_parts(target[0], whole_pattern(shape), reader, mappings, blamed);
  Index done = 0;
  for (Range run : flat_runs(target, dims, blamed)) {
    while (!run.empty()) {
      const Slab row = first_box({run.begin, std::min(run.end, run.begin + dims.back())}, dims, 1);
      Pattern pattern = whole_pattern(row.dims());
      for (std::size_t d = 0; d < row.rank; ++d) pattern[d].start = row[d].range.begin;
      add_even_parts(pattern, {{done, row.values()}}, reader, mappings, blamed);
      done += row.values();
      run.begin += row.values();
    }
  }
}

ReaderPointer map_arrays(const Dims& dims, Type type, std::vector<MappedPart> mappings,
                         const std::optional<Item>& fill) {
  const bool overlap = may_overlap(mappings);
  ArrayFacts facts{dims, type};
  Index filled = 0;
  for (const MappedPart& mapping : mappings) {
    filled += product(points_of(mapping.target));
    facts.compressed = facts.compressed || mapping.reader->facts().compressed;
    facts.incomplete = facts.incomplete || mapping.reader->facts().incomplete;
    if (facts.chunk.empty()) facts.chunk = chunk_in_target(mapping);
  }
  const bool holes = overlap || filled < product(dims);
  facts.incomplete = facts.incomplete || (holes && !fill);
  return std::make_unique<MappedReader>(std::move(facts), std::move(mappings), overlap,
                                        holes ? std::optional(fill.value_or(Item{})) : std::nullopt, !fill);
}

}  // namespace framepipe

// Arrays made of several datasets.
#include <algorithm>

#include "base/parallel.hpp"
#include "io/array/reader.hpp"

namespace framepipe {
namespace {

constexpr Index task_bytes = Index{256} << 10;

ArrayFacts stacked_facts(const std::vector<ReaderPointer>& members) {
  // The longest member tells best how the stack is stored: a short one may be empty, or too small to compress.
  const auto shorter = [](const auto& a, const auto& b) { return a->facts().dims.back() < b->facts().dims.back(); };
  ArrayFacts facts = (*std::max_element(members.begin(), members.end(), shorter))->facts();
  facts.lengths.clear();
  facts.incomplete =
      std::any_of(members.begin(), members.end(), [](const auto& member) { return member->facts().incomplete; });
  const bool ragged = std::any_of(members.begin(), members.end(), [&](const ReaderPointer& member) {
    return member->facts().dims != facts.dims || !member->facts().lengths.empty();
  });
  for (std::size_t i = 0; ragged && i < members.size(); ++i) {
    const ArrayFacts& own = members[i]->facts();
    const Index rows = product(Dims(own.dims.begin(), own.dims.end() - 1));
    facts.lengths.insert(facts.lengths.end(), own.lengths.begin(), own.lengths.end());
    if (own.lengths.empty()) facts.lengths.insert(facts.lengths.end(), static_cast<std::size_t>(rows), own.dims.back());
  }
  facts.dims.insert(facts.dims.begin(), std::ssize(members));
  if (!facts.chunk.empty()) facts.chunk.insert(facts.chunk.begin(), 1);
  return facts;
}

class StackReader final : public ArrayReader {
 public:
  explicit StackReader(std::vector<ReaderPointer> members)
      : ArrayReader(stacked_facts(members)), members_(std::move(members)) {}

  void read(const Slab& into) const override {
    const Range wanted = into[0].range;
    const Index grain = std::max<Index>(task_bytes * wanted.size() / into.bytes(), 1);
    parallel_ranges(wanted.size(), grain, [&](Range numbers) {
      for (Index i = numbers.begin; i < numbers.end; ++i) {
        Slab part = into.layer(wanted.begin + i);
        const ArrayReader& member = *members_[static_cast<std::size_t>(wanted.begin + i)];
        const Index length = member.facts().dims.back();
        if (part[part.rank - 1].range.end > length) fill_slab(part);
        part.narrow(part.rank - 1, {0, length});
        if (part.values() > 0) member.read(part);
      }
    });
  }

  ReaderPointer mask() const override {
    std::vector<ReaderPointer> masks;
    masks.reserve(members_.size());
    for (const ReaderPointer& member : members_) masks.push_back(member->mask());
    return stack_arrays(std::move(masks));
  }

 private:
  std::vector<ReaderPointer> members_;
};

ArrayFacts paired_facts(ArrayFacts facts, const ArrayFacts& imaginary) {
  facts.incomplete = facts.incomplete || imaginary.incomplete;
  facts.type.complex = true;
  return facts;
}

class PairReader final : public ArrayReader {
 public:
  PairReader(ReaderPointer real, ReaderPointer imaginary)
      : ArrayReader(paired_facts(real->facts(), imaginary->facts())),
        real_(std::move(real)),
        imaginary_(std::move(imaginary)) {}

  void read(const Slab& into) const override {
    Slab part = into;
    part.item_bytes /= 2;
    real_->read(part);
    part.data += part.item_bytes;
    imaginary_->read(part);
  }

  ReaderPointer mask() const override { return pair_arrays(real_->mask(), imaginary_->mask()); }

 private:
  ReaderPointer real_;
  ReaderPointer imaginary_;
};

}  // namespace

ReaderPointer stack_arrays(std::vector<ReaderPointer> members) {
  return std::make_unique<StackReader>(std::move(members));
}

ReaderPointer pair_arrays(ReaderPointer real, ReaderPointer imaginary) {
  return std::make_unique<PairReader>(std::move(real), std::move(imaginary));
}

}  // namespace framepipe

#include "kernels/matrix/gram.hpp"

#include <algorithm>
#include <cstddef>

#include "kernels/copy/copy.hpp"
#include "kernels/matrix/tridiagonal.hpp"
#include "kernels/runtime/call.hpp"
#include "kernels/runtime/items.hpp"

namespace framepipe {
namespace {

void square(Context& context, const Matrices& x, const Matrices& result, Index batch) {
  multiply(context, {.left = x, .right = x.adjoint(), .result = result, .batch = batch, .lower = true});
}

/// Squares those of the float64 matrices again, scaled, whose squares have left the type's range.
std::vector<std::uint8_t> rescue(Context& context, const Matrices& x, const Matrices& squares, Index batch) {
  auto* traces = context.scratch<double>(batch);
  run_items(context, eigen::FindTraces{squares, batch, traces}, x.rows);
  std::vector<double> found(batch);
  context.download(found.data(), traces, batch * Index{sizeof(double)});
  std::vector<std::uint8_t> ranks;
  for (Index item = 0; item < batch; ++item) {
    const Size size = size_of_squares(found[item]);
    ranks.push_back(rank_of(size));
    if (size == Size::ordinary) continue;
    const ScratchScope scope(context);
    const Matrices scaled =
        dense_matrices(context.scratch<std::byte>(x.rows * x.columns * x.type.bytes()), x.type, x.rows, x.columns);
    run_items(context, EachValue<Scaled>{{scaled, x.item(item), scale_of<double>(size)}, 1}, 4);
    square(context, scaled, squares.item(item), 1);
  }
  return ranks;
}

}  // namespace

void GramStates::add(Context& context, const Matrices& x) const {
  const ScratchScope scope(context);
  const Matrices squares =
      dense_matrices(context.scratch<std::byte>(batch_ * size_ * size_ * wide().bytes()), wide(), size_, size_);
  square(context, x, squares, batch_);
  auto* ranks = context.scratch<std::uint8_t>(batch_);
  if (type_.scalar == Scalar::f32) {
    context.fill_bytes(ranks, rank_of(Size::ordinary), batch_);
  } else {
    context.upload(ranks, rescue(context, x, squares, batch_).data(), batch_);
  }
  run_items(context, EachValue<GramSum>{{grams(), headers(), squares, ranks}, batch_}, 8);
  run_items(context, RaiseRanks{headers(), ranks, batch_}, 1);
}

GramNote GramStates::gravest_note(Context& context) const {
  const ScratchScope scope(context);
  const View spread{data_ + offsetof(GramHeader, note), {Scalar::u8}, whole({1, 1, batch_}), {0, 0, bytes_each()}};
  const View packed = scratch_view(context, spread.type, spread.box, all_roles);
  copy_view(context, spread, packed);
  std::vector<GramNote> notes(batch_);
  context.download(notes.data(), packed.data, batch_);
  return std::ranges::max(notes);
}

Index GramStates::adding_scratch_bytes(Backend backend, Index columns) const {
  const auto slices = [&](Index batch) { return product_scratch_bytes(backend, wide(), batch, size_, size_, columns); };
  const Index rescuing = type_.scalar == Scalar::f64 ? size_ * columns * type_.bytes() + slices(1) : 0;
  return batch_ * (size_ * size_ * wide().bytes() + 16) + std::max(slices(batch_), rescuing);
}

}  // namespace framepipe

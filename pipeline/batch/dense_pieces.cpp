#include "pipeline/batch/dense_pieces.hpp"

#include <algorithm>
#include <memory>

#include "base/parallel.hpp"

namespace framepipe {

void transfer_densely(const View& view, Role role, Index origin, Transfer direction, bool in_order,
                      FunctionRef<void(const View&)> transfer) {
  const auto transfer_moved = [&](const View& dense) {
    Box box = dense.box;
    box[role] = {box[role].begin - origin, box[role].end - origin};
    transfer(dense_view(dense.data, dense.type, box, dense.order));
  };
  if (view.dense()) return transfer_moved(view);

  Shape piece;
  Index room = (in_order ? Index{8} << 20U : Index{512} << 10U) / view.type.bytes();
  for (auto fastest = view.order.rbegin(); fastest != view.order.rend(); ++fastest) {
    piece[*fastest] = std::min(view.size(*fastest), room);
    room /= piece[*fastest];
  }
  const Tiling pieces(view.box, piece, view.order);
  parallel_ranges(pieces.size(), in_order ? pieces.size() : 8, [&](Range numbers) {
    const auto buffer =
        std::make_unique_for_overwrite<std::byte[]>(static_cast<std::size_t>(count(piece) * view.type.bytes()));
    for (Index number = numbers.begin; number < numbers.end; ++number) {
      const View dense = dense_view(buffer.get(), view.type, pieces[number], view.order);
      if (direction == Transfer::write) copy_values(view, dense);
      transfer_moved(dense);
      if (direction == Transfer::read) copy_values(dense, view.slice(dense.box));
    }
  });
}

}  // namespace framepipe

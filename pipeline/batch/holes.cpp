#include "pipeline/batch/holes.hpp"

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "pipeline/batch/dense_pieces.hpp"

namespace framepipe {
namespace {

constexpr Index most_piece_bytes = Index{1} << 20;
constexpr int all_bits = 0xff;  // A NaN in every type.

}  // namespace

void mark_missing(const View& view) {
  transfer_densely(view, Role::sample, 0, Transfer::read, false, [](const View& piece) {
    std::memset(piece.data, all_bits, static_cast<std::size_t>(count(piece.box) * piece.type.bytes()));
  });
}

void write_missing(Sink& sink, Type type, const Order& order, const Box& box, Shape block) {
  if (count(box) == 0) return;
  // The runs beside a long hole may have been short, and their blocks with them.
  block.sample = std::max(block.sample, most_piece_bytes / type.bytes() / (block.frame * block.vector));
  for (const Role role : all_roles) block[role] = std::min(block[role], box[role].size());
  const Shape piece = run_shape(block, order, most_piece_bytes / type.bytes());
  std::vector<std::byte> values(static_cast<std::size_t>(count(piece) * type.bytes()), std::byte{all_bits});
  const Tiling blocks(box, block, order);
  for (Index i = 0; i < blocks.size(); ++i) {
    const Tiling pieces(blocks[i], piece, order);
    for (Index j = 0; j < pieces.size(); ++j) {
      check_interrupt();
      sink.write(dense_view(values.data(), type, pieces[j], order));
    }
  }
}

}  // namespace framepipe

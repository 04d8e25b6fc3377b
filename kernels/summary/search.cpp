#include "kernels/summary/search.hpp"

#include "kernels/runtime/items.hpp"

namespace framepipe {

void search_vectors(Context& context, const View& view, Magnitudes wanted, Index group, std::span<std::uint8_t> found) {
  const ScratchScope scope(context);
  auto* flags = context.scratch<std::uint8_t>(std::ssize(found));
  context.upload(flags, found.data(), std::ssize(found));
  with_precision(view.type.scalar, [&]<class T>(T) {
    run_items(context, search_in<T>(view, wanted, group, flags),
              std::min(VectorSearch<T>::stretch, view.size(Role::sample)));
  });
  context.download(found.data(), flags, std::ssize(found));
}

}  // namespace framepipe

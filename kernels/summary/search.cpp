#include "kernels/summary/search.hpp"

#include "kernels/runtime/items.hpp"

namespace framepipe {

void search_vectors(Context& context, const View& view, Magnitudes wanted, Index group, std::span<std::uint8_t> found) {
  const ScratchScope scope(context);
  auto* flags = context.scratch<std::uint8_t>(std::ssize(found));
  context.upload(flags, found.data(), std::ssize(found));
  with_precision(view.type.scalar, [&]<class T>(T) {
    VectorSearch<T> search{
        frames_of<const T>(view), view.type.parts(), wanted, view.box.vector.begin % group, group, flags};
    for (const Role role : all_roles) search.values.stride[role] *= search.parts;
    run_items(context, search, std::min(search.stretch, view.size(Role::sample)));
  });
  context.download(found.data(), flags, std::ssize(found));
}

}  // namespace framepipe

#include "kernels/summary/glance.hpp"

#include "kernels/runtime/items.hpp"

namespace framepipe {

Glance::Glance(Context& context, const View& view, Magnitudes wanted)
    : context_(context), found_(static_cast<std::size_t>(view.size(Role::vector))) {
  std::uint8_t* flags = FRAMEPIPE_ON_BACKEND(context, found_.data(), glance_flags_gpu(context));
  with_precision(view.type.scalar, [&]<class T>(T) {
    run_items(context, VectorGlance<T>{search_in<T>(view, wanted, 1, flags)}, view.size(Role::sample));
  });
  FRAMEPIPE_ON_BACKEND(context, void(), mark_glance_gpu(context));
}

std::vector<std::uint8_t> Glance::found() && {
  FRAMEPIPE_ON_BACKEND(context_, void(), collect_glance_gpu(context_, found_));
  return std::move(found_);
}

}  // namespace framepipe

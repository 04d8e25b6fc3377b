#include "io/array/layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace framepipe {
namespace {

/// A range of a role's flattened dimensions, taken apart into boxes.
std::vector<Slab> spread(const Slab& slab, const ArrayLayout& layout, Role role, Range range, Index stride) {
  const std::vector<std::size_t> dimensions = layout.dimensions_of(stored_role(role));
  if (dimensions.empty()) return {slab};
  const Index size = layout.shape()[role];
  std::vector<Slab> parts;
  for (Index at = range.begin; at < range.end;) {
    Slab part = slab;
    part.data += (at - range.begin) * stride;
    Index inner = size;
    Index taken = 0;
    for (const std::size_t d : dimensions) {
      const Range used = layout.used[d];
      inner /= used.size();
      const Index index = at / inner % used.size();
      // The box grows along the slowest dimension whose inner ones it can take whole.
      Index count = taken > 0 ? used.size() : 1;
      if (taken == 0 && at % inner == 0 && range.end - at >= inner) {
        count = std::min(used.size() - index, (range.end - at) / inner);
        taken = count * inner;
      }
      part[d] = {{used.begin + index, used.begin + index + count}, inner * stride};
    }
    parts.push_back(part);
    at += taken;
  }
  return parts;
}

}  // namespace

const std::vector<std::string>& stored_role_names() {
  static const std::vector<std::string> names{"frame", "vector", "sample", "complex"};
  return names;
}

std::string axes_text(const std::vector<StoredRole>& axes) {
  std::vector<std::string> names;
  names.reserve(axes.size());
  for (const StoredRole role : axes) names.push_back(stored_role_names().at(static_cast<std::size_t>(role)));
  return fmt::to_string(fmt::join(names, ","));
}

std::vector<StoredRole> parse_axes(const std::string& text) {
  std::vector<StoredRole> axes;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find(',', begin), text.size());
    const auto found =
        std::find(stored_role_names().begin(), stored_role_names().end(), text.substr(begin, end - begin));
    if (found == stored_role_names().end()) return {};
    axes.push_back(static_cast<StoredRole>(found - stored_role_names().begin()));
    begin = end + 1;
  }
  return axes;
}

std::vector<StoredRole> default_axes(std::size_t rank) {
  std::vector<StoredRole> axes(rank, StoredRole::frame);
  if (rank >= 1) axes[rank - 1] = StoredRole::sample;
  if (rank >= 2) axes[rank - 2] = StoredRole::vector;
  return axes;
}

ArrayLayout::ArrayLayout(std::vector<StoredRole> roles, const Dims& dims) : axes(std::move(roles)) {
  for (const Index size : dims) used.push_back({0, size});
}

ArrayLayout::ArrayLayout(std::vector<Dimension> dimensions) {
  if (dimensions.empty()) dimensions.push_back({Role::sample, 1});
  for (const Dimension& dimension : dimensions) {
    axes.push_back(stored_role(dimension.role));
    used.push_back({0, dimension.size});
  }
}

std::vector<std::size_t> ArrayLayout::dimensions_of(StoredRole role) const {
  std::vector<std::size_t> found;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (axes[d] == role) found.push_back(d);
  }
  return found;
}

Dims ArrayLayout::dims() const {
  Dims sizes;
  for (const Range& range : used) sizes.push_back(range.size());
  return sizes;
}

Shape ArrayLayout::shape() const {
  Shape result{1, 1, 1};
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (axes[d] != StoredRole::complex) result[static_cast<Role>(axes[d])] *= used[d].size();
  }
  return result;
}

std::vector<Dimension> ArrayLayout::signal_dimensions() const {
  std::vector<Dimension> dimensions;
  for (std::size_t d = 0; d < axes.size(); ++d) {
    if (axes[d] == StoredRole::frame) {
      dimensions.push_back({Role::frame, used[d].size()});
    } else if (axes[d] != StoredRole::complex && d == dimensions_of(axes[d]).back()) {
      dimensions.push_back({static_cast<Role>(axes[d]), shape()[static_cast<Role>(axes[d])]});
    }
  }
  return dimensions;
}

Shape ArrayLayout::chunk_shape(const Dims& chunk) const {
  Shape result{1, 1, 1};
  for (std::size_t d = 0; d < chunk.size(); ++d) {
    if (axes[d] == StoredRole::complex) continue;
    Index& size = result[static_cast<Role>(axes[d])];
    size *= size > 1 ? used[d].size() : std::min(chunk[d], used[d].size());
  }
  return result;
}

std::vector<Slab> ArrayLayout::slabs(const View& view) const {
  if (count(view.box) == 0) return {};
  Slab base{view.data, view.type.bytes(), axes.size()};
  for (const std::size_t d : dimensions_of(StoredRole::complex)) {
    base.item_bytes = bytes_of(view.type.scalar);
    base[d] = {{0, 2}, base.item_bytes};
  }
  std::vector<Slab> result{base};
  for (const Role role : all_roles) {
    std::vector<Slab> finer;
    for (const Slab& slab : result) {
      const std::vector<Slab> parts = spread(slab, *this, role, view.box[role], view.stride[role] * view.type.bytes());
      finer.insert(finer.end(), parts.begin(), parts.end());
    }
    result = std::move(finer);
  }
  return result;
}

}  // namespace framepipe

// Reads virtual datasets. HDF5 gives fill values for a source that it cannot open, so each is opened and checked here.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/parallel.hpp"
#include "io/array/reader.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/driver.hpp"
#include "io/hdf5/file.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;
using hdf5::own;

constexpr int deepest_nesting = 8;

/// A box of a source that fills a box of the virtual array.
struct Mapping {
  Slab target;
  Slab source;
  std::shared_ptr<const ArrayReader> reader;
};

/// The dimensions of more than one point. Those of a mapping's two boxes correspond in order.
std::vector<std::size_t> long_dimensions(const Slab& box) {
  std::vector<std::size_t> found;
  for (std::size_t d = 0; d < box.rank; ++d) {
    if (box[d].range.size() > 1) found.push_back(d);
  }
  return found;
}

bool same_shape(const Slab& a, const Slab& b) {
  Dims first = a.dims();
  Dims second = b.dims();
  std::erase(first, 1);
  std::erase(second, 1);
  return first == second;
}

class VirtualReader final : public ArrayReader {
 public:
  VirtualReader(ArrayFacts facts, std::vector<Mapping> mappings)
      : ArrayReader(std::move(facts)), mappings_(std::move(mappings)) {}

  void read(const Slab& into) const override {
    std::vector<const Mapping*> touched;
    for (const Mapping& mapping : mappings_) {
      if (into.within(mapping.target).values() > 0) touched.push_back(&mapping);
    }
    parallel_for(std::ssize(touched), [&](Index i) {
      const Mapping& mapping = *touched[static_cast<std::size_t>(i)];
      const Slab part = into.within(mapping.target);
      Slab source = mapping.source;
      source.data = part.data;
      const std::vector<std::size_t> from = long_dimensions(mapping.source);
      const std::vector<std::size_t> to = long_dimensions(mapping.target);
      for (std::size_t k = 0; k < from.size(); ++k) {
        const Slab::Extent& wanted = part[to[k]];
        const Index shift = mapping.source[from[k]].range.begin - mapping.target[to[k]].range.begin;
        source[from[k]] = {{wanted.range.begin + shift, wanted.range.end + shift}, wanted.stride};
      }
      mapping.reader->read(source);
    });
  }

 private:
  std::vector<Mapping> mappings_;
};

struct Selection {
  Slab bounds;
  Index values = 0;
  bool is_box() const { return values == bounds.values(); }
};

/// Nothing for a selection without an end, or of another rank.
std::optional<Selection> measure(const hdf5::Handle& space, const Dims& dims, Index item_bytes) {
  if (H5Sget_select_type(space) == H5S_SEL_ALL) return Selection{dense_slab(nullptr, item_bytes, dims), product(dims)};
  std::vector<hsize_t> first(dims.size());
  std::vector<hsize_t> last(dims.size());
  if (H5Sget_simple_extent_ndims(space) != static_cast<int>(dims.size()) ||
      H5Sget_select_bounds(space, first.data(), last.data()) < 0) {
    return std::nullopt;
  }
  Selection selection{{nullptr, item_bytes, dims.size()}, H5Sget_select_npoints(space)};
  for (std::size_t d = 0; d < dims.size(); ++d) {
    if (last[d] >= hsize_t{1} << 56U) return std::nullopt;
    selection.bounds[d].range = {static_cast<Index>(first[d]), static_cast<Index>(last[d]) + 1};
  }
  return selection;
}

bool fits(const Slab& box, const Dims& dims) {
  for (std::size_t d = 0; d < box.rank; ++d) {
    if (box[d].range.end > dims[d]) return false;
  }
  return true;
}

/// Whether the boxes lie one after the other along some dimension.
bool apart(const std::vector<Mapping>& mappings, std::size_t rank) {
  for (std::size_t d = 0; d < rank; ++d) {
    std::vector<std::pair<Index, Index>> ranges;
    ranges.reserve(mappings.size());
    for (const Mapping& mapping : mappings)
      ranges.emplace_back(mapping.target[d].range.begin, mapping.target[d].range.end);
    std::sort(ranges.begin(), ranges.end());
    const auto overlap = [](const auto& a, const auto& b) { return a.second > b.first; };
    if (std::adjacent_find(ranges.begin(), ranges.end(), overlap) == ranges.end()) return true;
  }
  return false;
}

class Sources {
 public:
  Sources(const Node& dataset, ReadContext& context)
      : dataset_(dataset), holder_(hdf5::path_holding(dataset)), context_(context) {}

  std::shared_ptr<const ArrayReader> open(const std::string& file, const std::string& name) {
    std::shared_ptr<const ArrayReader>& reader = readers_[{file, name}];
    if (reader) return reader;
    const std::string path = file == "." ? holder_ : find_beside(holder_, file);
    if (::access(path.c_str(), F_OK) != 0) {
      dataset_.fail(fmt::format("is a virtual dataset whose source {} is missing. Put that file back.", path));
    }
    const Node source = hdf5::open_file(path)[name];
    if (!source.is_dataset()) {
      dataset_.fail(fmt::format("is a virtual dataset whose source {} in {} is missing. Restore it.", name, path));
    }
    if (++context_.virtual_depth > deepest_nesting) dataset_.fail("is a virtual dataset that refers to itself.");
    reader = open_array(source, context_);
    --context_.virtual_depth;
    return reader;
  }

 private:
  const Node& dataset_;
  std::string holder_;
  ReadContext& context_;
  std::map<std::pair<std::string, std::string>, std::shared_ptr<const ArrayReader>> readers_;
};

/// The name of a source. "%b" counts the sources of a mapping without an end; HDF5 stops at the first absent one.
std::string source_name(decltype(H5Pget_virtual_filename) get, const hdf5::Handle& creation, std::size_t index,
                        const Node& dataset) {
  std::string name(static_cast<std::size_t>(check(get(creation, index, nullptr, 0), dataset)), '\0');
  check(get(creation, index, name.data(), name.size() + 1), dataset);
  for (std::size_t at = name.find('%'); at != std::string::npos; at = name.find('%', at + 1)) {
    name.replace(at, 2, name[at + 1] == 'b' ? "0" : "%");
  }
  return name;
}

}  // namespace

ReaderPointer open_virtual(const Node& dataset, const hdf5::StoredType& type, ReadContext& context) {
  const hdf5::Lock lock;
  const hdf5::Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  ArrayFacts facts{dataset.dims(), type.type};
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count), dataset);
  Sources sources(dataset, context);
  std::vector<Mapping> mappings;
  Index covered = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const std::string file = source_name(H5Pget_virtual_filename, creation, i, dataset);
    const auto reader = sources.open(file, source_name(H5Pget_virtual_dsetname, creation, i, dataset));
    const ArrayFacts& held = reader->facts();
    const auto target = measure(own(H5Pget_virtual_vspace(creation, i), dataset), facts.dims, type.type.bytes());
    if (!target) {
      covered = product(facts.dims);
      continue;
    }
    const auto source = measure(own(H5Pget_virtual_srcspace(creation, i), dataset), held.dims, type.type.bytes());
    if (!source || !fits(source->bounds, held.dims) || source->values != target->values) {
      dataset.fail(
          fmt::format("is a virtual dataset whose source {} has another shape ({}) than it expects. Restore "
                      "that file, or make the virtual dataset anew.",
                      file, to_string(held.dims)));
    }
    covered += target->values;
    facts.compressed = facts.compressed || held.compressed;
    if (held.chunk.size() == facts.dims.size()) facts.chunk = held.chunk;
    if (target->is_box() && source->is_box() && same_shape(target->bounds, source->bounds) && held.type == type.type &&
        held.lengths.empty()) {
      mappings.push_back({target->bounds, source->bounds, reader});
    }
  }
  if (covered < product(facts.dims)) {
    context.notes.push_back(
        fmt::format("{} values of the virtual dataset {} have no source, and read as its fill value",
                    product(facts.dims) - covered, dataset.path()));
  }
  if (mappings.size() < count || covered != product(facts.dims) || !apart(mappings, facts.dims.size())) {
    return open_through_library(dataset, type);
  }
  return std::make_unique<VirtualReader>(std::move(facts), std::move(mappings));
}

}  // namespace framepipe

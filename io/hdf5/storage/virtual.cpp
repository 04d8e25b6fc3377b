// Opens virtual datasets. HDF5 gives fill values for a source that it cannot open, and ends a numbered series at the
// first absent one, all in silence. So the sources are found, checked and read here.
#include <fmt/core.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "base/error.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/file_finder.hpp"
#include "io/hdf5/storage/mapped.hpp"
#include "io/hdf5/storage/storage.hpp"
#include "io/hdf5/vfd.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Node;
using hdf5::own;

constexpr int deepest_nesting = 8;

/// The name of a source's file or dataset. In a numbered series, "%b" stands for the number.
class SourceName {
 public:
  SourceName(decltype(H5Pget_virtual_filename) get, const hdf5::Handle& creation, std::size_t index,
             const Node& dataset) {
    std::string name(static_cast<std::size_t>(check(get(creation, index, nullptr, 0), dataset)), '\0');
    check(get(creation, index, name.data(), name.size() + 1), dataset);
    for (std::size_t i = 0; i < name.size(); ++i) {
      if (name[i] == '%' && name[++i] == 'b') {
        parts_.emplace_back();
      } else {
        parts_.back() += name[i];
      }
    }
  }

  std::string operator()(Index number) const { return fmt::to_string(fmt::join(parts_, std::to_string(number))); }
  bool numbered() const { return parts_.size() > 1; }
  bool last_part_numbered() const { return numbered() && parts_.back().find('/') == std::string::npos; }
  /// What comes before the number.
  const std::string& head() const { return parts_.front(); }

 private:
  std::vector<std::string> parts_{""};
};

/// Adds the number that follows the last part of `head` in `name`, if there is one.
void add_number(const std::string& head, const std::string& name, std::set<Index>& numbers) {
  const std::string start = head.substr(head.rfind('/') + 1);
  Index number = 0;
  if (name.starts_with(start) &&
      std::from_chars(name.data() + start.size(), name.data() + name.size(), number).ec == std::errc()) {
    numbers.insert(number);
  }
}

/// A selection of a source, and the one of the virtual array that it fills.
struct Link {
  Selection target;
  Selection source;
  SharedReader reader;
};

class Sources {
 public:
  Sources(const Node& dataset, Type type, StorageContext& context)
      : dataset_(dataset), dims_(dataset.dims()), type_(type), context_(context), finder_(dataset, "HDF5_VDS_PREFIX") {}

  void add_mapping(const hdf5::Handle& creation, std::size_t index) {
    const SourceName file(H5Pget_virtual_filename, creation, index, dataset_);
    const SourceName name(H5Pget_virtual_dsetname, creation, index, dataset_);
    const hdf5::Handle space = own(H5Pget_virtual_srcspace(creation, index), dataset_);
    Selection target = read_selection(own(H5Pget_virtual_vspace(creation, index), dataset_), dims_, dataset_);
    Stripe* endless = endless_stripe(target);
    if (endless != nullptr && target[0].size() == dims_.size())
      growing_.insert(static_cast<std::size_t>(endless - target[0].data()));
    if (endless == nullptr || (!file.numbered() && !name.numbered())) {
      if (!target.empty()) add_link(target, space, file(0) == "." ? "." : finder_.require(file(0)), name(0));
      return;
    }
    const Stripe blocks = *endless;
    for (Index number = 0; const std::string& path : numbered_files(file, name)) {
      *endless = {blocks.at(number * blocks.block), blocks.block};
      add_link(target, space, path, name(number++));
    }
  }

  /// Where a mapping has no end, the array is as long as its sources make it.
  Dims dims() const {
    Dims dims = dims_;
    for (const std::size_t d : growing_) {
      dims[d] = 0;
      for (const Link& link : links_) {
        for (const Pattern& pattern : link.target) dims[d] = std::max(dims[d], pattern.at(d).end());
      }
    }
    return hdf5::dims_of_space(hdf5::make_space(dims), dataset_);
  }

  const std::vector<Link>& links() const { return links_; }

 private:
  Node root_of(const std::string& path) const {
    return hdf5::open_file(path == "." ? hdf5::path_holding(dataset_) : path);
  }

  /// The file of each source of a series, which ends where they do. Throws if it has a hole.
  std::vector<std::string> numbered_files(const SourceName& file, const SourceName& name) {
    // Another recording's parts in the current folder must not lengthen this one.
    bool in_current_folder = true;
    const auto find = [&](Index number) -> std::optional<FileFinder::Place> {
      if (file(number) == ".") return FileFinder::Place{"."};
      return finder_.find(file(number), [&](const FileFinder::Place& place) {
        return (in_current_folder || !place.in_current_folder) &&
               (!place.by_last_part || !file.numbered() || file.last_part_numbered());
      });
    };
    const auto exists = [&](Index number) {
      const auto place = find(number);
      return place && (file.numbered() || root_of(place->path)[name(number)]);
    };
    const auto require = [&](Index number) {
      return file(number) == "." ? "." : finder_.require(file(number), find(number));
    };

    std::vector<std::string> paths{require(0)};
    in_current_folder = find(0).value_or(FileFinder::Place{}).in_current_folder;
    // While it is open, the one file of a series of datasets is not opened anew for each.
    const Node first = root_of(paths[0]);
    while (exists(std::ssize(paths))) paths.push_back(require(std::ssize(paths)));
    const std::set<Index> numbers = file.numbered() ? numbers_of_files(file) : numbers_of_datasets(first, name);
    if (std::any_of(numbers.upper_bound(std::ssize(paths)), numbers.end(), exists)) {
      paths.push_back(require(std::ssize(paths)));  // This fails, or else opening it does.
    }
    return paths;
  }

  std::set<Index> numbers_of_files(const SourceName& file) const {
    std::set<Index> numbers;
    for (const FileFinder::Place& place : finder_.places(file.head() + "0")) {
      std::error_code unlisted;
      std::filesystem::directory_iterator entry(folder_of(place.path), unlisted);
      for (; entry != end(entry); entry.increment(unlisted)) add_number(file.head(), entry->path().filename(), numbers);
    }
    return numbers;
  }

  static std::set<Index> numbers_of_datasets(const Node& root, const SourceName& name) {
    std::set<Index> numbers;
    for (const std::string& child : root[folder_of(name.head() + "0")].child_names())
      add_number(name.head(), child, numbers);
    return numbers;
  }

  SharedReader open(const std::string& path, const std::string& name) {
    SharedReader& reader = readers_[{path, name}];
    if (reader) return reader;
    check_interrupt();
    const Node root = root_of(path);
    const Node source = root[name];
    const auto refuse = [&](const char* problem) {
      dataset_.fail(
          fmt::format("is a virtual dataset whose source {} in {} {}. Restore it.", name, root.file(), problem));
    };
    if (!source.is_dataset()) refuse("is missing");
    if (++context_.virtual_depth > deepest_nesting) dataset_.fail("is a virtual dataset that refers to itself.");
    reader = open_array(source, context_);
    --context_.virtual_depth;
    if (reader->facts().type.complex != type_.complex || !reader->facts().lengths.empty())
      refuse("has another kind of values");
    return reader = convert_array(reader, type_.scalar);
  }

  void add_link(const Selection& target, const hdf5::Handle& space, const std::string& path, const std::string& name) {
    Link link{target, {}, open(path, name)};
    const Dims& held = link.reader->facts().dims;
    link.source = read_selection(space, held, dataset_);
    Stripe* from = endless_stripe(link.source);
    Stripe* to = endless_stripe(link.target);
    if (from != nullptr && to != nullptr && link.source[0].size() == held.size()) {
      to->points = from->points = from->points_below(held[static_cast<std::size_t>(from - link.source[0].data())]);
    }
    if (!lies_within(link.source, held) || count_points(link.source) != count_points(link.target)) {
      dataset_.fail(
          fmt::format("is a virtual dataset whose source {} in {} has another shape ({}) than it expects. Restore "
                      "that file, or make the virtual dataset anew.",
                      name, root_of(path).file(), to_string(held)));
    }
    links_.push_back(std::move(link));
  }

  const Node& dataset_;
  Dims dims_;
  Type type_;
  StorageContext& context_;
  FileFinder finder_;
  std::map<std::pair<std::string, std::string>, SharedReader> readers_;
  std::vector<Link> links_;
  std::set<std::size_t> growing_;  ///< The dimensions in which a mapping has no end.
};

}  // namespace

ReaderPointer open_virtual(const Node& dataset, const hdf5::StoredType& type, StorageContext& context) {
  const hdf5::Lock lock;
  const hdf5::Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  std::size_t count = 0;
  check(H5Pget_virtual_count(creation, &count), dataset);
  Sources sources(dataset, type.type, context);
  for (std::size_t i = 0; i < count; ++i) sources.add_mapping(creation, i);

  const Dims dims = sources.dims();
  std::vector<MappedPart> mappings;
  Index filled = 0;
  for (const Link& link : sources.links()) {
    if (!lies_within(link.target, dims)) dataset.fail("maps a source beyond its own shape. The file is damaged.");
    add_mappings(link.target, dims, link.source, link.reader, mappings, dataset);
    filled += count_points(link.target);
  }
  const std::optional<Item> fill = fill_value_of(dataset, type);
  if (filled < product(dims)) {
    context.shared.notes.push_back(fmt::format("some values of the virtual dataset {} have no source, and read {}",
                                               dataset.path(), fate_of_unwritten(fill.has_value())));
  }
  return map_arrays(dims, type.type, std::move(mappings), fill);
}

}  // namespace framepipe

// Zarr stores of version 2 and 3, with xarray's conventions. The input is a group, or an array in one or by itself.
#include "io/drivers/driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/zarr/axes.hpp"
#include "io/drivers/zarr/reader.hpp"
#include "io/json_attributes.hpp"

namespace framepipe {
namespace {

constexpr int deepest_group = 16;
constexpr Index most_named_values = Index{1} << 26;

std::string without_last_slashes(const std::string& path) { return path.substr(0, path.find_last_not_of('/') + 1); }

/// The arrays of numbers in a store.
struct Contents {
  Datasets datasets;
  std::set<std::string> helpers;  ///< Coordinates and flags, which only describe others.

  explicit Contents(const std::string& root) {
    add(without_last_slashes(root), "", 0);
    datasets = largest_first(std::move(datasets));
  }

 private:
  void add(const std::string& root, const std::string& path, int depth) {
    check_interrupt();
    WatchedFiles unwatched;
    const zarr::Node node = zarr::read_node(root + path, unwatched);
    if (node.array) add_array(*node.array, path.empty() ? "/" : path);
    std::error_code unknown;
    if (!node.is_group || depth == deepest_group || (depth > 0 && std::filesystem::is_symlink(root + path, unknown)))
      return;
    for (const std::string& name : zarr::members_of(root + path))
      add(root, fmt::format("{}/{}", path, name), depth + 1);
  }

  void add_array(const zarr::Array& array, const std::string& path) {
    datasets.push_back({path, array.shape, name_of(array.stored.type)});
    const std::string group = path.substr(0, path.rfind('/') + 1);
    for (const std::string& name : array.dimensions) helpers.insert(group + name);
    for (const char* key : {"coordinates", "bounds", "ancillary_variables"}) {
      std::istringstream names(text_in(*array.attributes, key));
      for (std::string name; names >> name;) helpers.insert(group + name);
    }
    if (text_in(*array.attributes, "dtype") == "bool" || !array.time_units.empty()) helpers.insert(path);
  }
};

/// Its path in the store.
std::string choose_samples(const std::string& root, const zarr::Node& top, const std::string& wanted) {
  if (!wanted.empty()) {
    const Datasets all = Contents(root).datasets;
    return all[named_dataset(root, all, wanted)].path;
  }
  if (number_in(*top.attributes, "framepipe_format") && zarr::is_node(root + "/data")) return "/data";
  const Contents contents(root);
  Datasets candidates = contents.datasets;
  std::erase_if(candidates, [&](const DatasetSummary& each) { return contents.helpers.contains(each.path); });
  if (candidates.empty()) candidates = contents.datasets;
  require_clear_leader(root, candidates);
  return candidates[0].path;
}

void describe_values(const zarr::Array& array, const std::string& origin, claims::Description& found) {
  const nlohmann::json& about = *array.attributes;
  found.is_unsigned = lower_case(text_in(about, "_Unsigned")) == "true";
  for (const char* key : {"units", "unit"}) found.set_unit(text_in(about, key), origin + key);
  found.set_calibration({number_in(about, "scale_factor").value_or(1)}, {number_in(about, "add_offset").value_or(0)},
                        origin + "scale_factor, add_offset");
  for (const auto& [marker, key] : array.markers) {
    found.add_marker(found.is_unsigned ? as_unsigned(array.stored.type.scalar, marker) : marker, origin + key);
  }
}

class ZarrInput final : public ArrayInput {
 public:
  ZarrInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const std::string root = without_last_slashes(path);
    if (!zarr::is_node(root)) {
      throw RunError(
          path +
          ": is no Zarr store, as it lacks zarr.json, .zgroup and .zarray. Copy it again, with its hidden files.");
    }
    const zarr::Node top = zarr::read_node(root, context().files);
    const std::string name = choose_samples(root, top, options.dataset);
    const std::optional<zarr::Array> array = zarr::read_node(without_last_slashes(root + name), context().files).array;
    if (!array) throw RunError(fmt::format("{}: {} holds no numbers. Set input.dataset.", path, printable(name)));
    ReaderPointer samples = zarr::open_array(*array, context().cache);

    claims::Description found(array->shape, 1, options);
    if (const Index absent = zarr::watch_chunks(*array, context().files); absent > 0) {
      found.notes.push_back(fmt::format("{} chunks of {} have no file, and are read as its fill_value", absent, name));
    }
    describe_values(*array, printable(name) + "@", found);
    found.signal.history = texts_of(member(*top.attributes, "framepipe_history"));
    const std::string group = folder_of(name == "/" ? real_path(root) : array->folder);
    zarr::describe_axes(*array, zarr::is_node(group) ? group : "", context().files, found);
    adopt("zarr", name, std::move(samples), found);
  }
};

StoredValue read_zarr_value(const std::string& path, const ValueLocation& location) {
  const std::string root = without_last_slashes(path);
  const std::string folder = without_last_slashes(root + "/" + location.object);
  const auto refuse = [&](const std::string& problem) {
    throw UsageError(fmt::format("{}: {} {}. Check its name.", path, printable(location.object), printable(problem)));
  };
  if (!zarr::is_node(folder)) refuse("is not in the store");
  WatchedFiles files;
  const zarr::Node node = zarr::read_node(folder, files);
  StoredValue value;
  if (!location.attribute.empty()) {
    const nlohmann::json& stated = member(*node.attributes, location.attribute);
    const std::string text = text_in(*node.attributes, location.attribute);
    value.numbers = numbers_of(stated);
    if (value.numbers.empty()) value.texts = text.empty() ? texts_of(stated) : std::vector{text};
    const Index size = std::ssize(value.numbers) + std::ssize(value.texts);
    if (size == 0) refuse("has no attribute " + location.attribute);
    if (size > 1) value.shape = {size};
  } else if (node.array && !node.array->stored.type.complex && product(node.array->shape) <= most_named_values) {
    const nlohmann::json& about = *node.attributes;
    ChunkCache cache;
    zarr::watch_chunks(*node.array, files);
    value.shape = node.array->shape;
    value.numbers =
        zarr::read_numbers(*node.array, *zarr::open_array(*node.array, cache), dense_slab(nullptr, 1, value.shape));
    const double scale = number_in(about, "scale_factor").value_or(1);
    const double offset = number_in(about, "add_offset").value_or(0);
    for (double& number : value.numbers) number = number * scale + offset;
    value.unit = text_in(about, "units");
  } else {
    refuse("is no small array of real numbers");
  }
  value.files = files.besides("");
  return value;
}

}  // namespace

const Driver& zarr_driver() {
  static const Driver driver{
      .suffixes = {".zarr"},
      .probe =
          [](const Candidate& file) { return file.is_folder && (file.suffix == ".zarr" || zarr::is_node(file.path)); },
      .open = open_as<ZarrInput>,
      .read_value = read_zarr_value,
      .list_datasets = [](const std::string& path) { return Contents(path).datasets; }};
  return driver;
}

}  // namespace framepipe

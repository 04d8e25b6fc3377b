// National Instruments' TDMS: groups of channels, whose values are appended in segments.
#include "io/drivers/driver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/companions.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/tdms/properties.hpp"
#include "io/drivers/tdms/reader.hpp"

namespace framepipe {
namespace {

using tdms::Object;

/// The .tdms_index beside a file repeats its metadata.
std::string samples_path(const std::string& path) {
  return suffix_of(path) == ".tdms_index" ? require_companion(path, {".tdms"}, "the samples") : path;
}

std::vector<const Object*> with_numbers(const Object& group) {
  std::vector<const Object*> channels(group.children.begin(), group.children.end());
  std::erase_if(channels, [](const Object* channel) { return channel->values == 0; });
  return channels;
}

/// Null if `name` is no "GROUP" or "GROUP/CHANNEL". Either may hold slashes.
const Object* object_named(const Object& parent, std::string_view name) {
  for (const Object* child : parent.children) {
    if (child->name == name) return child;
  }
  for (const Object* child : parent.children) {
    if (!name.starts_with(child->name + "/")) continue;
    if (const Object* found = object_named(*child, name.substr(child->name.size() + 1))) return found;
  }
  return nullptr;
}

Datasets groups_of(const Object& root) {
  Datasets groups;
  for (const Object* group : root.children) {
    const std::vector<const Object*> channels = with_numbers(*group);
    if (channels.empty()) continue;
    groups.push_back({group->name,
                      {std::ssize(channels), std::ranges::max(channels, {}, &Object::values)->values},
                      name_of(channels[0]->index->type.value_or(Type{}))});
  }
  return groups;
}

class TdmsInput final : public ArrayInput {
 public:
  TdmsInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(samples_path(path));
    const tdms::Contents contents(file);
    std::string name;
    const std::vector<const Object*> channels = choose(contents.metadata.root(), name);
    for (const Object* channel : channels) {
      if (!channel->index->combined) continue;
      refuse_unsupported(path, fmt::format("the DAQmx channel {}, which has several scalers,", channel->name),
                         "Set input.dataset to another GROUP/CHANNEL.");
    }
    tdms::Channels array = channel_array(file, contents.lanes.at(channels[0]->parent), channels, context().cache);
    if (!array.reader->facts().lengths.empty()) {
      context().notes.emplace_back("the channels differ in length, so the shorter ones end in missing values");
    }
    claims::Description found(array.reader->facts().dims, 1, options);
    found.set_axes(array.time_major ? std::vector{StoredRole::sample, StoredRole::vector} : default_axes(2));
    describe_channels(channels, found);
    found.settle();
    InputFacts& facts = adopt("tdms", name, std::move(array.reader), found);
    if (contents.cut.empty()) return;
    facts.truncation = fmt::format("the file is truncated: {}. Its whole rows are read", contents.cut);
  }

 private:
  /// The channels that `input.dataset` stands for, and their `name`.
  std::vector<const Object*> choose(const Object& root, std::string& name) {
    name = options().dataset;
    if (const Object* channel = object_named(root, name); channel != nullptr && channel->values > 0) return {channel};
    const Datasets groups = groups_of(root);
    name = groups[wanted_or_first(path(), groups, name, context().notes)].path;
    const Object& group = *object_named(root, name);
    std::vector<const Object*> channels = with_numbers(group);
    if (const auto empty = std::ranges::find(group.children, 0, &Object::values); empty != group.children.end()) {
      context().notes.push_back(fmt::format("leaving out {} channels that hold no numbers, such as {}",
                                            group.children.size() - channels.size(), (*empty)->name));
    }
    return channels;
  }
};

/// A property stands for an attribute.
StoredValue read_property(const std::string& path, const ValueLocation& location) {
  WatchedFiles files;
  const tdms::Contents contents(files.open(samples_path(path)));
  const Object& root = contents.metadata.root();
  const Object* owner = location.object == "/" ? &root : object_named(root, location.object);
  const tdms::Property* property = owner == nullptr ? nullptr : owner->find(location.attribute);
  if (property == nullptr) {
    throw UsageError(
        fmt::format("{}: has no property '{}' of {}. A value from TDMS is {{attribute: NAME}}, with `of: GROUP` or "
                    "`of: GROUP/CHANNEL` unless it is the file's.",
                    path, printable(location.attribute), printable(location.object)));
  }
  StoredValue value{.files = files.besides("")};
  if (const auto number = owner->number(location.attribute)) value.numbers = {*number};
  if (const auto time = owner->time(location.attribute)) value.texts = {format_time(*time)};
  if (const std::string text = owner->text(location.attribute); !text.empty()) value.texts = {text};
  return value;
}

Datasets list_groups(const std::string& path) {
  WatchedFiles files;
  return largest_first(groups_of(tdms::Contents(files.open(samples_path(path))).metadata.root()));
}

bool is_tdms(const Candidate& file) { return file.head.starts_with("TDSm") || file.head.starts_with("TDSh"); }

}  // namespace

const Driver& tdms_driver() {
  static const Driver driver{
      {".tdms"}, is_tdms, open_as<TdmsInput>, read_property, list_groups, [](const std::string& path) {
        return suffix_of(path) == ".tdms_index" ? find_companion(path, {".tdms"}).value_or(path) : path;
      }};
  return driver;
}

}  // namespace framepipe

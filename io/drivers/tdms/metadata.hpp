// The objects of a TDMS file, as the metadata of its segments builds them up.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/type.hpp"
#include "io/drivers/fields.hpp"

namespace framepipe::tdms {

/// Nanoseconds since 1970. Nothing for a time that is unknown or relative.
using Time = std::optional<std::int64_t>;

struct Property {
  std::variant<double, std::string, Time> value;
  Index since = 0;  ///< How many values the channel had when this last changed. 0 if it never did.
};

/// How a channel's values lie in each chunk of a segment.
struct RawIndex {
  std::optional<Type> type;  ///< Nothing for text, times and all else that holds no samples.
  Index count = 0;
  Index bytes = 0;  ///< Of all `count` values.
  bool is_text = false;

  // DAQmx keeps rows of all channels, in a buffer for each device.
  std::vector<Index> row_widths;
  std::size_t buffer = 0;
  Index byte = 0;
  int bit = -1;           ///< Of a digital line.
  bool combined = false;  ///< Whether each value is made from several stored ones.

  bool operator==(const RawIndex&) const = default;
};

/// Where `wf_start_time` was stated anew.
struct Restart {
  Index point = 0;
  Time time;
};

/// The file, a group or a channel.
struct Object {
  std::string name;
  std::map<std::string, Property, std::less<>> properties;
  std::vector<Object*> children;
  Object* parent = nullptr;
  Index place = 0;  ///< Among its parent's children.

  std::optional<RawIndex> index;
  Index values = 0;
  std::vector<Restart> restarts;  ///< Only a group's first channel keeps more than one.

  const Property* find(std::string_view key) const;
  std::optional<double> number(std::string_view key) const;
  std::string text(std::string_view key) const;
  Time time(std::string_view key) const;
};

class Metadata {
 public:
  Metadata() : root_(&objects_["/"].object) {}
  Metadata(const Metadata&) = delete;
  Metadata& operator=(const Metadata&) = delete;

  /// Applies that of one segment. Gives whether its chunks may differ from those before.
  bool update(Fields fields, bool new_list);

  const Object& root() const { return *root_; }

  /// The channels that have values in the present segment, in their order there.
  std::vector<Object*> stored() const;

 private:
  struct Entry {
    Object object;
    bool listed = false;
    bool has_data = false;
  };

  Entry& entry_at(const std::string& path, const Fields& fields);

  std::unordered_map<std::string, Entry> objects_;
  Object* root_;
  std::vector<Entry*> list_;
};

}  // namespace framepipe::tdms

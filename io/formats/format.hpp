// What a convention inside HDF5 tells about its samples. Each format is one file here, and one line in formats.inc.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/claims/description.hpp"
#include "io/claims/fibre.hpp"
#include "io/hdf5/node.hpp"

namespace framepipe::formats {

using claims::Fact;
using claims::Series;
using claims::Standing;
using hdf5::Node;

/// How far a coordinate may lie from its place, in steps, and still be there.
inline constexpr double rounding_only = 1e-3;

/// "/path@attribute".
std::string origin_of(const Node& node, const std::string& attribute = "");

/// A dataset's unit is an attribute of its own. That of an attribute is one beside it, such as "RateUnit" or
/// "Rate.uom". Empty if there is none.
std::string unit_beside(const Node& node, const std::string& attribute = "");

/// An attribute of `node` or, without a name, its content.
Fact fact(const Node& node, const std::string& attribute = "");

/// Likewise in the unit that stands beside the number, or after it in its text.
Fact measured(const Node& node, const std::string& attribute = "");

/// The numbers of a dataset with one long dimension, without a unit. `markers` stand for none.
Series series(const Node& dataset, std::vector<double> markers = {});

/// Likewise for times, in the unit beside them or else in `usual_unit`.
Series stamps(const Node& dataset, const std::string& usual_unit);

/// The setters that read a node themselves, and what else only HDF5 files have.
class Description : public claims::Description {
 public:
  using claims::Description::Description;
  using claims::Description::set_start_time;
  using claims::Description::set_unit;

  std::vector<Node> members;    ///< Of the stack, when the first is described.
  bool group_is_known = false;  ///< For later members: whether their group has been looked through before.
  ValueLocation unit_place;     ///< Where a write-back must update the unit.

  /// From ISO 8601 text.
  void set_start_time(const Node& node, const std::string& attribute = "", Standing standing = Standing::stated);
  void set_unit(const Node& node, const std::string& attribute = "");
};

/// Splits at commas and blanks: the names of dimensions come as a list or as one text.
std::vector<std::string> words_of(const std::vector<std::string>& texts);

/// Numbers or texts as names, such as those of channels.
std::vector<std::string> labels_of(const std::optional<StoredValue>& value);

/// The paths of those nodes that are datasets.
std::vector<std::string> dataset_paths(const std::vector<Node>& nodes);

class WriteBack;

struct Format {
  const char* name = "";
  /// The datasets that hold samples, the default first; none if the file is of another format. They may hold `*`.
  std::vector<std::string> (*find)(const Node& root) = nullptr;
  /// `samples` is one of those; for a stack, its first member.
  void (*describe)(const Node& root, const Node& samples, Description& found) = nullptr;
  /// For `layout: source`: resets the format's scale factors. Null if framepipe applies none.
  void (*write_scale)(WriteBack& file) = nullptr;
  /// For `layout: source`: brings rates, counts and coordinates up to date. Null if the shape cannot change.
  void (*write_axes)(WriteBack& file) = nullptr;
  /// For `layout: source`, once the values have another unit or are another quantity: renews what names them.
  void (*write_quantity)(WriteBack& file) = nullptr;
};

/// In the order in which they are tried.
const std::vector<const Format*>& all_formats();

/// An instant as PRODML writes it.
std::string prodml_time(std::int64_t nanoseconds);

/// Whether a group is an NWB time series, in whatever file.
bool is_nwb_series(const Node& group);
bool is_netcdf(const Node& root);

/// For a dataset that no format finds: the one whose conventions it shows, or else "unknown".
const Format& format_shown_by(const Node& root, const Node& samples);

/// Makes the claims of `format` and of the conventions that any file may use, and settles them.
void describe_samples(const Format& format, const Node& root, const Node& samples, Description& found);

}  // namespace framepipe::formats

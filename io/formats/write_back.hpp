// What a format must change in a copy of its file once the samples are replaced.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/formats/format.hpp"
#include "io/write/hdf5/tree_copy.hpp"

namespace framepipe::formats {

/// Only collects edits, so that a result that does not fit is refused before any work. Nodes are those of the input.
/// An edit of an absent node does nothing. Functions given to it run later, while this object still lives.
class WriteBack {
 public:
  struct Setting {
    Node root;
    Node samples;
    std::vector<StoredRole> axes;
    std::optional<Signal> stated;  ///< What the file itself says, unless it contradicts itself.
    Signal before;                 ///< That, and what the config says instead.
    Signal after;
    Encoding encoding;
    bool calibrated = true;
    PerRole<AxisOverride> overrides;
  };
  explicit WriteBack(Setting setting);

  const Node& root() const { return setting_.root; }
  const Node& samples() const { return setting_.samples; }
  const std::vector<StoredRole>& axes() const { return setting_.axes; }
  const Signal& stated() const { return setting_.stated ? *setting_.stated : before(); }
  const Signal& before() const { return setting_.before; }
  const Signal& after() const { return setting_.after; }
  /// Whether the format's own scaling was applied to the input.
  bool calibrated() const { return setting_.calibrated; }
  /// The value of one stored unit.
  double scale() const { return setting_.encoding.scale; }

  /// Whether the result has other points than the input along `role`.
  bool moved(Role role) const { return moved_[role]; }
  /// Whether the config puts the input's points elsewhere than the file does.
  bool restated(Role role) const { return restated_[role]; }
  bool changed(Role role) const { return moved(role) || restated(role); }

  /// Whether the result has the input's points in their order, though a longer recording may count them differently.
  bool only_shifted(Role role) const;

  /// Whether each point of the result is one of the input's.
  bool picks_points(Role role) const;
  bool keeps_order(Role role) const;

  /// Where a point of the result lies among the input's, counted from 0.
  double position(Role role, Index point) const;

  /// How many points of the result lie before a position. They must keep their order.
  Index points_before(Role role, double input_position) const;

  /// The coordinate of a sample of the result, counted from the start time that the file states.
  double seconds_as_stated(Index sample) const;

  /// An instant by the file's clock, by that of the config.
  std::int64_t corrected(std::int64_t stated_instant) const;

  /// Nanoseconds since 1970 of a sample of the result.
  std::int64_t instant(Index sample) const;

  /// Refuses an uneven axis. One with gaps passes.
  double even_step(Role role) const;

  [[noreturn]] void refuse(const std::string& reason) const;

  /// These change an attribute only if it exists. It keeps its shape, and its type where that can hold the value.
  void update_number(const Node& node, const std::string& name, double number);
  void update_text(const Node& node, const std::string& name, const std::string& text);

  void set_number(const Node& node, const std::string& name, double number);
  void set_integer(const Node& node, const std::string& name, std::int64_t number);
  void set_text(const Node& node, const std::string& name, const std::string& text);
  void remove_attribute(const Node& node, const std::string& name);

  /// An attribute of the samples, in their new type. It is removed if an integer type cannot hold it.
  void set_like_samples(const std::string& name, double number);

  /// These keep a dataset's attributes. For double, float and std::int64_t.
  template <class T>
  void replace_series(const Node& dataset, Index size, std::function<T(Index)> item, const std::string& new_name = "");
  void replace_all(const Node& dataset, double number);
  void replace_text(const Node& dataset, const std::string& text);

  /// Keeps, of a dataset with one row per point along `role`, the row nearest to each point of the result.
  void select_rows(const Node& dataset, Role role);

  /// These set one field of a table, if it exists. There is one number for all rows, or one for each.
  void set_column(const Node& table, const std::string& field, std::vector<double> numbers);
  void set_text_column(const Node& table, const std::string& field, const std::string& text);

  const TreeEdits& edits() const { return edits_; }

 private:
  bool has_other_points(Role role) const;
  bool contradicts_file(Role role) const;
  void edit_column(const Node& table, const std::string& field, TreeEdits::Edit edit);
  void edit_attribute(const Node& node, const std::string& name, std::function<void(const Node&)> write);
  void replace(const Node& dataset, const std::string& name, Replacement::Create create);

  Setting setting_;
  PerRole<bool> moved_;
  PerRole<bool> restated_;
  PerRole<std::vector<std::pair<double, Index>>> sorted_;  ///< The points of the input's uneven axes.
  TreeEdits edits_;
};

}  // namespace framepipe::formats

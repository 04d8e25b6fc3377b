// What a format must change in a copy of its file once the samples are replaced.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "io/formats/format.hpp"
#include "io/write/tree_copy.hpp"

namespace framepipe::formats {

/// Only collects edits, so that a result that does not fit is refused before any work. Nodes are those of the input.
/// An edit of an absent node does nothing. Functions given to it run later, while this object still lives.
class WriteBack {
 public:
  struct Setting {
    Node root;
    Node samples;
    std::vector<StoredRole> axes;
    Signal before;
    Signal after;
    Encoding encoding;
    bool calibrated = true;
  };
  explicit WriteBack(Setting setting);

  const Node& root() const { return setting_.root; }
  const Node& samples() const { return setting_.samples; }
  const std::vector<StoredRole>& axes() const { return setting_.axes; }
  const Signal& before() const { return setting_.before; }
  const Signal& after() const { return setting_.after; }
  /// Whether the format's own scaling was applied to the input.
  bool calibrated() const { return setting_.calibrated; }
  /// The value of one stored unit.
  double scale() const { return setting_.encoding.scale; }

  /// Whether the result has other points than the input along `role`.
  bool changed(Role role) const;

  /// A point's coordinate in the input's terms, which for `sample` count from the input's start time.
  double coordinate_as_before(Role role, Index point) const;

  /// Where a point of the result lies among the input's, counted from 0.
  double position(Role role, Index point) const;

  /// Whether each point of the result is one of the input's.
  bool picks_points(Role role) const;

  /// Nanoseconds since 1970 of a sample of the result.
  std::int64_t instant(Index sample) const;

  /// Refuses an uneven axis.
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

  /// Sets one field in every row of a table.
  void fill_column(const Node& table, const std::string& field, double number);

  const TreeEdits& edits() const { return edits_; }

 private:
  void edit_attribute(const Node& node, const std::string& name, std::function<void(const Node&)> write);
  void replace(const Node& dataset, const std::string& name, Replacement::Create create);

  Setting setting_;
  double time_shift_ = 0;                                  ///< From the input's start time to the result's.
  PerRole<std::vector<std::pair<double, Index>>> sorted_;  ///< The points of the input's uneven axes.
  TreeEdits edits_;
};

}  // namespace framepipe::formats

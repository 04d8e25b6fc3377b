// A group or dataset of an open HDF5 file. All members may be called from any thread.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/function_ref.hpp"
#include "io/array/slab.hpp"
#include "io/input.hpp"

namespace framepipe::hdf5 {

/// Shares ownership of an HDF5 id of any kind.
class Handle {
 public:
  Handle() = default;
  explicit Handle(std::int64_t id) : id_(id) {}
  Handle(const Handle& other);
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, -1)) {}
  Handle& operator=(Handle other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle();

  operator std::int64_t() const { return id_; }
  bool valid() const { return id_ >= 0; }

 private:
  std::int64_t id_ = -1;
};

/// The file's number and the object's address.
using Identity = std::pair<std::uint64_t, std::uint64_t>;

/// A node may be absent. It then has no children, attributes or value, so look-ups can be chained.
class Node {
 public:
  Node() = default;
  /// `root` is the group from which `path` leads here. It matters where the path crosses into another file.
  Node(Handle handle, std::string file, std::string path, Handle root = {})
      : handle_(std::move(handle)), root_(std::move(root)), file_(std::move(file)), path_(std::move(path)) {}

  explicit operator bool() const { return handle_.valid(); }
  std::int64_t id() const { return handle_; }
  const std::string& file() const { return file_; }
  const std::string& path() const { return path_; }
  std::string name() const { return path_.substr(path_.rfind('/') + 1); }
  Identity identity() const;

  bool is_group() const;
  bool is_dataset() const;

  /// Follows a relative or absolute path, and soft and external links.
  Node operator[](const std::string& path) const;
  Node parent() const;
  std::string path_of(const std::string& child) const;

  /// In natural order. Children that do not open are left out of the lists of nodes.
  std::vector<std::string> child_names() const;
  std::vector<Node> children(const std::string& name_prefix = "") const;
  std::vector<Node> groups(const std::string& name_prefix = "") const;

  /// Visits everything below this group, each object once. Returns the error of the first that did not open, if any.
  std::string walk(FunctionRef<void(const Node&)> visit) const;

  /// Where the soft or external link `path` leads, as text. Empty for other links.
  std::string link_target(const std::string& path) const;

  /// Empty for a scalar, and for what is no dataset.
  Dims dims() const;

  /// False too if the attributes cannot be read, in which case `attribute_names` throws.
  bool has_attribute(const std::string& name) const;

  /// In the order of creation where the file keeps that, else by name.
  std::vector<std::string> attribute_names() const;

  /// The attribute of that name or, for an empty name, the dataset's own content. Nothing if it is absent, or neither
  /// numbers nor text.
  std::optional<StoredValue> value(const std::string& attribute = "") const;

  /// Likewise the first number, if finite; text is parsed.
  std::optional<double> number(const std::string& attribute = "") const;
  std::vector<double> numbers(const std::string& attribute = "") const;

  /// Likewise the first text without the blanks around it, or an empty one.
  std::string text(const std::string& attribute = "") const;
  std::vector<std::string> texts(const std::string& attribute = "") const;

  /// One field of a table (a compound dataset), as numbers or text.
  std::optional<StoredValue> column(const std::string& field) const;

  /// `count` points of a dataset's longest dimension, `step` apart. For double and std::int64_t.
  template <class T>
  std::vector<T> points(Index first, Index count, Index step = 1) const;

  /// The dimension scale of each dimension, absent where there is none.
  std::vector<Node> scales() const;

  /// Throws RunError: "file: path problem".
  [[noreturn]] void fail(const std::string& problem) const;

  /// Likewise, right after an HDF5 call failed.
  [[noreturn]] void fail_in_library(const char* action) const;

 private:
  Handle handle_;
  Handle root_;
  std::string file_;
  std::string path_;
};

}  // namespace framepipe::hdf5

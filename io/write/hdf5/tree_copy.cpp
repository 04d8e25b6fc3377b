#include "io/write/hdf5/tree_copy.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.hpp"
#include "io/array/bytes.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/file_finder.hpp"
#include "io/hdf5/filters.hpp"
#include "io/hdf5/references.hpp"
#include "io/hdf5/vfd.hpp"

namespace framepipe {
namespace {

using hdf5::check;
using hdf5::Handle;
using hdf5::Identity;
using hdf5::Node;
using hdf5::own;

constexpr Index copy_bytes = Index{1} << 20;

/// In the order of creation where the file keeps that: netCDF numbers its variables by it.
std::vector<std::string> link_names(const Node& group) {
  const hdf5::Lock lock;
  std::vector<std::string> names;
  const bool ordered =
      H5Literate(group.id(), H5_INDEX_CRT_ORDER, H5_ITER_INC, nullptr, hdf5::collect_name, &names) >= 0;
  return ordered ? names : group.child_names();
}

class TreeCopy {
 public:
  TreeCopy(const Node& root, const Destination& destination, const TreeEdits& edits)
      : root_(root), destination_(destination), edits_(edits) {
    for (const Replacement& replacement : edits.replacements) {
      for (Node node = replacement.old; node.path() != "/"; node = node.parent()) {
        on_the_way_.insert(node.identity());
        held_.push_back(node);
      }
      by_link_[{replacement.old.parent().identity(), replacement.old.name()}] = &replacement;
      by_object_[replacement.old.identity()] = &replacement;
    }
  }

  void run() {
    paths_[root_.identity()] = {"/"};
    copies_.push_back({"/", "/"});
    // References can only be made once all objects exist, so attributes follow in a second round.
    for (groups_.push_back(root_); !groups_.empty(); groups_.pop_front()) {
      const Node group = groups_.front();
      const Node copy = destination_.container.root()[group.path()];
      for (const std::string& name : link_names(group)) {
        check_interrupt();
        copy_link(group, copy, name);
        destination_.container.check_writes();
      }
    }
    for (const auto& [path, identity] : aliases_) link(paths_.at(identity).path, path);
    for (const Copy& copy : copies_) finish(copy);
  }

 private:
  struct Copy {
    std::string from;
    std::string to;
    bool needs_content = false;
    bool edited = true;
  };

  void copy_link(const Node& group, const Node& copy, const std::string& name) {
    const Node child = group[name];
    if (const auto found = by_link_.find({group.identity(), name}); found != by_link_.end()) {
      return replace(*found->second, child, copy);
    }
    const auto replaced = child ? by_object_.find(child.identity()) : by_object_.end();
    const bool is_replaced = replaced != by_object_.end();
    const bool keeps_old_values = is_replaced && !replaced->second->for_all_links;
    const std::optional<hdf5::Link> soft_or_external = hdf5::read_link(group, name);
    if (soft_or_external && !keeps_old_values && copy_as_link(*soft_or_external, copy, name, child)) return;
    if (keeps_old_values) return copy_object(child, copy, false);
    if (is_replaced || !paths_.emplace(child.identity(), hdf5::NewPlace{child.path()}).second) {
      aliases_.emplace_back(child.path(), child.identity());
    } else {
      copy_object(child, copy, true);
    }
  }

  void replace(const Replacement& replacement, const Node& old, const Node& group) {
    const std::string name = replacement.new_name.empty() ? old.name() : replacement.new_name;
    replacement.create(destination_, group, name);
    paths_[old.identity()] = {group.path_of(name), edits_.rearranges};
    copies_.push_back({old.path(), group.path_of(name)});
  }

  /// The file that an external link to `target` names. The target itself may lie behind further links.
  static std::string linked_file(const hdf5::Link& link, const Node& target) {
    const auto found = FileFinder(target.parent(), "HDF5_EXT_PREFIX").find(link.file);
    return found ? real_path(found->path) : link.file;
  }

  /// False for a link on the way to a replaced dataset that leaves the file: what it leads to must come along.
  bool copy_as_link(const hdf5::Link& old, const Node& copy, const std::string& name, const Node& target) const {
    const hdf5::Lock lock;
    if (old.file.empty()) {
      check(H5Lcreate_soft(old.object.c_str(), copy.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT), target, "copy");
      return true;
    }
    if (target && on_the_way_.contains(target.identity())) return false;
    // A relative name would lead nowhere from another folder.
    const bool moved = real_path(folder_of(root_.file())) != real_path(folder_of(destination_.file.path));
    const std::string place = moved && target ? linked_file(old, target) : old.file;
    check(H5Lcreate_external(place.c_str(), old.object.c_str(), copy.id(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT),
          target, "copy");
    return true;
  }

  void copy_object(const Node& object, const Node& group, bool edited) {
    const hdf5::Lock lock;
    const std::string name = object.name();
    if (object.is_dataset() && hdf5::needs_codec(object)) hdf5::lend_codecs();
    const bool by_value = hdf5::needs_copy_by_value(object);
    if (object.is_group()) {
      const Handle creation = hdf5::creation_like(H5P_GROUP_CREATE, object);
      own(H5Gcreate2(group.id(), name.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT), object, "copy");
      groups_.push_back(object);
    } else if (by_value) {
      hdf5::create_empty_like(object, group, name);
    } else {
      // With attributes, HDF5 1.10 crashes on some ordinary objects.
      const Handle options = own(H5Pcreate(H5P_OBJECT_COPY), object, "copy");
      check(H5Pset_copy_object(options, H5O_COPY_WITHOUT_ATTR_FLAG), object, "copy");
      check(H5Ocopy(object.id(), ".", group.id(), name.c_str(), options, H5P_DEFAULT), object, "copy");
    }
    copies_.push_back({object.path(), object.path(), by_value, edited});
  }

  void link(const std::string& existing, const std::string& path) const {
    const hdf5::Lock lock;
    const Node& root = destination_.container.root();
    check(H5Lcreate_hard(root.id(), existing.c_str(), root.id(), path.c_str(), H5P_DEFAULT, H5P_DEFAULT), root,
          "write");
  }

  void finish(const Copy& copy) const {
    check_interrupt();
    const Node from = root_[copy.from];
    const Node to = destination_.container.root()[copy.to];
    if (copy.needs_content) hdf5::copy_content(from, to, paths_);
    std::map<std::string, TreeEdits::Edit> edits;
    if (copy.edited && edits_.attributes.contains(from.identity())) edits = edits_.attributes.at(from.identity());
    for (const std::string& name : from.attribute_names()) {
      if (const auto edit = edits.extract(name)) {
        edit.mapped()(to);
      } else {
        hdf5::copy_attribute(from, to, name, paths_);
      }
    }
    for (const auto& addition : edits) addition.second(to);
    if (const auto more = edits_.afterwards.find(from.identity()); more != edits_.afterwards.end()) {
      for (const TreeEdits::Edit& edit : more->second) edit(to);
    }
  }

  const Node& root_;
  const Destination& destination_;
  const TreeEdits& edits_;
  std::map<std::pair<Identity, std::string>, const Replacement*> by_link_;
  std::map<Identity, const Replacement*> by_object_;
  std::set<Identity> on_the_way_;
  std::vector<Node> held_;
  std::deque<Node> groups_;
  std::vector<Copy> copies_;
  std::vector<std::pair<std::string, Identity>> aliases_;  ///< Further hard links to objects.
  hdf5::NewPaths paths_;
};

void copy_user_block(const Node& root, const OpenFile& to) {
  const Index bytes = hdf5::user_block_bytes(root);
  const std::optional<OpenFile> from = hdf5::file_holding(root);
  for (Index done = 0; from && done < bytes; done += copy_bytes) {
    const Buffer buffer(std::min(copy_bytes, bytes - done));
    from->read_at(done, buffer.data(), buffer.size());
    to.write_at(done, buffer.data(), buffer.size());
  }
}

}  // namespace

void copy_tree(const Node& root, const Destination& destination, const TreeEdits& edits) {
  copy_user_block(root, destination.file);
  TreeCopy(root, destination, edits).run();
}

}  // namespace framepipe

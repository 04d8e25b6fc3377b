#include "io/hdf5/node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/hdf5/api.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/trail.hpp"

namespace framepipe::hdf5 {
namespace {

bool has_kind(const Node& node, H5I_type_t kind) {
  const Lock lock;
  return node && H5Iget_type(node.id()) == kind;
}

/// One object that is damaged or too new need not keep the others from being read.
Node try_child(const Node& group, const std::string& name, std::string& first_error) {
  try {
    return group[name];
  } catch (const RunError& error) {
    if (first_error.empty()) first_error = error.what();
    return {};
  }
}

std::vector<Node> open_children(const Node& group, const std::string& name_prefix, bool only_groups) {
  std::vector<Node> nodes;
  std::string ignored;
  for (const std::string& name : group.child_names()) {
    if (!name.starts_with(name_prefix)) continue;
    Node child = try_child(group, name, ignored);
    if (only_groups ? child.is_group() : static_cast<bool>(child)) nodes.push_back(std::move(child));
  }
  return nodes;
}

/// Tells the trail if what `path` names is absent because a link on the way leads nowhere.
void note_broken_link(const Node& group, const std::string& path, const Node& absent) {
  if (const std::string target = group.link_target(path); !target.empty()) {
    Trail::add_dead_end({absent, fmt::format("is a link to {}, which is missing or unreadable", target)});
  } else if (path.find('/', 1) != std::string::npos) {
    group[folder_of(path)];
  }
}

Node dereference(const Node& from, const void* reference) {
  Handle target(H5Rdereference2(from.id(), H5P_DEFAULT, H5R_OBJECT, reference));
  if (!target.valid()) return {};
  std::string path(static_cast<std::size_t>(check(H5Iget_name(target, nullptr, 0), from)), '\0');
  check(H5Iget_name(target, path.data(), path.size() + 1), from);
  return {std::move(target), from.file(), path};
}

}  // namespace

Identity Node::identity() const {
  const Lock lock;
  Identity identity;
  check(get_identity(id(), identity), *this);
  return identity;
}

bool Node::is_group() const { return has_kind(*this, H5I_GROUP); }
bool Node::is_dataset() const { return has_kind(*this, H5I_DATASET); }

std::string Node::path_of(const std::string& child) const {
  if (child.starts_with('/')) return child;
  return path_ == "/" ? "/" + child : path_ + "/" + child;
}

Node Node::operator[](const std::string& path) const {
  const Lock lock;
  const Handle& root = root_.valid() ? root_ : handle_;
  Node child({}, file_, path_of(path), root);
  const bool absolute = path.starts_with('/');
  if (absolute ? !*this : !is_group()) return child;
  const hid_t start = absolute ? root : handle_;
  child.handle_ = Handle(H5Oopen(start, path.c_str(), H5P_DEFAULT));
  H5L_info_t link{};
  // An object that is there but does not open must not pass for an absent one.
  if (!child && H5Lget_info(start, path.c_str(), &link, H5P_DEFAULT) >= 0 && link.type == H5L_TYPE_HARD) {
    child.handle_ = own(H5Oopen(start, path.c_str(), H5P_DEFAULT), child, "open");
  }
  if (!child && Trail::recording()) note_broken_link(*this, path, child);
  return child;
}

Node Node::parent() const { return (*this)[folder_of(path_)]; }

std::string Node::link_target(const std::string& path) const {
  const std::optional<Link> link = read_link(*this, path);
  if (!link) return "";
  return link->file.empty() ? link->object : fmt::format("{} in {}", link->object, link->file);
}

std::vector<std::string> Node::child_names() const {
  std::vector<std::string> names;
  if (!is_group()) return names;
  const Lock lock;
  check(H5Literate(id(), H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, collect_name, &names), *this, "list");
  std::sort(names.begin(), names.end(), natural_less);
  return names;
}

std::vector<Node> Node::children(const std::string& name_prefix) const {
  return open_children(*this, name_prefix, false);
}

std::vector<Node> Node::groups(const std::string& name_prefix) const { return open_children(*this, name_prefix, true); }

std::string Node::walk(FunctionRef<void(const Node&)> visit) const {
  std::string first_error;
  if (!*this) return first_error;
  std::set<Identity> seen{identity()};
  std::deque<Node> waiting{*this};
  std::deque<std::pair<Node, std::string>> links;
  const auto enter = [&](const Node& group, const std::string& child) {
    check_interrupt();
    Node node = try_child(group, child, first_error);
    if (!node || !seen.insert(node.identity()).second) return;
    visit(node);
    if (node.is_group()) waiting.push_back(std::move(node));
  };
  // Soft and external links wait until the end, so that an object is met under its own name.
  std::vector<Node> linked_files;
  while (!waiting.empty() || !links.empty()) {
    if (waiting.empty()) {
      enter(links.front().first, links.front().second);
      links.pop_front();
      // A file gets a new identity each time it is opened, and links between files may form a loop.
      if (!waiting.empty()) linked_files.push_back(waiting.back());
      continue;
    }
    const Node group = std::move(waiting.front());
    waiting.pop_front();
    for (const std::string& child : group.child_names()) {
      if (group.link_target(child).empty()) {
        enter(group, child);
      } else {
        links.emplace_back(group, child);
      }
    }
  }
  return first_error;
}

Dims Node::dims() const {
  if (!is_dataset()) return {};
  const Lock lock;
  Dims sizes = dims_of_space(own(H5Dget_space(id()), *this), *this);
  if (product(sizes) == 0 && H5Pget_layout(own(H5Dget_create_plist(id()), *this)) == H5D_VIRTUAL) {
    Trail::add_dead_end({*this, "is a virtual dataset whose sources are missing or empty"});
  }
  return sizes;
}

bool Node::has_attribute(const std::string& name) const {
  const Lock lock;
  return *this && H5Aexists(id(), name.c_str()) > 0;
}

std::vector<std::string> Node::attribute_names() const {
  const Lock lock;
  std::vector<std::string> names;
  if (*this && H5Aiterate2(id(), H5_INDEX_CRT_ORDER, H5_ITER_INC, nullptr, collect_name, &names) < 0) {
    names.clear();
    check(H5Aiterate2(id(), H5_INDEX_NAME, H5_ITER_INC, nullptr, collect_name, &names), *this);
  }
  return names;
}

std::vector<Node> Node::scales() const {
  const Lock lock;
  std::vector<Node> found(dims().size());
  if (!has_attribute("DIMENSION_LIST")) return found;
  const Handle attribute = own(H5Aopen(id(), "DIMENSION_LIST", H5P_DEFAULT), *this);
  const auto rank = static_cast<Index>(found.size());
  if (dims_of_space(own(H5Aget_space(attribute), *this), *this) != Dims{rank}) return found;
  Values lists(own(H5Tvlen_create(H5T_STD_REF_OBJ), *this), rank);
  if (H5Aread(attribute, lists.type(), lists.data()) < 0) return found;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const hvl_t& list = reinterpret_cast<const hvl_t*>(lists.data())[i];
    if (list.len > 0) found[i] = dereference(*this, list.p);
  }
  return found;
}

void Node::fail(const std::string& problem) const {
  throw RunError(fmt::format("{}: {} {}", file_, printable(path_), printable(problem)));
}

void Node::fail_in_library(const char* action) const {
  const std::vector<std::string> errors = last_errors();
  const std::string_view verb = action;
  const char* remedy = "The file seems damaged: copy it again from its source.";
  if (verb == "write" || verb == "copy") remedy = "Check the output's disk, or try output.layout: plain.";
  if (sounds_too_new(errors)) remedy = too_new_remedy;
  throw RunError(
      fmt::format("{}: cannot {} {} ({}). {}", file_, action, printable(path_), printable(errors.front()), remedy));
}

}  // namespace framepipe::hdf5

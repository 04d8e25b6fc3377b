#include "io/hdf5/create.hpp"

#include <algorithm>

#include "io/hdf5/api.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::hdf5 {
namespace {

Handle string_type(std::size_t length, const Node& node) {
  Handle type = own(H5Tcopy(H5T_C_S1), node, "write");
  check(H5Tset_size(type, length), node, "write");
  if (length == H5T_VARIABLE) check(H5Tset_cset(type, H5T_CSET_UTF8), node, "write");
  return type;
}

hobj_ref_t reference_to(const Node& node) {
  hobj_ref_t reference{};
  check(H5Rcreate(&reference, node.id(), ".", H5R_OBJECT, -1), node, "write");
  return reference;
}

}  // namespace

Node create_group(const Node& parent, const std::string& name) {
  const Lock lock;
  Node group = parent[name];
  if (group.is_group()) return group;
  const Handle creation = creation_like(H5P_GROUP_CREATE, {});
  return {own(H5Gcreate2(parent.id(), name.c_str(), H5P_DEFAULT, creation, H5P_DEFAULT), group, "write"), group.file(),
          group.path()};
}

Handle dataset_creation() {
  const Lock lock;
  return creation_like(H5P_DATASET_CREATE, {});
}

Growth growth_of(const Node& dataset) {
  const Lock lock;
  std::vector<hsize_t> limits(dataset.dims().size());
  check(H5Sget_simple_extent_dims(own(H5Dget_space(dataset.id()), dataset), nullptr, limits.data()), dataset);
  if (std::ranges::count(limits, H5S_UNLIMITED) == 0) return {};
  Growth growth;
  for (const hsize_t limit : limits) growth.push_back(limit == H5S_UNLIMITED);
  return growth;
}

Node create_dataset(const Node& parent, const std::string& name, const Handle& type, const Dims& dims,
                    const Handle& creation, const Growth& growth) {
  const Lock lock;
  const Node place({}, parent.file(), parent.path_of(name));
  const Handle space = make_space(dims);
  if (!growth.empty()) {
    std::vector<hsize_t> limits = to_sizes(dims);
    for (std::size_t d = 0; d < limits.size(); ++d) limits[d] = growth[d] ? H5S_UNLIMITED : limits[d];
    check(H5Sset_extent_simple(space, static_cast<int>(dims.size()), to_sizes(dims).data(), limits.data()), place,
          "write");
  }
  return {own(H5Dcreate2(parent.id(), name.c_str(), type, space, H5P_DEFAULT, creation, H5P_DEFAULT), place, "write"),
          place.file(), place.path()};
}

void write_whole(const Node& dataset, const void* data) {
  const Lock lock;
  if (product(dataset.dims()) == 0) return;
  const Handle type = own(H5Dget_type(dataset.id()), dataset, "write");
  check(H5Dwrite(dataset.id(), type, H5S_ALL, H5S_ALL, H5P_DEFAULT, data), dataset, "write");
}

void remove_attribute(const Node& node, const std::string& name) {
  const Lock lock;
  if (node.has_attribute(name)) check(H5Adelete(node.id(), name.c_str()), node, "write");
}

void set_attribute(const Node& node, const std::string& name, const Handle& type, const Dims& dims, const void* data) {
  const Lock lock;
  remove_attribute(node, name);
  const Handle space = make_space(dims);
  const Handle attribute =
      own(H5Acreate2(node.id(), name.c_str(), type, space, H5P_DEFAULT, H5P_DEFAULT), node, "write");
  if (product(dims) > 0) check(H5Awrite(attribute, type, data), node, "write");
}

void set_number(const Node& node, const std::string& name, double number) {
  set_attribute(node, name, make_type({Scalar::f64}), {}, &number);
}

void set_integer(const Node& node, const std::string& name, std::int64_t number) {
  set_attribute(node, name, make_type({Scalar::i64}), {}, &number);
}

void set_numbers(const Node& node, const std::string& name, const std::vector<double>& numbers) {
  set_attribute(node, name, make_type({Scalar::f64}), {std::ssize(numbers)}, numbers.data());
}

void set_text(const Node& node, const std::string& name, const std::string& text) {
  const Lock lock;
  const std::array pointers{text.c_str()};
  set_attribute(node, name, string_type(H5T_VARIABLE, node), {}, pointers.data());
}

void set_texts(const Node& node, const std::string& name, const std::vector<std::string>& texts) {
  const Lock lock;
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  set_attribute(node, name, string_type(H5T_VARIABLE, node), {std::ssize(texts)}, pointers.data());
}

void set_fixed_text(const Node& node, const std::string& name, const std::string& text) {
  const Lock lock;
  set_attribute(node, name, string_type(text.size() + 1, node), {}, text.c_str());
}

void attach_scales(const Node& dataset, const std::vector<Node>& scales) {
  struct Use {
    hobj_ref_t dataset;
    int dimension;
  };
  const Lock lock;
  const Handle use_type = own(H5Tcreate(H5T_COMPOUND, sizeof(Use)), dataset, "write");
  check(H5Tinsert(use_type, "dataset", offsetof(Use, dataset), H5T_STD_REF_OBJ), dataset, "write");
  check(H5Tinsert(use_type, "dimension", offsetof(Use, dimension), H5T_NATIVE_INT), dataset, "write");
  std::vector<hobj_ref_t> references(scales.size());
  std::vector<hvl_t> lists(scales.size());
  for (std::size_t i = 0; i < scales.size(); ++i) {
    Use use;
    std::memset(&use, 0, sizeof use);  // The padding reaches the file.
    use.dataset = reference_to(dataset);
    use.dimension = static_cast<int>(i);
    set_fixed_text(scales[i], "CLASS", "DIMENSION_SCALE");
    set_attribute(scales[i], "REFERENCE_LIST", use_type, {1}, &use);
    references[i] = reference_to(scales[i]);
    lists[i] = {1, &references[i]};
  }
  set_attribute(dataset, "DIMENSION_LIST", own(H5Tvlen_create(H5T_STD_REF_OBJ), dataset, "write"), {std::ssize(lists)},
                lists.data());
}

}  // namespace framepipe::hdf5

#include "io/hdf5/references.hpp"

#include "io/hdf5/api.hpp"
#include "io/hdf5/create.hpp"

namespace framepipe::hdf5 {
namespace {

bool has_references(hid_t type) { return H5Tdetect_class(type, H5T_REFERENCE) > 0; }

/// Turns references into the file of `from` into references into that of `to`.
class Redirection {
 public:
  Redirection(const Node& from, const Node& to, const NewPaths& paths) : from_(from), to_(to), paths_(paths) {}

  void apply(hid_t type, std::byte* values, Index count, std::size_t stride) const {
    if (!has_references(type)) return;
    const H5T_class_t kind = H5Tget_class(type);
    if (kind == H5T_COMPOUND) {
      for (int member = 0; member < H5Tget_nmembers(type); ++member) {
        apply(own(H5Tget_member_type(type, static_cast<unsigned>(member)), from_),
              values + H5Tget_member_offset(type, static_cast<unsigned>(member)), count, stride);
      }
      return;
    }
    const Handle item = kind == H5T_REFERENCE ? Handle() : own(H5Tget_super(type), from_);
    for (Index i = 0; i < count; ++i, values += stride) {
      if (kind == H5T_REFERENCE) {
        redirect(type, values);
      } else if (kind == H5T_ARRAY) {
        apply(item, values, static_cast<Index>(H5Tget_size(type) / H5Tget_size(item)), H5Tget_size(item));
      } else {
        hvl_t list;
        std::memcpy(&list, values, sizeof list);
        apply(item, static_cast<std::byte*>(list.p), static_cast<Index>(list.len), H5Tget_size(item));
      }
    }
  }

 private:
  /// A reference that led nowhere becomes a null one.
  void redirect(hid_t type, std::byte* place) const {
    const bool region = H5Tequal(type, H5T_STD_REF_DSETREG) > 0;
    if (!region && H5Tequal(type, H5T_STD_REF_OBJ) <= 0) {
      from_.fail("holds references in the form of HDF5 1.12, which cannot be copied. Use output.layout: plain.");
    }
    const std::size_t bytes = region ? sizeof(hdset_reg_ref_t) : sizeof(hobj_ref_t);
    const H5R_type_t kind = region ? H5R_DATASET_REGION : H5R_OBJECT;
    std::array<std::uint64_t, 2> old{};
    std::array<std::uint64_t, 2> fresh{};
    std::memcpy(old.data(), place, bytes);
    const Node target(
        Handle(old[0] == 0 ? H5I_INVALID_HID : H5Rdereference2(from_.id(), H5P_DEFAULT, kind, old.data())),
        from_.file(), from_.path());
    if (const auto path = target ? paths_.find(target.identity()) : paths_.end(); path != paths_.end()) {
      if (region && path->second.rearranged) {
        from_.fail("refers to a region of samples that the stages move. Use output.layout: plain.");
      }
      const Handle selection = region ? own(H5Rget_region(from_.id(), kind, old.data()), from_) : Handle();
      check(H5Rcreate(fresh.data(), to_.id(), path->second.path.c_str(), kind, selection), to_, "write");
    }
    std::memcpy(place, fresh.data(), bytes);
  }

  const Node& from_;
  const Node& to_;
  const NewPaths& paths_;
};

}  // namespace

bool needs_copy_by_value(const Node& dataset) {
  const Lock lock;
  if (!dataset.is_dataset()) return false;
  const Handle type = own(H5Dget_type(dataset.id()), dataset);
  if (has_references(type)) return true;
  const Handle creation = own(H5Dget_create_plist(dataset.id()), dataset);
  const bool may_vary = H5Tdetect_class(type, H5T_STRING) > 0 || H5Tdetect_class(type, H5T_VLEN) > 0;
  if (may_vary && check(H5Pget_nfilters(creation), dataset) > 0) return true;
  H5D_fill_value_t fill = H5D_FILL_VALUE_DEFAULT;
  check(H5Pfill_value_defined(creation, &fill), dataset);
  return fill == H5D_FILL_VALUE_USER_DEFINED && (H5Tis_variable_str(type) > 0 || H5Tdetect_class(type, H5T_VLEN) > 0);
}

void create_empty_like(const Node& model, const Node& parent, const std::string& name) {
  const Lock lock;
  const Handle type = copy_type_of(model);
  const Handle space = own(H5Dget_space(model.id()), model);
  const Handle creation = own(H5Dget_create_plist(model.id()), model);
  own(H5Dcreate2(parent.id(), name.c_str(), type, space, H5P_DEFAULT, creation, H5P_DEFAULT), model, "copy");
}

std::vector<Identity> column_targets(const Node& table, const std::string& field) {
  const Lock lock;
  const Handle type = own(H5Dget_type(table.id()), table);
  const int member = H5Tget_class(type) == H5T_COMPOUND ? H5Tget_member_index(type, field.c_str()) : -1;
  if (member < 0 || H5Tget_member_class(type, static_cast<unsigned>(member)) != H5T_REFERENCE) return {};
  const Handle row = own(H5Tcreate(H5T_COMPOUND, sizeof(hobj_ref_t)), table);
  check(H5Tinsert(row, field.c_str(), 0, H5T_STD_REF_OBJ), table);
  std::vector<hobj_ref_t> references(static_cast<std::size_t>(product(table.dims())));
  if (references.empty()) return {};
  read_values(table, row, references.data());
  std::vector<Identity> targets;
  for (const hobj_ref_t reference : references) {
    const Node target(Handle(H5Rdereference2(table.id(), H5P_DEFAULT, H5R_OBJECT, &reference)), table.file(), "");
    targets.push_back(target ? target.identity() : Identity{});
  }
  return targets;
}

void copy_attribute(const Node& from, const Node& to, const std::string& name, const NewPaths& paths) {
  const Lock lock;
  const Handle old = own(H5Aopen(from.id(), name.c_str(), H5P_DEFAULT), from);
  const Handle space = own(H5Aget_space(old), from);
  const Handle creation = own(H5Aget_create_plist(old), from);
  const Index count = product(dims_of_space(space, from));
  Values values(own(H5Tcopy(own(H5Aget_type(old), from)), from), count);
  const Handle fresh = own(H5Acreate2(to.id(), name.c_str(), values.type(), space, creation, H5P_DEFAULT), to, "write");
  if (count == 0) return;
  check(H5Aread(old, values.type(), values.data()), from);
  Redirection(from, to, paths).apply(values.type(), values.data(), count, H5Tget_size(values.type()));
  check(H5Awrite(fresh, values.type(), values.data()), to, "write");
}

void copy_content(const Node& from, const Node& to, const NewPaths& paths) {
  const Lock lock;
  const Index count = product(from.dims());
  if (count == 0 || H5Dget_storage_size(from.id()) == 0) return;
  Values values(copy_type_of(from), count);
  read_values(from, values.type(), values.data());
  Redirection(from, to, paths).apply(values.type(), values.data(), count, H5Tget_size(values.type()));
  write_whole(to, values.data());
}

}  // namespace framepipe::hdf5

#include "io/hdf5/imitate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "io/hdf5/api.hpp"
#include "io/hdf5/create.hpp"

namespace framepipe::hdf5 {
namespace {

constexpr Index batch_bytes = Index{4} << 20;
constexpr Index chunk_extent = 4096;

struct Form {
  Handle type;
  Dims dims;
};

/// An attribute that held no value, or several, gets one.
Dims single(const Dims& dims) { return product(dims) == 1 ? dims : Dims{}; }

Form attribute_form(const Node& node, const std::string& name) {
  const Handle attribute = own(H5Aopen(node.id(), name.c_str(), H5P_DEFAULT), node);
  return {own(H5Tcopy(own(H5Aget_type(attribute), node)), node),
          single(dims_of_space(own(H5Aget_space(attribute), node), node))};
}

/// Calls `write` with a string type like `old`, which held `old_text`, and `text` in that type.
void write_text(const Handle& old, const std::string& old_text, const std::string& text, const Node& blamed,
                FunctionRef<void(const Handle&, const void*)> write) {
  const Handle type = own(H5Tcopy(H5Tget_class(old) == H5T_STRING ? hid_t{old} : H5T_C_S1), blamed, "write");
  const std::array pointers{text.c_str()};
  if (H5Tis_variable_str(type) > 0) return write(type, pointers.data());
  // PyTables writes no 0 at the end, and would read one as a part of the text.
  const bool terminated =
      text.empty() || (H5Tget_strpad(type) == H5T_STR_NULLTERM && H5Tget_size(type) > old_text.size());
  check(H5Tset_size(type, text.size() + (terminated ? 1 : 0)), blamed, "write");
  write(type, text.c_str());
}

/// Writing one field alone would drop the other fields' strings, so whole rows go round.
void edit_column(const Node& table, const std::string& field,
                 FunctionRef<void(hid_t type, std::size_t row, std::byte* place)> edit) {
  const Lock lock;
  const Index count = product(table.dims());
  if (count == 0) return;
  Values rows(copy_type_of(table), count);
  read_values(table, rows.type(), rows.data());
  const auto member = static_cast<unsigned>(check(H5Tget_member_index(rows.type(), field.c_str()), table));
  const Handle type = own(H5Tget_member_type(rows.type(), member), table);
  const std::size_t row_bytes = H5Tget_size(rows.type());
  // `rows` keeps the pointers that it must free.
  std::vector<std::byte> edited(rows.data(), rows.at(count));
  for (std::size_t row = 0; row * row_bytes < edited.size(); ++row) {
    edit(type, row, edited.data() + row * row_bytes + H5Tget_member_offset(rows.type(), member));
  }
  write_whole(table, edited.data());
}

}  // namespace

void set_text_like(const Node& model, const Node& copy, const std::string& name, const std::string& text) {
  const Lock lock;
  const Form form = attribute_form(model, name);
  write_text(form.type, model.text(name), text, copy,
             [&](const Handle& type, const void* data) { set_attribute(copy, name, type, form.dims, data); });
}

bool set_number_if_exact(const Node& node, const std::string& name, const Handle& type, const Dims& dims,
                         double number) {
  const Lock lock;
  const H5T_class_t kind = H5Tget_class(type);
  if ((kind != H5T_INTEGER && kind != H5T_FLOAT) || H5Tget_size(type) > sizeof number || product(dims) != 1)
    return false;
  double stored = number;
  check(H5Tconvert(H5T_NATIVE_DOUBLE, type, 1, &stored, nullptr, H5P_DEFAULT), node, "write");
  double back = stored;
  check(H5Tconvert(type, H5T_NATIVE_DOUBLE, 1, &back, nullptr, H5P_DEFAULT), node, "write");
  if (back != number && !(std::isnan(back) && std::isnan(number))) return false;
  set_attribute(node, name, type, dims, &stored);
  return true;
}

void set_number_like(const Node& model, const Node& copy, const std::string& name, double number) {
  const Lock lock;
  // 1 / (4 / 200.0) should be stored as 50.
  if (std::abs(number - std::round(number)) < 1e-13 * std::abs(number)) number = std::round(number);
  const Form form = attribute_form(model, name);
  if (H5Tget_class(form.type) == H5T_STRING) return set_text_like(model, copy, name, fmt::format("{}", number));
  if (set_number_if_exact(copy, name, form.type, form.dims, number)) return;
  set_attribute(copy, name, own(H5Tcopy(H5T_NATIVE_DOUBLE), copy, "write"), form.dims, &number);
}

void create_text_like(const Node& model, const Node& parent, const std::string& name, const std::string& text) {
  const Lock lock;
  write_text(own(H5Dget_type(model.id()), model), model.text(), text, parent,
             [&](const Handle& type, const void* data) {
               write_whole(create_dataset(parent, name, type, single(model.dims())), data);
             });
}

void create_from_rows(const Node& model, const Node& parent, const std::string& name, Index rows,
                      FunctionRef<Index(Index)> source_row) {
  const Lock lock;
  const Handle type = copy_type_of(model);
  Dims dims = model.dims();
  dims[0] = rows;
  const Growth growth = growth_of(model);
  const Handle creation = dataset_creation();
  if (!growth.empty()) {
    Dims chunk = dims;
    for (Index& extent : chunk) extent = std::clamp<Index>(extent, 1, chunk_extent);
    check(H5Pset_chunk(creation, static_cast<int>(chunk.size()), to_sizes(chunk).data()), parent, "write");
  }
  const Node copy = create_dataset(parent, name, type, dims, creation, growth);
  if (product(dims) == 0) return;
  const Index row_values = product(dims) / rows;
  const auto row_bytes = static_cast<std::size_t>(row_values) * H5Tget_size(type);
  const Index batch = std::max<Index>(batch_bytes / static_cast<Index>(row_bytes), 1);
  const auto select = [&](const Node& dataset, Range range) {
    Dims first(dims.size(), 0);
    Dims counts = dims;
    first[0] = range.begin;
    counts[0] = range.size();
    return select_box(dataset, first, counts);
  };
  // Takes as many rows at a time as lie close together in the model.
  for (Range done{0, 0}; done.end < rows; done.begin = done.end) {
    Range read{source_row(done.begin), source_row(done.begin) + 1};
    for (; done.end < rows && done.size() < batch; ++done.end) {
      const Range wider{std::min(read.begin, source_row(done.end)), std::max(read.end, source_row(done.end) + 1)};
      if (wider.size() > batch) break;
      read = wider;
    }
    Values values(type, read.size() * row_values);
    read_values(model, type, values.data(), values.space(), select(model, read));
    std::vector<std::byte> picked;
    for (Index i = done.begin; i < done.end; ++i) {
      const std::byte* row = values.at((source_row(i) - read.begin) * row_values);
      picked.insert(picked.end(), row, row + row_bytes);
    }
    check(H5Dwrite(copy.id(), type, make_space({done.size() * row_values}), select(copy, done), H5P_DEFAULT,
                   picked.data()),
          copy, "write");
  }
}

void set_column(const Node& table, const std::string& field, const std::vector<double>& numbers) {
  edit_column(table, field, [&](hid_t type, std::size_t row, std::byte* place) {
    double number = numbers[row % numbers.size()];
    if (H5Tget_size(type) > sizeof number) table.fail("has a field that is too wide.");
    check(H5Tconvert(H5T_NATIVE_DOUBLE, type, 1, &number, nullptr, H5P_DEFAULT), table, "write");
    std::memcpy(place, &number, H5Tget_size(type));
  });
}

void set_text_column(const Node& table, const std::string& field, const std::string& text) {
  edit_column(table, field, [&](hid_t type, std::size_t /*row*/, std::byte* place) {
    if (H5Tis_variable_str(type) > 0) {
      const char* pointer = text.c_str();
      std::memcpy(place, static_cast<const void*>(&pointer), sizeof pointer);
    } else {
      std::memset(place, 0, H5Tget_size(type));
      if (text.size() <= H5Tget_size(type)) text.copy(reinterpret_cast<char*>(place), text.size());
    }
  });
}

}  // namespace framepipe::hdf5

// netCDF-4, in either data model. What its attributes mean is up to the CF conventions.
#include <algorithm>

#include "io/formats/cf.hpp"
#include "io/hdf5/types.hpp"

namespace framepipe::formats {

bool is_netcdf(const Node& root) {
  constexpr std::size_t most_variables = 8192;
  if (root.has_attribute("_NCProperties") || root.has_attribute("_nc3_strict")) return true;
  // Libraries too old to write those still number the dimensions.
  if (root.child_names().size() > most_variables) return false;
  return std::ranges::any_of(root.children(), [](const Node& node) { return node.has_attribute("_Netcdf4Dimid"); });
}

namespace {

std::vector<std::string> find(const Node& root) {
  if (!is_netcdf(root)) return {};
  std::vector<Node> variables;
  root.walk([&](const Node& node) {
    if (hdf5::stored_type_of(node) && !node.dims().empty()) variables.push_back(node);
  });
  const std::set<std::string> helpers = cf::helpers_among(variables);
  std::erase_if(variables, [&](const Node& node) { return helpers.contains(node.path()); });
  std::ranges::stable_sort(variables, std::greater(), [](const Node& node) { return product(node.dims()); });
  return dataset_paths(variables);
}

void describe(const Node& /*root*/, const Node& samples, Description& found) {
  cf::describe_axes(samples, "s", found);
  cf::describe_values(samples, found);
  if (const auto fill = cf::default_fill(samples)) found.add_marker(*fill, "netCDF's default");
}

}  // namespace

extern const Format netcdf{"netcdf", find, describe, cf::write_scale, nullptr, cf::write_quantity};

}  // namespace framepipe::formats

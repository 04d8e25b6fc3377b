// MATLAB's files before version 7.3, which is HDF5.
#include "io/drivers/driver.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "base/text.hpp"
#include "io/array/derived.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/datasets.hpp"
#include "io/drivers/mat/variables.hpp"
#include "io/formats/matlab.hpp"

namespace framepipe {
namespace {

using mat::Variable;

Datasets summaries(const std::vector<Variable>& variables) {
  Datasets all;
  for (const Variable& variable : variables) all.push_back({variable.name, variable.dims, name_of(variable.type)});
  return all;
}

std::vector<Variable> numeric_variables(const OpenFile& file) {
  std::vector<Variable> variables = mat::find_variables(file);
  std::erase_if(variables, [](const Variable& variable) { return variable.is_text; });
  return variables;
}

/// A list of times is no rival of samples that are at least as many.
std::string largest_by_far(const std::string& path, const Datasets& all) {
  Datasets candidates = largest_first(all);
  const auto is_clock = [](const DatasetSummary& dataset) {
    return dataset.shape[0] == 1 && claims::names_time(dataset.path.substr(dataset.path.rfind('/') + 1));
  };
  const auto samples = std::ranges::find_if_not(candidates, is_clock);
  if (samples != candidates.end() && product(samples->shape) == product(candidates[0].shape)) {
    std::erase_if(candidates, is_clock);
  }
  require_clear_leader(path, candidates);
  return candidates[0].path;
}

StoredValue value_of(const OpenFile& file, const Variable& variable, ReaderPointer reader) {
  constexpr Index most_values = Index{1} << 24;
  const Index count = product(variable.dims);
  if (count > most_values) {
    throw UsageError(
        fmt::format("{}: {} has {} values, too many for an option.", file.path, printable(variable.name), count));
  }
  std::vector<double> parts(static_cast<std::size_t>(count * variable.type.parts()));
  widened_array(std::move(reader), Scalar::f64)
      ->read(dense_slab(reinterpret_cast<std::byte*>(parts.data()), 8 * variable.type.parts(), variable.dims));
  StoredValue value{.files = {file.path}};
  if (variable.is_text) {
    std::string& text = value.texts.emplace_back();
    for (const double code : parts) text += code >= 0 && code < 256 ? static_cast<char>(static_cast<int>(code)) : '?';
    return value;
  }
  value.shape = variable.dims;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    (variable.type.complex && i % 2 == 1 ? value.imaginary : value.numbers).push_back(parts[i]);
  }
  return value;
}

/// Looks up the fields of structs, in any case as MUST does. A struct may hold the samples too, so it is read only
/// once.
class SmallFields {
 public:
  SmallFields(const OpenFile& file, const std::vector<Variable>& variables, ChunkCache& cache)
      : file_(file), variables_(variables), cache_(cache) {}

  StoredValue operator()(const std::string& name) const {
    const std::string key = lower_case(name);
    if (const std::string top = key.substr(0, key.find('/')) + "/"; values_.try_emplace(top).second) read_struct(top);
    return values_[key];
  }

 private:
  void read_struct(const std::string& top) const {
    constexpr Index largest = Index{1} << 20;
    constexpr std::size_t most_fields = 256;
    Index room = 8 * largest;
    std::vector<Variable> fields;
    for (const Variable& variable : variables_) {
      const bool small = !variable.type.complex && product(variable.dims) <= std::min(largest, room);
      const bool together = fields.empty() || variable.compressed == fields.front().compressed;
      if (!small || !together || fields.size() == most_fields || !lower_case(variable.name).starts_with(top)) continue;
      room -= product(fields.emplace_back(variable).dims);
    }
    if (fields.empty()) return;
    std::vector<ReaderPointer> readers = open_members(file_, fields, cache_);
    for (std::size_t i = 0; i < fields.size(); ++i) {
      values_[lower_case(fields[i].name)] = value_of(file_, fields[i], std::move(readers[i]));
    }
  }

  const OpenFile& file_;
  const std::vector<Variable>& variables_;
  ChunkCache& cache_;
  mutable std::map<std::string, StoredValue> values_;
};

class MatInput final : public ArrayInput {
 public:
  MatInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    const std::vector<Variable> variables = numeric_variables(file);
    const Datasets datasets = summaries(variables);
    const bool given = !options.dataset.empty();
    const Variable& chosen =
        variables[named_dataset(path, datasets, given ? options.dataset : largest_by_far(path, datasets))];
    ReaderPointer samples = open_variable(file, chosen, context().cache);
    claims::Description found(chosen.dims, 1, options);
    found.claims.record({"dataset", chosen.name, "", given ? "input.dataset" : "by far the largest variable"});
    if (!options.imaginary.empty()) {
      const Variable& other = variables[named_dataset(path, datasets, options.imaginary, "input.imaginary")];
      if (chosen.type.complex || other.type != chosen.type || other.dims != chosen.dims) {
        throw UsageError(path + ": input.imaginary and input.dataset must be real, and alike in shape and type.");
      }
      samples = pair_arrays(std::move(samples), open_variable(file, other, context().cache));
      found.claims.record({"imaginary", other.name, "", "input.imaginary"});
    }
    const char* toolbox =
        formats::describe_toolbox_struct(chosen.name, SmallFields(file, variables, context().cache), found);
    found.settle();
    adopt(toolbox != nullptr ? toolbox : "mat", chosen.name, std::move(samples), found);
  }
};

StoredValue read_variable(const std::string& path, const ValueLocation& location) {
  if (!location.attribute.empty()) throw UsageError(path + ": has no attributes. Name a variable with `dataset`.");
  ReadContext context;
  const OpenFile file = context.files.open(path);
  const std::vector<Variable> variables = mat::find_variables(file);
  const Variable& variable = variables[named_dataset(path, summaries(variables), location.object, "`dataset`")];
  return value_of(file, variable, open_variable(file, variable, context.cache));
}

Datasets list_variables(const std::string& path) {
  WatchedFiles files;
  return largest_first(summaries(numeric_variables(files.open(path))));
}

/// Version 4 has no mark.
bool is_mat(const Candidate& file) {
  return file.head.starts_with("MATLAB 5") || (!file.head.empty() && file.suffix == ".mat");
}

}  // namespace

const Driver& mat_driver() {
  static const Driver driver{{".mat"}, is_mat, open_as<MatInput>, read_variable, list_variables};
  return driver;
}

}  // namespace framepipe

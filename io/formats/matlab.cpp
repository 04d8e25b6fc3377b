#include "io/formats/matlab.hpp"

#include <algorithm>
#include <cmath>

#include "base/acquisition.hpp"
#include "base/text.hpp"
#include "io/formats/ultrasound.hpp"

namespace framepipe::formats {
namespace {

class Struct {
 public:
  Struct(Variables variables, std::string name) : variables_(variables), name_(std::move(name)) {}

  std::string origin(const std::string& field) const { return name_ + "/" + field; }
  StoredValue value(const std::string& field) const { return variables_(origin(field)); }
  std::vector<double> numbers(const std::string& field) const { return value(field).numbers; }
  Fact fact(const std::string& field) const {
    const std::vector<double> all = numbers(field);
    return {!all.empty() && std::isfinite(all[0]) ? std::optional(all[0]) : std::nullopt, origin(field)};
  }

  /// The field as rows of `width`, whichever way round it is stored. Empty if it does not fit.
  std::vector<std::vector<double>> rows(const std::string& field, Index width) const {
    const StoredValue table = value(field);
    const Index size = std::ssize(table.numbers);
    if (size == 0 || size % width != 0) return {};
    // MATLAB's rows are the stored columns.
    const bool in_columns = table.shape.size() == 2 && table.shape[0] == width;
    std::vector<std::vector<double>> all(static_cast<std::size_t>(size / width));
    for (Index i = 0; i < size; ++i) all[in_columns ? i % std::ssize(all) : i / width].push_back(table.numbers[i]);
    return all;
  }

 private:
  Variables variables_;
  std::string name_;
};

/// A convex probe has its ends at z = 0.
Probe must_probe(const Struct& param, Index elements) {
  if (const auto rows = param.rows("elements", elements); rows.size() == 2) return {rows[0], rows[1]};
  const double pitch = param.fact("pitch").value.value_or(0);
  const auto count = static_cast<double>(elements);
  if (pitch <= 0 || param.fact("Nelements").value.value_or(count) != count) return {};
  Probe probe = row_of_elements(elements, pitch, param.fact("radius").value.value_or(0));
  const double ends = probe.z.empty() ? 0 : probe.z.front();
  for (double& z : probe.z) z -= ends;
  return probe;
}

std::vector<Transmit> must_transmits(const Struct& param, Index elements) {
  const auto rows = param.rows("TXdelay", elements);
  if (rows.empty() && !param.numbers("TXdelay").empty()) return {{Wavefront::curved}};
  const auto weights = param.rows("TXapodization", elements);
  std::vector<Transmit> transmits;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    std::vector<double>& times = transmits.emplace_back(Transmit{.front = Wavefront::curved, .firing = rows[i]}).firing;
    for (std::size_t e = 0; !weights.empty() && e < times.size(); ++e) {
      if (weights[i % weights.size()][e] == 0) times[e] = NAN;
    }
  }
  return transmits;
}

/// Samples x elements x frames, in MATLAB's order.
void describe_must(const Struct& param, bool iq, claims::Description& found) {
  found.set_rate(Role::sample, param.fact("fs"));
  found.set_start(Role::sample, param.fact("t0"));
  found.set_rate(Role::frame, param.fact("PRF"));
  if (!param.fact("PRF").value) found.set_step(Role::frame, param.fact("PRP"));
  if (iq) found.set_carrier(param.fact("fc"));
  found.set_geometry(frequency_list, param.numbers("fc"), param.origin("fc"));
  found.set_geometry(speed_list, param.numbers("c"), param.origin("c"));
  const Index elements = found.size(Role::vector);
  const Probe probe = must_probe(param, elements);
  set_probe(probe, param.origin(probe.y.empty() ? "pitch" : "elements"), found);
  set_sequence(must_transmits(param, elements), probe, param.numbers("t0"), param.origin("TXdelay"), found);
}

/// Samples x pairs, in MATLAB's order.
void describe_brain(const Struct& data, claims::Description& found) {
  found.set_stamps(claims::series_of(data.numbers("time"), data.origin("time")).in("s"));
  const std::array centres{"array/el_xc", "array/el_yc", "array/el_zc"};
  for (std::size_t k = 0; k < centres.size(); ++k) {
    found.set_geometry(element_lists[k], data.numbers(centres[k]), data.origin(centres[k]));
  }
  for (const auto& [list, field] : {std::pair{pair_lists[0], "tx"}, {pair_lists[1], "rx"}}) {
    std::vector<double> indices = data.numbers(field);
    for (double& index : indices) --index;
    found.set_geometry(list, std::move(indices), data.origin(field));
  }
  found.set_geometry(frequency_list, data.numbers("array/centre_freq"), data.origin("array/centre_freq"));
  // Older files have the second. Further coefficients mean a speed that depends on the direction.
  for (const char* field : {"material/vel_spherical_harmonic_coeffs", "ph_velocity"}) {
    const std::vector<double> terms = data.numbers(field);
    if (terms.empty()) continue;
    const bool one_speed = std::count(terms.begin() + 1, terms.end(), 0) == std::ssize(terms) - 1;
    if (one_speed) found.set_geometry(speed_list, {terms[0]}, data.origin(field));
    break;
  }
}

std::optional<Struct> must_struct(Variables variables) {
  for (const char* name : {"param", "PARAM"}) {
    const Struct param(variables, name);
    if (param.fact("fs").value && (param.fact("pitch").value || param.fact("elements").value)) return param;
  }
  return std::nullopt;
}

bool names_echoes(const std::string& variable) {
  const std::string name = lower_case(variable);
  return (name.starts_with("rf") || name.starts_with("iq")) && name.find('/') == std::string::npos;
}

bool is_brain(const Struct& data) {
  return std::ranges::all_of(std::array{"tx", "rx", "time", "array/el_xc"},
                             [&](const char* field) { return data.fact(field).value.has_value(); });
}

auto variables_of(const Node& root) {
  return [&root](const std::string& name) {
    const Node node = root[name];
    return node.is_dataset() && !node.has_attribute("MATLAB_empty") ? node.value().value_or(StoredValue{})
                                                                    : StoredValue{};
  };
}

std::vector<std::string> find_must(const Node& root) {
  if (!must_struct(variables_of(root))) return {};
  return dataset_paths({root["RF"], root["IQ"]});
}

std::vector<std::string> find_brain(const Node& root) {
  if (!is_brain({variables_of(root), "exp_data"})) return {};
  return dataset_paths({root["exp_data/time_data"]});
}

void describe(const Node& root, const Node& samples, Description& found) {
  describe_toolbox_struct(samples.path().substr(1), variables_of(root), found);
}

}  // namespace

const char* describe_toolbox_struct(const std::string& samples, Variables variables, claims::Description& found) {
  if (const std::optional<Struct> param = names_echoes(samples) ? must_struct(variables) : std::nullopt) {
    describe_must(*param, lower_case(samples).starts_with("iq"), found);
    return "must";
  }
  if (!samples.ends_with("/time_data")) return nullptr;
  const Struct data(variables, samples.substr(0, samples.rfind('/')));
  if (!is_brain(data)) return nullptr;
  describe_brain(data, found);
  return "brain";
}

extern const Format must{"must", find_must, describe};
extern const Format brain{"brain", find_brain, describe};

}  // namespace framepipe::formats

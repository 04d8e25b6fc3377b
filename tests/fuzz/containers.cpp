#include "tests/fuzz/containers.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include "base/error.hpp"
#include "io/hdf5/create.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/types.hpp"
#include "io/output.hpp"
#include "io/text/words.hpp"
#include "tests/support/scratch_folder.hpp"

namespace framepipe::test {
namespace {

/// The first file of each is the one that is opened, or the store that holds it.
const std::map<std::string_view, std::vector<std::string>>& file_names() {
  static const std::map<std::string_view, std::vector<std::string>> names{
      {"bin", {"a.bin", "a.bin.json"}},
      {"dt1", {"a.hd", "a.dt1"}},
      {"dzt", {"a.dzt"}},
      {"hdf5", {"a.h5"}},
      {"mala", {"a.rad", "a.rd3"}},
      {"mat", {"a.mat"}},
      {"mseed", {"a.mseed"}},
      {"npy", {"a.npy", "a.npy.json"}},
      {"openephys",
       {"e/r/structure.oebin", "e/r/continuous/n.a-AP/continuous.dat", "e/r/continuous/n.a-AP/sample_numbers.npy",
        "settings.xml"}},
      {"segy", {"a.sgy"}},
      {"sigmf", {"a.sigmf-meta", "a.sigmf-data"}},
      {"spikeglx", {"a.ap.meta", "a.ap.bin"}},
      {"table", {"a.csv"}},
      {"tdms", {"a.tdms"}},
      {"wav", {"a.wav"}},
      {"zarr2",
       {"a.zarr/.zgroup", "a.zarr/x/.zarray", "a.zarr/x/.zattrs", "a.zarr/x/0.0", "a.zarr/sample/.zarray",
        "a.zarr/sample/.zattrs", "a.zarr/sample/0"}},
      {"zarr3", {"a.zarr/zarr.json", "a.zarr/x/zarr.json", "a.zarr/x/c/0/0", "a.zarr/t/zarr.json", "a.zarr/t/c/0"}},
  };
  return names;
}

std::string store(std::string_view target, std::string_view bytes) {
  static const ScratchFolder folder;
  const std::vector<std::string>& names = file_names().at(target);
  const std::filesystem::path own = folder / std::string(target);
  for (const std::string& name : names) {
    const std::size_t end = &name == &names.back() ? bytes.size() : std::min(bytes.find(file_separator), bytes.size());
    std::filesystem::create_directories((own / name).parent_path());
    std::filesystem::remove(own / name);  // Some file systems flush a file that is truncated.
    std::ofstream(own / name, std::ios::binary) << bytes.substr(0, end);
    bytes.remove_prefix(std::min(end + file_separator.size(), bytes.size()));
  }
  return own / (target.starts_with("zarr") ? "a.zarr" : names[0]);
}

/// Its numbers repeat until they fill `shape`, which is like "2,3", or "-" for a scalar.
void add_dataset(const hdf5::Node& group, const std::string& name, std::string_view shape, std::string_view numbers) {
  constexpr Index most_values = 4096;
  Dims dims;
  for (const std::string_view word : split(shape, ",-")) {
    dims.push_back(std::min(as_count(parse_number(word)).value_or(0), most_values));
    if (dims.size() > 5 || product(dims) > most_values) throw RunError("too large");
  }
  std::vector<double> values;
  for (const std::string_view word : split(numbers, " "))
    values.push_back(std::strtod(std::string(word).c_str(), nullptr));
  if (values.empty()) values.push_back(0);
  for (std::size_t i = 0; std::ssize(values) < product(dims); ++i) values.push_back(double{values[i]});
  write_whole(create_dataset(group, name, hdf5::make_type({Scalar::f64}), dims), values.data());
}

/// Damaged bytes would only try the HDF5 library, so the formats get a sound file that follows an outline. Its lines
/// are "PATH SHAPE NUMBERS" and "PATH @ATTRIBUTE TEXT".
void write_outline(const std::string& path, std::string_view outline) {
  hdf5::WritableFile file(path, path);
  for (const std::string_view line : split(outline, "\n")) {
    const std::vector<std::string_view> words = split(line, " ");
    const std::vector<std::string_view> names = split(words.size() < 3 ? "" : words[0], "/");
    if (names.empty() || names.size() > 8) throw RunError("no outline");
    hdf5::Node group = file.root();
    for (std::size_t i = 0; i + 1 < names.size(); ++i) group = create_group(group, std::string(names[i]));
    const std::string name(names.back());
    const std::string_view content = line.substr(static_cast<std::size_t>(words[2].data() - line.data()));
    if (words[1].starts_with('@')) {
      set_text(group[name] ? group[name] : create_group(group, name), std::string(words[1].substr(1)),
               std::string(content));
    } else {
      add_dataset(group, name, words[1], content);
    }
  }
  file.close();
}

/// A value must not depend on the box that it is read in.
void read_samples(InputSource& input) {
  constexpr Index longest = 100;
  const Signal& signal = input.signal();
  const Index bytes = signal.type.bytes();
  Box all = whole(signal.shape());
  Box part;
  for (const Role role : all_roles) {
    all[role].begin = std::max<Index>(all[role].end - longest, 0);
    part[role] = {all[role].begin + all[role].size() / 3, all[role].end - all[role].size() / 4};
  }
  std::vector<std::byte> values(static_cast<std::size_t>(count(all) * bytes));
  std::vector<std::byte> alone(static_cast<std::size_t>(count(part) * bytes));
  std::vector<std::byte> within(alone.size());
  const View view = dense_view(values.data(), signal.type, all, signal.order());
  input.read(view);
  input.read(dense_view(alone.data(), signal.type, part, signal.order()));
  copy_values(view.slice(part), dense_view(within.data(), signal.type, part, signal.order()));
  if (alone != within) throw std::logic_error("two boxes disagree on a value");
  input.finish();
}

}  // namespace

bool is_container_target(std::string_view target) { return file_names().contains(target); }

void read_container(std::string_view target, std::string_view bytes) {
  const std::string path = store(target, bytes);
  if (target == "table") {
    for (const char* column : {"2", "gain"}) read_value(path, {.column = column});
    return;
  }
  if (target == "hdf5") {
    write_outline(path, bytes);
    return read_samples(*open_input(path, {}));
  }
  read_fingerprint(path);
  constexpr std::size_t most_datasets = 4;
  const std::vector<DatasetSummary> datasets = list_datasets(path);
  for (std::size_t i = 0; i < std::min(datasets.size(), most_datasets); ++i) {
    read_samples(*inspect_input(path, {.dataset = datasets[i].path}));
  }
  read_samples(*open_input(path, {}));
}

}  // namespace framepipe::test

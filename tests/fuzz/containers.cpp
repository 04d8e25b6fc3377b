#include "tests/fuzz/containers.hpp"

#include <algorithm>
#include <fstream>
#include <map>

#include "io/output.hpp"
#include "tests/support/scratch_folder.hpp"

namespace framepipe::test {
namespace {

/// The first file of each is the one that is opened, or the folder that holds it.
const std::map<std::string_view, std::vector<std::string>>& file_names() {
  static const std::map<std::string_view, std::vector<std::string>> names{
      {"bin", {"a.bin", "a.bin.json"}},
      {"dt1", {"a.hd", "a.dt1"}},
      {"dzt", {"a.dzt"}},
      {"mala", {"a.rad", "a.rd3"}},
      {"mat", {"a.mat"}},
      {"mseed", {"a.mseed"}},
      {"npy", {"a.npy", "a.npy.json"}},
      {"openephys", {"structure.oebin", "continuous/a/continuous.dat", "continuous/a/sample_numbers.npy"}},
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
  return own / names[0].substr(0, names[0].find('/'));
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
  read_fingerprint(path);
  constexpr std::size_t most_datasets = 4;
  const std::vector<DatasetSummary> datasets = list_datasets(path);
  for (std::size_t i = 0; i < std::min(datasets.size(), most_datasets); ++i) {
    read_samples(*inspect_input(path, {.dataset = datasets[i].path}));
  }
  read_samples(*open_input(path, {}));
}

}  // namespace framepipe::test

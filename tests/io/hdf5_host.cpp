// A program that embeds framepipe may use the same HDF5 library itself.
#include <doctest/doctest.h>
#include <hdf5.h>

#include <fstream>
#include <numeric>

#include "base/error.hpp"
#include "io/hdf5/file.hpp"
#include "io/hdf5/filters.hpp"
#include "io/input.hpp"
#include "io/output.hpp"
#include "tests/support/scratch_folder.hpp"

namespace framepipe {
namespace {

constexpr int zstd_filter = 32015;

struct HostProgram {
  ScratchFolder folder;
  std::string path = folder / "a.h5";
  std::vector<float> values = std::vector<float>(1000);
  Signal signal{.type = {Scalar::f32}, .dimensions = {{Role::sample, 1000}}};

  void write_with_zstd() {
    signal.axes.sample.size = 1000;
    std::iota(values.begin(), values.end(), 0.0F);
    const auto sink = create_output({.path = path, .compression = Compression::zstd, .sync = false}, signal, nullptr);
    sink->write(view_of(values));
    sink->commit({});
  }

  std::vector<float> read_samples() const {
    std::vector<float> found(values.size());
    open_input(path, {})->read(view_of(found));
    return found;
  }

  View view_of(std::vector<float>& numbers) const {
    return dense_view(numbers.data(), signal.type, whole(signal.shape()), signal.order());
  }
};

TEST_CASE_FIXTURE(HostProgram, "the host's HDF5 error handler stays, and hears none of our errors") {
  H5E_auto2_t usual = nullptr;
  void* usual_data = nullptr;
  REQUIRE(H5Eget_auto2(H5E_DEFAULT, &usual, &usual_data) >= 0);
  int heard = 0;
  H5Eset_auto2(
      H5E_DEFAULT, [](hid_t, void* count) { return ++*static_cast<int*>(count); }, &heard);

  write_with_zstd();
  CHECK(read_samples() == values);
  std::ofstream(path) << "no HDF5";
  CHECK_THROWS_WITH_AS(open_input(path, {}), doctest::Contains("not an HDF5 file"), RunError);
  CHECK(heard == 0);
  CHECK(H5Fclose(H5I_INVALID_HID) < 0);
  CHECK(heard == 1);
  H5Eset_auto2(H5E_DEFAULT, usual, usual_data);
}

TEST_CASE_FIXTURE(HostProgram, "the host's HDF5 filter stays") {
  // It can only encode, which tells it from ours.
  const auto fail = [](unsigned, std::size_t, const unsigned*, std::size_t, std::size_t*, void**) {
    return std::size_t{0};
  };
  const H5Z_class2_t own{H5Z_CLASS_T_VERS, zstd_filter, 1, 0, "the host's", nullptr, nullptr, fail};
  REQUIRE(H5Zregister(&own) >= 0);

  write_with_zstd();
  hdf5::lend_codecs();
  CHECK(read_samples() == values);
  unsigned abilities = 0;
  CHECK(H5Zget_filter_info(zstd_filter, &abilities) >= 0);
  CHECK(abilities == H5Z_FILTER_CONFIG_ENCODE_ENABLED);
  CHECK(H5Zunregister(zstd_filter) >= 0);
}

TEST_CASE_FIXTURE(HostProgram, "a codec is lent to HDF5 when the library itself must decode") {
  write_with_zstd();
  REQUIRE(H5Zunregister(zstd_filter) >= 0);
  CHECK(read_samples() == values);
  CHECK(hdf5::open_file(path)["data"].numbers() == std::vector<double>(values.begin(), values.end()));
  CHECK(H5Zfilter_avail(zstd_filter) > 0);
}

}  // namespace
}  // namespace framepipe

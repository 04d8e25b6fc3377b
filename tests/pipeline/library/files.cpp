#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/pipeline/library/support.hpp"

namespace framepipe::test {
namespace {

using Status = framepipe::Outcome::Status;

/// A recording of 4 x 6000 samples, saved in three files.
class Files {
 public:
  Files() {
    for (Index i = 0; i < 3; ++i) save_part(i, static_cast<double>(i) * 2);
  }
  ~Files() { std::filesystem::remove_all(folder_); }
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;

  std::string path(const std::string& name) const { return folder_ / name; }

  void save_part(Index number, double start) const {
    std::vector<float> values = floats_of(part_of(all, {0, 4}, {number * 2000, (number + 1) * 2000}));
    Recording::array({values.data(), Dtype::float32, {4, 2000}},
                     {{"sample_step", test_step}, {"sample_start", start}, {"start_time", "2024-05-01T12:00:00Z"}})
        .save(path("in" + std::to_string(number) + ".h5"), {{"sync", false}}, {.overwrite = true});
  }

  const Array all = random_array({1, 4, 6000});

 private:
  std::filesystem::path folder_ =
      std::filesystem::temp_directory_path() / ("framepipe-library-" + std::to_string(getpid()));
};

}  // namespace

BACKEND_TEST("library: joined files are one recording, whole or in slices") {
  const Files files;
  const Recording joined = Recording::open({files.path("in*.h5")}, {{"continuous", true}});
  const Recording result = Pipeline().then("decimate", {{"factor", 4}})(joined).then("stats");
  CHECK(result.description().shape == std::vector<Index>{4, 1500});
  CHECK(result.description().sample.unit == "s");
  const Array want = run_stages("decimate factor=4", files.all).array;
  Caller caller(backend);
  CHECK(relative_error(caller.computed(result), want) < 2e-5);
  CHECK(caller.report.tables.at(0).table == "stats");
  CHECK(result.tables().tables.size() == caller.report.tables.size());
  const Slices part{.vector = {1, 3}, .sample = {450, 550}};
  CHECK(relative_error(caller.computed(result, {}, part), part_of(want, {1, 3}, {450, 550})) < 2e-5);

  result.save(files.path("out.h5"));
  CHECK(relative_error(caller.computed(Recording::open({files.path("out.h5")})), want) < 2e-5);
  CHECK(mentions(error_of([&] { result.save(files.path("out.h5")); }), "Pass `overwrite`"));
}

TEST_CASE("library: files that are not one recording are refused") {
  const Files files;
  CHECK(mentions(error_of([&] { Recording::open({files.path("in*.h5")}); }), "`input.continuous=true`"));
  CHECK(error_of([&] { Recording::open({files.path("absent.h5")}); }).kind() == Error::Kind::file);
  files.save_part(2, 9);
  CHECK(mentions(error_of([&] { Recording::open({files.path("in*.h5")}, {{"continuous", true}}); }), "gap"));
}

TEST_CASE("library: a batch reports each output, and each failure with its place") {
  const Files files;
  std::ofstream(files.path("in3.h5")) << "no HDF5";
  const RunOptions resume{.resume = true};
  const auto run = [&](const Pipeline& chain, Status status) {
    const Report report = chain.run({files.path("in*.h5")}, files.path("out/{stem}.h5"), resume);
    for (const auto& outcome : report.outcomes) {
      if (outcome.error) CHECK(outcome.error->input() == files.path("in3.h5"));
    }
    return std::ranges::count(report.outcomes, status, &framepipe::Outcome::status);
  };
  const Pipeline chain = Pipeline().then("demean");
  CHECK(run(chain, Status::written) == 3);
  CHECK(run(chain, Status::current) == 3);
  CHECK(run(chain, Status::failed) == 1);

  const Pipeline own = chain.map([](const ArrayView& /*in*/, const ArrayView& out) {
    for (Index v = 0; v < out.shape[1]; ++v)
      std::fill_n(static_cast<float*>(out.data) + v * out.strides[1], out.shape[2], 1);
  });
  CHECK(run(own, Status::written) == 3);
  CHECK(run(own, Status::written) == 3);
  const Pipeline throwing = chain.map([](const ArrayView&, const ArrayView&) { throw std::domain_error("mine"); });
  CHECK_THROWS_AS(run(throwing, Status::written), std::domain_error);

  std::ofstream(files.path("bad.yaml")) << "stages:\n  - demaen\n";
  CHECK(error_of([&] { Pipeline::load(files.path("bad.yaml")); }).location() == files.path("bad.yaml") + ":2:5");
}

}  // namespace framepipe::test

// A format that exists only here shows that a driver and a writer need nothing but their own file.
#include <doctest/doctest.h>

#include <array>
#include <filesystem>
#include <fstream>

#include "base/error.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/driver.hpp"
#include "io/write/pending_file.hpp"
#include "io/write/writer.hpp"
#include "tests/support/scratch_folder.hpp"

namespace framepipe {
namespace {

/// NAME.toy holds this header and rows of int16. NAME.toy.rate holds the sample rate, as text.
struct ToyHeader {
  std::array<char, 8> mark{'T', 'O', 'Y'};
  Index samples = 0;
  Index vectors = 0;
  double rate = 0;
};

double rate_beside(const std::string& path, WatchedFiles& files) {
  const OpenFile file = files.open(path + ".rate");
  std::string text(static_cast<std::size_t>(file.size()), '\0');
  file.read_at(0, reinterpret_cast<std::byte*>(text.data()), file.size());
  return std::stod(text);
}

class ToyInput final : public ArrayInput {
 public:
  ToyInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    ToyHeader header;
    file.read_at(0, reinterpret_cast<std::byte*>(&header), sizeof header);
    claims::Description found({header.samples, header.vectors}, 1, options);
    found.set_time_major();
    found.set_rate(Role::sample, {header.rate, "the header"});
    found.set_rate(Role::sample, {rate_beside(path, context().files), "the rate file"});
    found.settle();
    adopt("toy", "rows", plain_array({found.dims, {Scalar::i16}}, file, sizeof header), found);
  }
};

StoredValue toy_value(const std::string& path, const ValueLocation& /*location*/) {
  WatchedFiles files;
  return {.numbers = {rate_beside(path, files)}, .files = files.besides("")};
}

class ToySink final : public Sink {
 public:
  ToySink(const OutputOptions& options, const Signal& signal)
      : header_{.samples = signal.axes.sample.size, .vectors = signal.axes.vector.size, .rate = 100},
        pending_(options.path, options.inputs) {}

  void write(const View& from) override {
    const Index row_bytes = header_.vectors * from.type.bytes();
    pending_.file().write_at(Index{sizeof header_} + from.box.sample.begin * row_bytes, from.data,
                             from.box.sample.size() * row_bytes);
  }

  void commit(const std::vector<SideArray>& /*side_arrays*/) override {
    pending_.file().write_at(0, reinterpret_cast<const std::byte*>(&header_), sizeof header_);
    pending_.publish(false, false);
  }

 private:
  ToyHeader header_;
  PendingFile pending_;
};

template <class Entry>
std::vector<const Entry*> in_front_of(std::vector<const Entry*> registry, const Entry& entry) {
  registry.insert(registry.begin(), &entry);
  return registry;
}

struct Toy {
  Driver driver{
      {".toy"}, [](const Candidate& file) { return file.head.starts_with("TOY"); }, open_as<ToyInput>, toy_value};
  Writer writer{[](const OutputOptions& options) { return options.path.ends_with(".toy"); },
                [](const OutputOptions& options, const Signal& result, const InputSource*) {
                  return PlannedOutput{[&] { return std::make_unique<ToySink>(options, result); }};
                }};
  Drivers drivers = in_front_of(all_drivers(), driver);
  Writers writers = in_front_of(all_writers(), writer);

  ScratchFolder folder;
  std::string path = folder / "a.toy";
  Signal signal{.type = {Scalar::i16}, .dimensions = {{Role::sample, 4}, {Role::vector, 2}}};

  Toy() {
    signal.axes.sample.size = 4;
    signal.axes.vector.size = 2;
    std::vector<std::int16_t> values{0, 1, 10, 11, 20, 21, 30, 31};
    const auto sink = create_output({.path = path}, signal, nullptr, writers);
    sink->write(dense_view(values.data(), signal.type, whole(signal.shape()), signal.order()));
    sink->commit({});
    state_rate("100");
  }

  void state_rate(const char* text) const { std::ofstream(path + ".rate") << text; }
};

TEST_CASE_FIXTURE(Toy, "a driver's samples are described, and read by the box") {
  const auto input = open_input(path, {}, drivers);
  CHECK(input->facts().format == "toy");
  CHECK(input->signal().shape() == signal.shape());
  CHECK(input->signal().axes.sample.step == 0.01);
  std::vector<std::int16_t> values(2);
  input->read(dense_view(values.data(), signal.type, {{0, 1}, {1, 2}, {1, 3}}, signal.order()));
  CHECK(values == std::vector<std::int16_t>{11, 21});
  input->finish();
}

TEST_CASE_FIXTURE(Toy, "a driver is found by its probe, and only in its registry") {
  CHECK(is_container(path, drivers));
  CHECK(!is_container(path + ".rate", drivers));
  CHECK(input_suffixes(drivers).front() == ".toy");
  CHECK(list_datasets(path, drivers).empty());
  CHECK_THROWS_WITH_AS(open_input(path, {}), doctest::Contains("not an HDF5 file"), RunError);
}

TEST_CASE_FIXTURE(Toy, "a driver's claims are compared, and the config settles them") {
  state_rate("250");
  CHECK_THROWS_WITH_AS(open_input(path, {}, drivers), doctest::Contains("the rate file"), RunError);
  InputOptions options;
  options.overrides.sample.step = 0.5;
  CHECK(open_input(path, options, drivers)->signal().axes.sample.step == 0.5);
}

TEST_CASE_FIXTURE(Toy, "a driver's companion files are watched") {
  const std::vector companions{path + ".rate"};
  const StoredValue value = read_value(path, {}, drivers);
  CHECK(value.numbers == std::vector{100.0});
  CHECK(value.files == companions);
  const auto input = open_input(path, {}, drivers);
  CHECK(input->facts().other_files == companions);
  state_rate("100.0");
  CHECK_THROWS_WITH_AS(input->finish(), doctest::Contains("a.toy.rate: the file changed"), RunError);
  std::filesystem::remove(companions[0]);
  CHECK_THROWS_WITH_AS(open_input(path, {}, drivers), doctest::Contains("a.toy.rate: cannot open"), RunError);
}

TEST_CASE_FIXTURE(Toy, "every writer is kept from replacing what must stay") {
  CHECK_THROWS_WITH_AS(check_output({.path = path}, signal, nullptr, writers), doctest::Contains("exists"), RunError);
  const auto input = open_input(path, {}, drivers);
  for (const Writers& registry : {writers, all_writers()}) {
    CHECK_THROWS_WITH_AS(check_output({.path = path, .overwrite = true}, signal, input.get(), registry),
                         doctest::Contains("in place"), UsageError);
  }
  const OutputOptions companion{.path = path + ".rate", .overwrite = true, .inputs = {path, path + ".rate"}};
  CHECK_THROWS_WITH_AS(check_output(companion, signal, input.get(), writers), doctest::Contains("takes values"),
                       UsageError);
}

}  // namespace
}  // namespace framepipe

#include "io/pipe/pipe.hpp"

#include <doctest/doctest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <numeric>

#include "base/error.hpp"
#include "io/drivers/driver.hpp"
#include "io/posix.hpp"

namespace framepipe {
namespace {

Signal example_signal() {
  Signal signal{.type = {Scalar::i32}, .dimensions = {{Role::sample, 10}, {Role::vector, 3}}};
  signal.axes.sample = {.size = 10, .start = 0.1, .step = 1.0 / 3, .unit = "s"};
  signal.axes.vector = {.size = 3, .unit = "m", .coordinates = {0, 1, 4}};
  signal.start_time = 1'654'356'464'800'325'476;
  signal.geometry["angles"] = {-0.1, 0.1};
  signal.history = {"stages: [\"demean\"]\n"};
  return signal;
}

/// A whole stream of the values 0 to 29, in a file without a name.
class SavedStream {
 public:
  SavedStream() {
    std::vector<std::int32_t> values(30);
    std::iota(values.begin(), values.end(), 0);
    const auto sink = create_stream(file_.number(), signal_, {Scalar::i32, 0.5});
    sink->write(dense_view(values.data(), signal_.type, whole(signal_.shape()), signal_.order()));
    sink->commit({{"stats", "mean", {1, 2}, {Scalar::u8}, {std::byte{7}, std::byte{9}}}});
  }

  Index size() const { return OpenFile{file_.number()}.size(); }
  void cut(Index bytes) const { REQUIRE(::ftruncate(file_.number(), bytes) == 0); }
  std::unique_ptr<InputSource> open() const {
    return stream_driver().open("/proc/self/fd/" + std::to_string(file_.number()), {});
  }

  std::vector<std::int32_t> read(InputSource& recording, Range samples) const {
    std::vector<std::int32_t> values(static_cast<std::size_t>(3 * samples.size()));
    recording.read(dense_view(values.data(), signal_.type, {{0, 1}, {0, 3}, samples}, signal_.order()));
    return values;
  }

 private:
  Signal signal_ = example_signal();
  Descriptor file_{::memfd_create("stream", 0)};
};

}  // namespace

TEST_CASE("a stream carries the description, the values and the side arrays") {
  const SavedStream stream;
  const auto recording = stream.open();
  const Signal& signal = recording->signal();
  CHECK((signal.axes == example_signal().axes));
  CHECK((signal.dimensions == example_signal().dimensions));
  CHECK((signal.start_time == example_signal().start_time));
  CHECK((signal.geometry == example_signal().geometry));
  CHECK((signal.history == example_signal().history));
  CHECK(recording->decoding().scale.at(0) == 0.5);

  recording->set_cache(24);
  CHECK(stream.read(*recording, {2, 6}).front() == 6);
  CHECK((stream.read(*recording, {5, 7}) == std::vector{15, 16, 17, 18, 19, 20}));
  CHECK_THROWS(stream.read(*recording, {0, 1}));
  recording->finish();
  CHECK(std::to_integer<int>(recording->side_arrays().at(0).bytes.at(1)) == 9);
}

TEST_CASE("a stream that is cut anywhere is an error") {
  const SavedStream stream;
  for (Index bytes = stream.size() - 1; bytes >= 0; --bytes) {
    stream.cut(bytes);
    CHECK_THROWS_AS(stream.open()->finish(), RunError);
  }
}

TEST_CASE("a stream header may list any number of coordinates, and only so much else") {
  const auto header = [](const char* key, const std::string& item, Index items) {
    std::string list = item;
    for (Index i = 1; i < items; ++i) list += "," + item;
    return R"({"axes":"sample","dtype":"int8","sample":{")" + (key + ("\":[" + list)) + "]},\"shape\":[" +
           std::to_string(items) + "]}";
  };
  CHECK(
      parse_stream_header(header("coordinates", "2", 1'000'001)).signal.axes.sample.coordinates.list().at(1'000'000) ==
      2);
  CHECK_THROWS_AS(parse_stream_header(header("later", "2", 1'000'001)), RunError);
  CHECK_THROWS_AS(parse_stream_header(header("coordinates", "{}", 10'001)), RunError);
}

TEST_CASE("an inconsistent stream header is refused") {
  CHECK(parse_stream_header(R"({"axes":"sample","shape":[5],"dtype":"int8","later":1})").signal.axes.sample.size == 5);
  for (const char* text : {
           "",
           "[[[[[[[[[[[[]]]]]]]]]]]]",
           R"({"axes":"sample","shape":[-5],"dtype":"int8"})",
           R"({"axes":"sample","shape":[5,5],"dtype":"int8"})",
           R"({"axes":"sample,sample","shape":[5,5],"dtype":"int8"})",
           R"({"axes":"vector,sample","shape":[4294967296,4294967296],"dtype":"int8"})",
           R"({"axes":"sample","shape":[5],"dtype":"int7"})",
           R"({"axes":"sample","shape":[5],"dtype":"int8","sample":{"coordinates":[1]}})",
       }) {
    CAPTURE(text);
    CHECK_THROWS_AS(parse_stream_header(text), RunError);
  }
}

}  // namespace framepipe

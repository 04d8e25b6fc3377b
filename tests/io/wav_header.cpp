#include "io/drivers/wav_header.hpp"

#include <doctest/doctest.h>

#include <fstream>

#include "tests/support/scratch_folder.hpp"

namespace framepipe::test {
namespace {

TEST_CASE("a WAV file turns into RF64 where its size passes 4 GiB") {
  const ScratchFolder folder;
  const std::string path = folder / "a.wav";
  for (const Index rows : {(Index{1} << 29) - 20, Index{1} << 29}) {
    const WavHeader written{.rate = 48000, .channels = 2, .sample_bytes = 4, .is_float = true, .rows = rows};
    const std::string trailer = format_wav_trailer("mark");
    const std::string head = format_wav_header(written, std::ssize(trailer));
    CHECK(head.starts_with(written.bytes() < Index{1} << 32 ? "RIFF" : "RF64"));
    (std::ofstream(path, std::ios::binary) << head).seekp(written.bytes(), std::ios::cur) << trailer;  // It is sparse.
    const Descriptor file = open_to_read(path);
    CHECK(read_wav_header({file.number(), path}).rows == rows);
    CHECK(read_wav_fingerprint({file.number(), path}) == "mark");
  }
}

}  // namespace
}  // namespace framepipe::test

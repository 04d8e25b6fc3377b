// WAV files of integers or floats. Each channel is a vector.
#include <cmath>

#include "io/array/derived.hpp"
#include "io/array/packed_numbers.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/wav_header.hpp"

namespace framepipe {
namespace {

Scalar scalar_of(const WavHeader& header) {
  switch (header.sample_bytes) {
    case 1: return Scalar::u8;
    case 2: return Scalar::i16;
    case 3: return Scalar::f32;
    case 4: return header.is_float ? Scalar::f32 : Scalar::i32;
    default: return header.is_float ? Scalar::f64 : Scalar::i64;
  }
}

ReaderPointer wav_array(const OpenFile& file, const WavHeader& header) {
  const ArrayFacts facts{{header.rows, header.channels}, {scalar_of(header)}};
  if (header.sample_bytes != 3)
    return plain_array(facts, file, header.offset, {header.sample_bytes, header.big_endian});
  return derived_array(plain_array(facts, file, header.offset), Scalar::f32,
                       [big_endian = header.big_endian](const ArrayReader& stored, const Slab& into) {
                         fill_by_pieces(into, [&](const Slab& piece) {
                           const Buffer bytes(3 * piece.values());
                           stored.read(dense_slab(bytes.data(), 3, piece.dims(), piece.corner()));
                           widen_int24(bytes.data(), reinterpret_cast<float*>(piece.data), piece.values(), big_endian);
                         });
                       });
}

class WavInput final : public ArrayInput {
 public:
  WavInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const OpenFile file = context().files.open(path);
    const WavHeader header = read_wav_header(file);
    claims::Description found({header.rows, header.channels}, 1, options);
    found.notes = header.notes;
    found.set_time_major();
    found.set_rate(Role::sample, {static_cast<double>(header.rate), "the format chunk"});
    if (!header.is_float) {
      found.set_calibration({std::ldexp(1.0, static_cast<int>(1 - 8 * header.sample_bytes))},
                            {header.sample_bytes == 1 ? -1.0 : 0.0}, "the full scale of the integers");
    }
    found.settle();
    InputFacts& facts = adopt("wav", "samples", wav_array(file, header), found);
    if (header.sample_bytes == 3) facts.dataset.dtype = "int24";
  }
};

}  // namespace

const Driver& wav_driver() {
  static const Driver driver{.suffixes = {".wav", ".rf64"},
                             .probe = [](const Candidate& file) { return has_wav_mark(file.head); },
                             .open = open_as<WavInput>};
  return driver;
}

}  // namespace framepipe

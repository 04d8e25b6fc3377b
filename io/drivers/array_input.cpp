#include "io/drivers/array_input.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "io/array/unwritten.hpp"
#include "io/claims/reading.hpp"

namespace framepipe {

void ArrayInput::add_notes(const std::vector<std::string>& notes) {
  constexpr std::size_t most_notes = 8;  // A stack may give the same note for each of its members.
  for (std::size_t i = 0; i < std::min(notes.size(), most_notes); ++i) facts_.notes.push_back(printable(notes[i]));
}

InputFacts& ArrayInput::adopt(const char* format, const std::string& dataset, ReaderPointer samples,
                              const claims::Description& found) {
  reader_ = std::move(samples);
  claims::Reading reading =
      claims::decide_reading(found, {path_, dataset, array().dims, array().type, array().lengths});
  layout_ = std::move(reading.layout);
  signal_ = std::move(reading.signal);
  stored_ = std::exchange(signal_.type.scalar, type_to_read(array(), signal_.type.scalar));
  decoding_ = std::move(reading.decoding);
  reinterpreted_ = reading.reinterpreted;

  facts_.format = format;
  facts_.dataset = {dataset, array().dims, name_of(array().type)};
  facts_.axes = layout_.axes;
  facts_.claims = std::move(reading.claims);
  facts_.other_files = context_.files.besides(path_);
  add_notes(found.notes);
  add_notes(context_.notes);
  return facts_;
}

Access ArrayInput::access() const {
  return {.chunk = layout_.chunk_shape(array().chunk),
          .compressed = array().compressed,
          .stored_chunk_bytes = product(array().chunk) * array().type.bytes()};
}

void ArrayInput::read(const View& into) {
  for (const Slab& slab : layout_.slabs(into)) read_as(*reader_, stored_, into.type.scalar, slab);
}

}  // namespace framepipe

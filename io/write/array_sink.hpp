// What the writers of all formats but HDF5 share.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>

#include "io/array/layout.hpp"
#include "io/posix.hpp"
#include "io/write/guards.hpp"
#include "io/write/writer.hpp"

namespace framepipe {

/// Sees to it that every value has arrived before the output appears.
class ArraySink : public Sink {
 public:
  ArraySink(OutputOptions options, Signal signal) : options_(std::move(options)), signal_(std::move(signal)) {}

  void write(const View& from) final;
  void commit(const std::vector<SideArray>& side_arrays) final;

 protected:
  virtual void store(const View& from) = 0;
  /// Refuses any, for those that came down a pipe.
  virtual void store_tables(const std::vector<SideArray>& columns);
  virtual void publish() = 0;

  const OutputOptions& options() const { return options_; }
  const Signal& signal() const { return signal_; }
  Type stored_type() const { return {options_.encoding.scalar, signal_.type.complex}; }

 private:
  OutputOptions options_;
  Signal signal_;
  std::atomic<Index> written_{0};
};

/// For a sink that is made from the options, the signal, the most rights that its file may give, and `details`.
template <class Made, class... Details>
auto starter(const OutputOptions& options, const Signal& signal, const InputSource* input, Details... details) {
  return [&options, &signal, rights = origin_of(input).public_rights, details...]() -> std::unique_ptr<Sink> {
    return std::make_unique<Made>(options, signal, rights, details...);
  };
}

/// For `Writer::read_fingerprint`.
template <std::optional<std::string> (*Read)(const OpenFile&)>
std::optional<std::string> fingerprint_in(const std::string& path) {
  const Descriptor file = open_to_read(path);
  return Read({file.number(), path});
}

/// Stores a number as the type `Field`, with its highest byte first.
template <class Field>
void put_big(void* header, Index offset, auto number) {
  const auto bytes = std::bit_cast<std::array<std::byte, sizeof(Field)>>(static_cast<Field>(number));
  std::ranges::reverse_copy(bytes, static_cast<std::byte*>(header) + offset);
}

void write_text(const OpenFile& file, Index offset, std::string_view text);

}  // namespace framepipe

// One end of a pipe. Waiting for the other end never delays an interrupt.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/coding.hpp"
#include "base/side_array.hpp"
#include "base/signal.hpp"
#include "base/view.hpp"

namespace framepipe {

class Channel {
 public:
  Channel(int descriptor, std::string name);

  const std::string& name() const { return name_; }

  /// Less than `bytes` only at the end of the stream.
  Index read_up_to(void* data, Index bytes) const;

  /// Throws if the stream ends first.
  void read(void* data, Index bytes) const;
  std::uint64_t read_number() const;

  /// Memory grows only as bytes arrive, whatever length the stream claims.
  std::string read_text(std::uint64_t bytes) const;

  /// Whether unread bytes have arrived. Never waits.
  bool has_more() const;

  void write(const void* data, Index bytes) const;
  void write_number(std::uint64_t number) const { write(&number, sizeof number); }
  void write_text(std::string_view text) const { write(text.data(), std::ssize(text)); }

 private:
  void wait_for(short event) const;

  int descriptor_;
  std::string name_;
  Index write_limit_;
};

/// The bytes of the array of `signal` that a view holds. Throws unless they are one unbroken run.
Range run_of(const View& view, const Signal& signal);

}  // namespace framepipe

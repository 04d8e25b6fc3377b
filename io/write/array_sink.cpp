#include "io/write/array_sink.hpp"

#include "io/write/format_limits.hpp"

namespace framepipe {

void ArraySink::write(const View& from) {
  if (count(from.box) == 0) return;
  store(from);
  written_ += count(from.box);
}

void ArraySink::commit(const std::vector<SideArray>& side_arrays) {
  check_all_arrived(options_.path, written_, signal_.shape());
  store_tables(side_arrays);
  publish();
}

void ArraySink::store_tables(const std::vector<SideArray>& columns) {
  if (!columns.empty()) FormatLimits("its format", options_, signal_).refuse_table(columns.front().group);
}

void write_text(const OpenFile& file, Index offset, std::string_view text) {
  file.write_at(offset, reinterpret_cast<const std::byte*>(text.data()), std::ssize(text));
}

}  // namespace framepipe

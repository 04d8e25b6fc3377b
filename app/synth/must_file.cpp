#include "app/synth/must_file.hpp"

#include <map>

#include "io/write/pending_file.hpp"

namespace framepipe::synth {
namespace {

enum Element : std::uint32_t { text = 1, int16 = 3, int32 = 5, uint32 = 6, float64 = 9, matrix = 14 };
enum Class : std::uint32_t { struct_class = 2, double_class = 6, int16_class = 10 };

template <class Numbers>
std::string bytes_of_all(const Numbers& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof numbers[0]};
}

std::string element(Element kind, std::string content) {
  const std::array<std::uint32_t, 2> tag{kind, static_cast<std::uint32_t>(content.size())};
  content.resize(static_cast<std::size_t>(round_up(std::ssize(content), 8)));
  return bytes_of_all(tag) + content;
}

std::string variable(Class kind, const std::vector<std::int32_t>& dims, const std::string& name,
                     const std::string& content) {
  return element(matrix, element(uint32, bytes_of_all(std::array<std::uint32_t, 2>{kind, 0})) +
                             element(int32, bytes_of_all(dims)) + element(text, name) + content);
}

std::string structure(const std::string& name, const std::vector<const SideArray*>& fields) {
  constexpr std::uint32_t name_bytes = 32;
  std::string names;
  std::string values;
  for (const SideArray* field : fields) {
    names += field->name + std::string(name_bytes - field->name.size(), '\0');
    values += variable(double_class, {1, static_cast<std::int32_t>(field->shape[0])}, "",
                       element(float64, bytes_of_all(field->bytes)));
  }
  // MATLAB wants this number inside its tag.
  const std::array<std::uint32_t, 2> width{int32 | 4U << 16U, name_bytes};
  return variable(struct_class, {1, 1}, name, bytes_of_all(width) + element(text, names) + values);
}

}  // namespace

void write_must_file(const std::string& path, bool overwrite, const Shape& shape, std::span<const std::int16_t> counts,
                     const std::vector<SideArray>& side_arrays) {
  std::string content = "MATLAB 5.0 MAT-file, simulated by framepipe";
  content.resize(124, ' ');
  content += bytes_of_all(std::array<std::uint16_t, 2>{0x100, 'M' << 8U | 'I'});
  const std::vector dims{static_cast<std::int32_t>(shape.sample), static_cast<std::int32_t>(shape.vector),
                         static_cast<std::int32_t>(shape.frame)};
  content += variable(int16_class, dims, "RF", element(int16, bytes_of_all(counts)));
  std::map<std::string, std::vector<const SideArray*>> groups;
  for (const SideArray& array : side_arrays) groups[array.group].push_back(&array);
  for (const auto& [name, fields] : groups) content += structure(name, fields);
  check_place(path, overwrite);
  PendingFile file(path);
  file.file().write_at(0, reinterpret_cast<const std::byte*>(content.data()), std::ssize(content));
  file.publish(overwrite, false);
}

}  // namespace framepipe::synth

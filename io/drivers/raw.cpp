// Files without a header, as `input.raw` describes them.
#include <fmt/core.h>

#include <algorithm>

#include "base/error.hpp"
#include "io/drivers/array_input.hpp"
#include "io/drivers/driver.hpp"
#include "io/drivers/fields.hpp"
#include "io/drivers/numpy_type.hpp"

namespace framepipe {
namespace {

class RawInput final : public ArrayInput {
 public:
  RawInput(const std::string& path, const InputOptions& options) : ArrayInput(path, options) {
    const RawLayout layout = options.raw.value_or(RawLayout{});
    const std::optional<OrderedType> stored = parse_numpy_type(layout.dtype);
    if (!stored || layout.shape.empty()) throw UsageError(path + ": input.raw needs a dtype and a shape.");
    const OpenFile file = context().files.open(path);
    if (!stamp_of(file.descriptor).regular) throw RunError(path + ": is no file, which input.raw needs. Name one.");
    claims::Description found(shape_in(file, layout, stored->type), 1, options);
    found.settle();
    adopt("raw", "samples", plain_array({found.dims, stored->type}, file, layout.offset, stored->swaps()), found);
  }

 private:
  Dims shape_in(const OpenFile& file, const RawLayout& layout, Type type) {
    Dims shape = layout.shape;
    const auto open = std::ranges::find(shape, -1);
    if (open != shape.end()) *open = 1;
    const Index bytes = array_bytes(file.path, shape, type.bytes());
    if (open != shape.end()) {
      *open = whole_rows(file, layout.offset, bytes, "row");
      return shape;
    }
    require_bytes(file, layout.offset, bytes, "the shape in input.raw");
    if (const Index rest = file.size() - layout.offset - bytes; rest > 0) {
      context().notes.push_back(fmt::format("{} bytes follow the shape in input.raw, and are not read", rest));
    }
    return shape;
  }
};

}  // namespace

const Driver& raw_driver() {
  static const Driver driver{.probe = [](const Candidate& file) { return !file.is_pipe && file.options.raw; },
                             .open = open_as<RawInput>,
                             .shared_suffixes = {".bin", ".dat", ".raw"}};
  return driver;
}

}  // namespace framepipe

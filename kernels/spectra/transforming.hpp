// What the operations of this folder share.
#pragma once

#include <complex>
#include <utility>
#include <vector>

#include "kernels/fft/transform.hpp"
#include "kernels/runtime/shortcut.hpp"

namespace framepipe::fft {

/// An operation on lines that runs one size of transform.
class TransformOperation : public LineReader {
 public:
  TransformOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output, Role along, Need need,
                     Index size, Type points)
      : LineReader(std::move(name), input, output, along, need, {.cost = 6, .lines_wanted = 16}),
        transform_(size, points) {}

  Index fewest_columns(Backend backend) const override { return transform_.fewest_columns(backend); }
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& /*out*/) const override {
    return transform_.scratch_bytes(backend, line_count(in));
  }

 protected:
  const Transform& transform() const { return transform_; }
  Index line_count(Shape shape) const {
    shape[along()] = 1;
    return count(shape);
  }

 private:
  Transform transform_;
};

/// Makes `Op<float>` or `Op<double>`, whichever `array` is in.
template <template <class> class Op, class... Arguments>
std::shared_ptr<const Operation> make_in_precision(const ArrayInfo& array, Arguments&&... arguments) {
  return with_precision(array.type.scalar, [&]<class T>(T) -> std::shared_ptr<const Operation> {
    return std::make_shared<Op<T>>(array, std::forward<Arguments>(arguments)...);
  });
}

}  // namespace framepipe::fft

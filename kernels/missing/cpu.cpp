#include "kernels/convert/maths.hpp"
#include "kernels/missing/kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/missing/cpu.cpp"
#include <hwy/foreach_target.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

template <class Stored, class T, int Parts, class Test>
Index count_marked_as(const Walk& walk, const Test is_marked) {
  const Index step = walk.in_stride[2];
  Index total = 0;
  for (Index i = 0; i < walk.size[0]; ++i) {
    for (Index j = 0; j < walk.size[1]; ++j) {
      const auto* row = walk.in_at<std::array<Stored, Parts>>(i, j);
      int marked = 0;  // Callers pass short pieces, and 32-bit lanes are twice as many.
      for (Index k = 0; k < walk.size[2]; ++k) {
        const auto first = conversion::widened<T>(row[k * step].front());
        const auto last = conversion::widened<T>(row[k * step].back());
        marked += int{Parts == 1 ? is_marked(first) : is_marked(first, last)};
      }
      total += marked;
    }
  }
  return total;
}

Index count_marked_values(const View& stored, const MissingMarks& marks) {
  const Walk walk = merged(walk_of(stored, stored));
  Index marked = 0;
  conversion::with_stored_type(stored.type.scalar, [&]<class Stored>(Stored) {
    using T = std::conditional_t<sizeof(Stored) <= 2 || std::is_same_v<Stored, float>, float, double>;
    conversion::Marks finite = conversion::marks_at(marks, marks.markers.data());
    finite.lowest = std::max<double>(finite.lowest, std::numeric_limits<T>::lowest());
    finite.highest = std::min<double>(finite.highest, std::numeric_limits<T>::max());
    marked = conversion::with_mark_test<T>(finite, [&](const auto& test) {
      return stored.type.complex ? count_marked_as<Stored, T, 2>(walk, test)
                                 : count_marked_as<Stored, T, 1>(walk, test);
    });
  });
  return marked;
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

HWY_EXPORT(count_marked_values);

Index gaps::count_marked_cpu(const View& stored, const MissingMarks& marks) {
  return HWY_DYNAMIC_DISPATCH(count_marked_values)(stored, marks);
}

}  // namespace framepipe
#endif

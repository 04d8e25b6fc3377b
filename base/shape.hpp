// Roles, index ranges and boxes: the coordinates that every layer shares.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#ifdef __CUDACC__
#define FRAMEPIPE_HD __host__ __device__ __forceinline__
#else
#define FRAMEPIPE_HD inline __attribute__((always_inline))
#endif

namespace framepipe {

using Index = std::int64_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index multiple) { return ceil_div(a, multiple) * multiple; }

enum class Role : std::uint8_t { frame, vector, sample };

/// Roles in memory order, slowest first.
using Order = std::array<Role, 3>;
inline constexpr Order all_roles{Role::frame, Role::vector, Role::sample};

const char* name_of(Role role);

template <class T>
struct PerRole {
  T frame{};
  T vector{};
  T sample{};

  constexpr T& operator[](Role role) { return role == Role::frame ? frame : role == Role::vector ? vector : sample; }
  constexpr const T& operator[](Role role) const {
    return role == Role::frame ? frame : role == Role::vector ? vector : sample;
  }
  bool operator==(const PerRole&) const = default;
};

/// The indices begin ... end - 1.
struct Range {
  Index begin = 0;
  Index end = 0;

  constexpr Index size() const { return end - begin; }
  constexpr bool empty() const { return end <= begin; }
  bool operator==(const Range&) const = default;
};

using Shape = PerRole<Index>;
using Box = PerRole<Range>;

constexpr Range intersect(Range a, Range b) {
  const Index begin = a.begin > b.begin ? a.begin : b.begin;
  const Index end = a.end < b.end ? a.end : b.end;
  return {begin, end > begin ? end : begin};
}
constexpr Box intersect(const Box& a, const Box& b) {
  return {intersect(a.frame, b.frame), intersect(a.vector, b.vector), intersect(a.sample, b.sample)};
}
/// The smallest range that holds both.
constexpr Range hull(Range a, Range b) {
  return {a.begin < b.begin ? a.begin : b.begin, a.end > b.end ? a.end : b.end};
}
constexpr Box with_range(Box box, Role role, Range range) {
  box[role] = range;
  return box;
}
constexpr bool encloses(const Box& outer, const Box& inner) { return intersect(outer, inner) == inner; }

constexpr Box whole(const Shape& shape) { return {{0, shape.frame}, {0, shape.vector}, {0, shape.sample}}; }
constexpr Shape shape_of(const Box& box) { return {box.frame.size(), box.vector.size(), box.sample.size()}; }
constexpr PerRole<Index> corner(const Box& box) { return {box.frame.begin, box.vector.begin, box.sample.begin}; }
constexpr Index count(const Shape& shape) { return shape.frame * shape.vector * shape.sample; }
constexpr Index count(const Box& box) { return count(shape_of(box)); }

/// `order` with `role` moved to the fastest place.
Order with_fastest(Order order, Role role);

/// The fastest role that has more than one point, or the last one if none has.
Role fastest_role(const Order& order, const Shape& shape);

/// Whether both orders store `shape` alike. Roles of length 1 do not count.
bool same_storage(const Order& a, const Order& b, const Shape& shape);

/// The largest part of `shape` of at most `values` (but at least one) that is an unbroken run in `order`.
Shape run_shape(const Shape& shape, const Order& order, Index values);

/// "2 x 300 x 4096", in frame, vector, sample order.
std::string to_string(const Shape& shape);

/// A box cut into tiles of one shape (smaller at the far edges), numbered in a memory order.
class Tiling {
 public:
  Tiling(const Box& box, const Shape& tile, const Order& order);
  Index size() const { return count(counts_); }
  Box operator[](Index number) const;

 private:
  Box box_;
  Shape tile_;
  Shape counts_;
  Order order_;
};

}  // namespace framepipe

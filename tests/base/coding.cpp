#include "base/coding.hpp"

#include <doctest/doctest.h>

#include <cmath>

namespace framepipe {

TEST_CASE("markers are taken as the stored type holds them, each once") {
  const Decoding decoding{.fill = -999.9, .other_markers = {-999.9F, NAN, 7, 200}, .valid_max = 100.1};
  CHECK(decoding.marks(Scalar::f32) == MissingMarks{.markers = {-999.9F, 7}, .highest = 100.1F});
  CHECK(decoding.marks(Scalar::f64).markers.size() == 3);
  CHECK_FALSE(Decoding{.fill = NAN}.marks(Scalar::f32).any());
}

TEST_CASE("signed storage reads as unsigned") {
  CHECK(as_unsigned(Scalar::i16) == Scalar::u16);
  CHECK(as_unsigned(Scalar::i8, -1) == 255);
  CHECK(as_unsigned(Scalar::i8, 5) == 5);
  CHECK(as_unsigned(Scalar::f32, -1) == -1);
}

}  // namespace framepipe

// Places are worked out once for a batch of results, and then serve all lines or frames.
#include <cstring>

#include "base/parallel.hpp"
#include "kernels/runtime/dispatch.hpp"
#include "kernels/warp/maths.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/warp/cpu.cpp"
#include <hwy/foreach_target.h>
//
#include <hwy/contrib/math/math-inl.h>

#include "kernels/runtime/simd.hpp"

HWY_BEFORE_NAMESPACE();
namespace framepipe::HWY_NAMESPACE {
namespace {

using namespace warping;

constexpr Index batch = 256;

/// Complex values blend part by part.
template <class T>
HWY_NOINLINE void blend_rows(const void* low, const void* high, T fraction, Index parts, void* to) {
  const T* lows = static_cast<const T*>(low);
  const T* highs = static_cast<const T*>(high);
  T* HWY_RESTRICT results = static_cast<T*>(to);
  for (Index i = 0; i < parts; ++i) results[i] = blend(lows[i], highs[i], fraction);
}

template <class T>
void hang_rows(const View& in, const View& out, const Slide* slides, Index length) {
  const Range wanted = out.box.sample;
  const Index bytes = out.type.bytes();
  for (Index f = out.box.frame.begin; f < out.box.frame.end; ++f) {
    for (Index v = out.box.vector.begin; v < out.box.vector.end; ++v) {
      const auto mark_missing = [&](Index begin, Index end) {
        std::fill_n(reinterpret_cast<T*>(out.at(f, v, begin)), (end - begin) * out.type.parts(), missing_value<T>());
      };
      const Slide slide = slides[v];
      const Range covered = intersect(slide.covered(length), wanted);
      mark_missing(wanted.begin, covered.empty() ? wanted.end : covered.begin);
      if (covered.empty()) continue;
      const std::byte* low = in.at(f, v, covered.begin + slide.whole);
      blend_rows(low, low + slide.reach() * bytes, static_cast<T>(slide.fraction), covered.size() * out.type.parts(),
                 out.at(f, v, covered.begin));
      mark_missing(covered.end, wanted.end);
    }
  }
}

template <class V>
HWY_NOINLINE Loudness<V> loudest(const V* values, Index size) {
  Loudness<V> peak = -1;
  for (Index i = 0; i < size; ++i) peak = std::max(peak, loudness_of(values[i]));
  return peak;
}

template <class V>
void align_rows(const View& in, const View& out, double fraction, Index to) {
  constexpr Index look = 128;
  const Lines<const V> from = lines_of<const V>(in, Role::sample);
  const Lines<V> results = lines_of<V>(out, Role::sample);
  const Index length = from.length;
  for (Index line = 0; line < from.count(); ++line) {
    const V* values = from.line(line);
    const Loudness<V> peak = loudest(values, length);
    Index onset = peak < 0 ? to : 0;
    if (peak >= 0) {
      const Loudness<V> level = onset_level<V>(peak, fraction);
      while (onset + look < length && loudest(values + onset, look) < level) onset += look;
      while (onset + 1 < length && loudest(values + onset, 1) < level) ++onset;
    }
    const Range kept = intersect(Range{to - onset, length + to - onset}, Range{0, length});
    V* result = results.line(line);
    std::fill(result, result + kept.begin, V{});
    std::copy_n(values + kept.begin + onset - to, kept.size(), result + kept.begin);
    std::fill(result + kept.end, result + length, V{});
  }
}

/// Blends the pair of adjacent values at each offset. A pair is one move, and the arithmetic then vectorises.
template <class V>
HWY_NOINLINE void blend_pairs(const V* values, const Index* offsets, const RealOf<V>* fractions, Index size,
                              V* HWY_RESTRICT to) {
  std::array<V, 2 * batch> pairs;  // Clearing it would take as long as the work.
#pragma GCC unroll 4
  for (Index k = 0; k < size; ++k) std::memcpy(&pairs[2 * k], values + offsets[k], 2 * sizeof(V));
  for (Index k = 0; k < size; ++k) to[k] = blend(pairs[2 * k], pairs[2 * k + 1], fractions[k]);
}

template <class V>
void regrid_lines(const View& in, const View& out, const Regridding& regridding) {
  const Lines<const V> from = lines_of<const V>(in, regridding.along);
  const Lines<V> to = lines_of<V>(out, regridding.along);
  const bool rows = from.rows() && to.rows() && !regridding.averages;
  const Index columns = !rows && from.inner_stride == 1 && to.inner_stride == 1 ? to.inner : 1;
  std::array<Between, batch> places{};
  std::array<Index, batch> offsets{};
  std::array<RealOf<V>, batch> fractions{};
  for (Index start = 0; start < to.length; start += batch) {
    const Index points = std::min(batch, to.length - start);
    for (Index k = 0; k < points; ++k) {
      places[k] = regridding.at(to.first + start + k);
      offsets[k] = (places[k].first - from.first) * from.point_stride;
      fractions[k] = static_cast<RealOf<V>>(places[k].fraction);
    }
    for (Index line = 0; line < to.count(); line += columns) {
      const V* values = from.line(line);
      V* results = to.line(line) + start * to.point_stride;
      if (rows) {
        blend_pairs(values, offsets.data(), fractions.data(), points, results);
        continue;
      }
      for (Index k = 0; k < points; ++k, results += to.point_stride) {
        const V* low = values + offsets[k];
        if (columns >= 8 && places[k].low == 1 && places[k].high == 1) {
          blend_rows(low, low + from.point_stride, fractions[k], columns * type_of<V>.parts(), results);
        } else {
          for (Index i = 0; i < columns; ++i) results[i] = value_between(low + i, from.point_stride, places[k]);
        }
      }
    }
  }
}

/// For a batch of pixels at one x.
HWY_NOINLINE void locate(const Fan& fan, double x, const EvenPoints& z, Index first, double* HWY_RESTRICT beams,
                         double* HWY_RESTRICT samples) {
  const double start = z.at(first);
  for (int k = 0; k < batch; ++k) samples[k] = start + k * z.step;
  const hn::ScalableTag<double> d;
  for (int k = 0; k < batch; k += static_cast<int>(hn::Lanes(d))) {
    const auto depth = hn::LoadU(d, samples + k);
    const auto angle = x == 0 ? hn::Zero(d) : hn::Atan(d, hn::Div(hn::Set(d, std::abs(x)), hn::Abs(depth)));
    const auto turned = hn::IfThenElse(hn::Lt(depth, hn::Zero(d)), hn::Sub(hn::Set(d, std::numbers::pi), angle), angle);
    hn::StoreU(x < 0 ? hn::Neg(turned) : turned, d, beams + k);
  }
  for (int k = 0; k < batch; ++k) {
    beams[k] = fan.beam_at(beams[k]);
    samples[k] = fan.sample_at(std::sqrt(x * x + samples[k] * samples[k]));
  }
}

/// A batch of pixels at one x. Those outside the sector read the frame's first values, and have no place across.
template <class V>
class Pixels {
 public:
  void find(const Fan& fan, double x, const EvenPoints& z, Index first) {
    std::array<double, batch> beams{};
    std::array<double, batch> samples{};
    locate(fan, x, z, first, beams.data(), samples.data());
    for (Index k = 0; k < batch; ++k) {
      const Patch<T> patch = fan.patch_at<T>(beams[k], samples[k]);
      near_[k] = std::max<Index>(patch.offset, 0);
      far_[k] = near_[k] + patch.to_next_beam;
      along_[k] = patch.along;
      across_[k] = patch.offset < 0 ? missing_value<T>() : patch.across;
    }
  }

  void draw(const V* frame, Index size, V* HWY_RESTRICT to) {
    blend_pairs(frame, near_.data(), along_.data(), size, to);
    blend_pairs(frame, far_.data(), along_.data(), size, next_.data());
    for (Index k = 0; k < size; ++k) {
      const T mark = across_[k] * 0;
      to[k] = blend(to[k], next_[k], across_[k]) + make_value<V>(mark, mark);
    }
  }

 private:
  using T = RealOf<V>;
  std::array<Index, batch> near_{};
  std::array<Index, batch> far_{};
  std::array<T, batch> along_{};
  std::array<T, batch> across_{};
  std::array<V, batch> next_{};
};

/// A few x at a time, whose pixels share the cache lines of each frame.
template <class V>
void scan_rows(const View& in, const View& out, const Sector& sector, Range xs) {
  constexpr Index together = 8;
  const Fan fan(sector, in.stride, in.box.sample.begin);
  const Frames<const V> frames = frames_of<const V>(in);
  std::vector<Pixels<V>> pixels(together);
  for (Index x = xs.begin; x < xs.end; x += together) {
    const Index rows = std::min(together, xs.end - x);
    for (Index z = out.box.sample.begin; z < out.box.sample.end; z += batch) {
      for (Index row = 0; row < rows; ++row) pixels[row].find(fan, sector.x.at(x + row), sector.z, z);
      for (Index f = 0; f < frames.size.frame; ++f) {
        for (Index row = 0; row < rows; ++row) {
          pixels[row].draw(frames.vector(f, 0), std::min(batch, out.box.sample.end - z),
                           reinterpret_cast<V*>(out.at(out.box.frame.begin + f, x + row, z)));
        }
      }
    }
  }
}

}  // namespace
}  // namespace framepipe::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace framepipe {

void warping::hang_cpu(const View& in, const View& out, const Slide* slides, Index length) {
  with_precision(in.type.scalar, [&]<class T>(T) { FRAMEPIPE_DISPATCH(hang_rows<T>)(in, out, slides, length); });
}

void warping::align_cpu(const View& in, const View& out, double fraction, Index to) {
  with_value_type(in.type, [&]<class V>(V) { FRAMEPIPE_DISPATCH(align_rows<V>)(in, out, fraction, to); });
}

void warping::regrid_cpu(const View& in, const View& out, const Regridding& regridding) {
  with_value_type(in.type, [&]<class V>(V) { FRAMEPIPE_DISPATCH(regrid_lines<V>)(in, out, regridding); });
}

void warping::scan_cpu(const View& in, const View& out, const Sector& sector) {
  const Index first = out.box.vector.begin;
  const Index rows_per_task = round_up(ceil_div(Index{1} << 16, out.size(Role::frame) * out.size(Role::sample)), 8);
  parallel_ranges(out.size(Role::vector), rows_per_task, [&](Range rows) {
    with_value_type(in.type, [&]<class V>(V) {
      FRAMEPIPE_DISPATCH(scan_rows<V>)(in, out, sector, {first + rows.begin, first + rows.end});
    });
  });
}

}  // namespace framepipe
#endif

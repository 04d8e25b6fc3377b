// Moves segments between memory and SIMD lanes, one segment in each lane. Compiled once per instruction set,
// after vectors-inl.hpp.

HWY_BEFORE_NAMESPACE();
namespace framepipe::fft::HWY_NAMESPACE {

inline constexpr int lanes = lanes_of<float>;

/// `lanes` consecutive scalars (real and imaginary parts count apart) of each lane's segment.
using Chunk = Floats[lanes];

template <int... i>
HWY_INLINE void deinterleave(const float* from, Floats& re, Floats& im, std::integer_sequence<int, i...> /*lanes*/) {
  const Floats a = load(from);
  const Floats b = load(from + lanes);
  re = __builtin_shufflevector(a, b, (2 * i)...);
  im = __builtin_shufflevector(a, b, (2 * i + 1)...);
}

template <int... i>
HWY_INLINE void interleave(float* to, Floats re, Floats im, std::integer_sequence<int, i...> /*lanes*/) {
  store(to, __builtin_shufflevector(re, im, (i / 2 + i % 2 * lanes)...));
  store(to + lanes, __builtin_shufflevector(re, im, ((lanes + i) / 2 + i % 2 * lanes)...));
}

class LaneSegments {
 public:
  LaneSegments(const Segments<float>& segments, const Row (&rows)[lanes], const Loading<float>& loading = {})
      : parts_(static_cast<int>(segments.parts())), rows_(segments.lines.point_stride == parts_), columns_(!rows_) {
    for (int lane = 0; lane < lanes; ++lane) {
      const auto& own = of_[lane] = segments.at<int>(rows[lane].line, loading.segment(rows[lane].piece));
      columns_ = columns_ && own.origin == of_[0].origin + Index{lane} * parts_ && own.begin == of_[0].begin &&
                 own.end == of_[0].end;
      common_begin_ = std::max(common_begin_, own.begin * parts_);
      common_end_ = std::min(common_end_, own.end * parts_);
      end_ = std::max(end_, own.end * parts_);
    }
  }

  const Segment<float, int>& operator[](int lane) const { return of_[lane]; }
  /// No lane holds a scalar from here on.
  int end() const { return end_; }

  HWY_INLINE void read(int first, Chunk& v) const {
    const bool whole = first >= common_begin_ && first + lanes <= common_end_;
    if (whole && columns_) prefetch_next_columns(first);
    if (whole && rows_) {
      FRAMEPIPE_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        __builtin_prefetch(of_[lane].origin + first + prefetch_scalars);
        v[lane] = load(of_[lane].origin + first);
      }
      transpose(v);
    } else if (whole && columns_ && parts_ == 1) {
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) v[i] = load(column(first + i));
    } else if (whole && columns_) {
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; i += 2) deinterleave(column((first + i) / 2), v[i], v[i + 1], each_lane);
    } else if (first >= end_) {
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) v[i] = Floats{};
    } else {
      Chunk ragged{};
      read_ragged(first, ragged);
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) v[i] = ragged[i];
    }
  }

  /// Overwrites `v`.
  HWY_INLINE void write(int first, Chunk& v) const {
    const bool whole = first >= common_begin_ && first + lanes <= common_end_;
    if (whole && columns_) prefetch_next_columns(first);
    if (whole && rows_) {
      transpose(v);
      FRAMEPIPE_UNROLL
      for (int lane = 0; lane < lanes; ++lane) {
        __builtin_prefetch(of_[lane].origin + first + prefetch_scalars, 1);
        store(of_[lane].origin + first, v[lane]);
      }
    } else if (whole && columns_ && parts_ == 1) {
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) store(column(first + i), v[i]);
    } else if (whole && columns_) {
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; i += 2) interleave(column((first + i) / 2), v[i], v[i + 1], each_lane);
    } else {
      Chunk ragged;
      FRAMEPIPE_UNROLL
      for (int i = 0; i < lanes; ++i) ragged[i] = v[i];
      write_ragged(first, ragged);
    }
  }

 private:
  static constexpr std::make_integer_sequence<int, lanes> each_lane{};
  static constexpr int prefetch_scalars = 64;

  float* column(int point) const { return of_[0].origin + point * of_[0].stride; }

  /// The hardware cannot follow so many rows. What the next tile needs of short columns stays in cache until then.
  HWY_INLINE void prefetch_next_columns(int first) const {
    constexpr int longest = 2048;
    constexpr int per_cache_line = 16;
    if (end_ > longest) return;
    const int width = lanes * parts_;
    const float* next = column(first / parts_) + 2 * width - 1;
    for (int i = 0; i < lanes; i += parts_, next += of_[0].stride) {
      __builtin_prefetch(next, 0, 2);
      if (width > per_cache_line) __builtin_prefetch(next - per_cache_line, 0, 2);
    }
  }

  /// The scalars of a chunk that a lane holds, counted from `first`.
  Range held(int lane, int first) const {
    return intersect(Range{0, lanes}, {Index{of_[lane].begin} * parts_ - first, Index{of_[lane].end} * parts_ - first});
  }
  float& scalar(int lane, Index number) const {
    return of_[lane].origin[parts_ == 1 ? number * of_[lane].stride : number / 2 * of_[lane].stride + number % 2];
  }

  HWY_NOINLINE void read_ragged(int first, Chunk& v) const {
    for (int lane = 0; lane < lanes; ++lane) {
      const Range range = held(lane, first);
      if (rows_ && range.size() == lanes) {
        v[lane] = load(of_[lane].origin + first);
      } else {
        for (Index i = range.begin; i < range.end; ++i) v[lane][i] = scalar(lane, first + i);
      }
    }
    transpose(v);
  }

  HWY_NOINLINE void write_ragged(int first, Chunk& v) const {
    transpose(v);
    for (int lane = 0; lane < lanes; ++lane) {
      const Range range = held(lane, first);
      if (rows_ && range.size() == lanes) {
        store(of_[lane].origin + first, v[lane]);
      } else {
        for (Index i = range.begin; i < range.end; ++i) scalar(lane, first + i) = v[lane][i];
      }
    }
  }

  Segment<float, int> of_[lanes]{};
  int parts_;
  bool rows_;
  bool columns_;
  int common_begin_ = 0;
  int common_end_ = std::numeric_limits<int>::max();
  int end_ = 0;
};

}  // namespace framepipe::fft::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

// Stages that multiply the data by a matrix.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/sites.hpp"
#include "kernels/matrix/components.hpp"
#include "kernels/matrix/eigen.hpp"
#include "kernels/matrix/mix.hpp"
#include "pipeline/stages/groups.hpp"

namespace framepipe {
namespace {

class Mix final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("matrix", matrix_, "One row for each new vector, with one weight for each old one.")
        .required()
        .takes_rows = true;
  }

  void plan(Chain& chain) const override {
    Signal& signal = chain.signal();
    const Index vectors = signal.axes.vector.size;
    const Index columns = matrix_.columns != 0 ? matrix_.columns : std::ssize(matrix_.values);
    const Index rows = std::ssize(matrix_.values) / std::max<Index>(columns, 1);
    if (columns != vectors) {
      throw OptionError("matrix",
                        fmt::format("the matrix is {} x {}, but there are {} vectors; give each row one "
                                    "weight per vector{}",
                                    rows, columns, vectors, rows == vectors ? ", which its transpose has" : ""));
    }
    if (signal.type.scalar == Scalar::f32) require_float32_weights(vectors);
    const bool keeps_vectors = rows == vectors && has_strongest_diagonal(vectors);
    for (auto& operation : mix(chain.array(), matrix_.values, matrix_.complex)) chain.add(std::move(operation));
    if (keeps_vectors) return;
    signal.axes.vector = {.size = rows, .regridded = true};
    forget_positions(signal.geometry);
  }

 private:
  double largest_in_row(Index row, Index columns) const {
    double largest = 0;
    for (Index i = 0; i < columns; ++i) largest = std::max(largest, std::abs(matrix_.values[row * columns + i]));
    return largest;
  }

  /// Whether each new vector is chiefly the old one in its place, as after a whitening or a new reference.
  bool has_strongest_diagonal(Index size) const {
    for (Index row = 0; row < size; ++row) {
      if (std::abs(matrix_.values[row * size + row]) < largest_in_row(row, size)) return false;
    }
    return true;
  }

  void require_float32_weights(Index columns) const {
    for (Index row = 0; row * columns < std::ssize(matrix_.values); ++row) {
      const double largest = largest_in_row(row, columns);
      if (largest == 0 || (largest > 1e-32 && largest < 1e38)) continue;
      throw OptionError("matrix", fmt::format("the weights of row {} reach {:g}, which float32 cannot hold well; set "
                                              "precision: float64, or put their size into a gain",
                                              row, largest));
    }
  }

  ComplexNumbers matrix_;
};

class Decorrelate final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("epsilon", epsilon_, "The share of the mean eigenvalue that is added to each.").at_least(0);
  }

  void plan(Chain& chain) const override {
    const Index vectors = chain.signal().axes.vector.size;
    if (vectors > largest_eigenproblem) {
      throw OptionError("", fmt::format("{} vectors are more than the {} that it takes; select fewer", vectors,
                                        largest_eigenproblem));
    }
    chain.add(decorrelate(chain.array(), epsilon_));
    chain.signal().change_quantity();
  }

 private:
  double epsilon_ = 1e-8;
};

class SvdFilter final : public Stage {
 public:
  void declare(OptionTable& options) override {
    options.add("drop", drop_, "How many of the strongest components to take out.").required().at_least(0);
    declare_group(options, group_);
  }

  void plan(Chain& chain) const override {
    const Signal& signal = chain.signal();
    const Index frames = frames_per_group(chain, group_);
    const Index values = signal.axes.vector.size * signal.axes.sample.size;
    const Index components = std::min(frames, values);
    if (drop_ == 0) return;
    const std::string matrix = fmt::format("{} frames of {} values have {} components", frames, values, components);
    if (drop_ >= components) {
      throw OptionError("drop", fmt::format("{}, so dropping {} leaves nothing; drop fewer", matrix, drop_));
    }
    if (components > largest_eigenproblem) {
      throw OptionError("group", fmt::format("{}, more than the {} that it takes; set a smaller group", matrix,
                                             largest_eigenproblem));
    }
    chain.add(svd_filter(chain.array(), frames, drop_));
  }

 private:
  Index drop_ = 0;
  std::optional<Index> group_;
};

}  // namespace

std::vector<StageInfo> matrix_stages() {
  return {
      {"mix", StageGroup::arrays, "Makes new vectors from weighted sums of the old.",
       "`matrix @ x` at each sample. Complex weights, as for beams, give a complex result. A sum is missing if it "
       "gives a missing value any weight but 0; `fill` first to avoid that. The vectors keep their coordinates only if "
       "the matrix is square and each row's largest weight is on the diagonal.",
       maker<Mix>()},
      {"decorrelate", StageGroup::arrays, "Whitens each frame across its vectors.",
       "`U @ diag((s + epsilon * mean(s))**-0.5) @ U.H @ x`, where `s, U = eigh(x @ x.H / x.shape[1])`; within 1e-3 in "
       "float32. Gaps are bridged along `sample`, and empty vectors count as zeros.",
       maker<Decorrelate>()},
      {"svd_filter", StageGroup::arrays, "Takes the strongest singular components out of groups of frames.",
       "With `u, s, vh = svd(x.reshape(group, -1))`, `(u[:, drop:] * s[drop:]) @ vh[drop:]`; within 1e-3 in float32 "
       "while the dropped components are up to 55 dB above the rest. Gaps are bridged along `frame`.",
       maker<SvdFilter>()},
  };
}

}  // namespace framepipe

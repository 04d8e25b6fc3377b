#pragma once

#include "kernels/levels/maths.hpp"
#include "kernels/levels/on_load.hpp"
#include "kernels/runtime/operation.hpp"
#include "kernels/runtime/shrinking.hpp"

namespace framepipe::levels {

/// A step before it meets a block.
struct Level {
  Kind kind = Kind::scale;
  Role role = Role::sample;
  double a = 0;
  double b = 0;
  double c = 0;
  Table<float> factors_32;
  Table<double> factors_64;
  Table<double> offsets;
  bool uses_length = false;        ///< Whether its weights are spread over the line, however long that is.
  std::optional<Weights> weights;  ///< On lines too long for a table, computed for each block.
  double least_safe_input = 0;     ///< See `Traits`.
  Range ones;                      ///< Points whose weights are known to be 1.
};

/// The points that a window leaves as they are.
Range flat_points(const Weights& weights, Index length);

/// Runs a list of levels. On the CPU the list has one entry.
class LevelOperation final : public Operation, public Gatherer {
 public:
  LevelOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output, std::vector<Level> levels);

  const std::vector<Level>& levels() const { return levels_; }
  int statistics() const { return statistics_; }
  /// The role of the statistics.
  Role along() const { return along_; }
  bool only_removes_mean(Role role) const {
    return levels_.size() == 1 && levels_[0].kind == Kind::mean && along_ == role;
  }

  /// Whether another GPU kernel along `role` can apply these levels itself, from what `on_load` gives it.
  bool applies_on_load(Role role) const;
  /// If there is a statistic, `in` holds whole lines. The result lies in scratch memory.
  OnLoad on_load(Context& context, const View& in) const;
  Index on_load_bytes(const Shape& in) const { return scratch_bytes(Backend::cuda, in, in); }

  Order input_order(Backend backend, const Order& at_hand) const override;
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override;
  const Gatherer* gatherer() const override { return this; }
  int rounds() const override { return statistics_; }

  void run(Context& context, const Call& call) const override;
  void gather(Context& context, const Call& call) const override;
  void end_round(Context& context, const Call& call) const override;

 private:
  Program program_for(Context& context, const Box& box) const;
  const void* table_for(Context& context, const Level& level, Range points) const;

  std::vector<Level> levels_;
  int statistics_ = 0;
  Role along_ = Role::sample;
};

}  // namespace framepipe::levels

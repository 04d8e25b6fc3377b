#pragma once

#include "kernels/levels/maths.hpp"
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
  std::optional<Weights> weights;  ///< On lines too long for a table, computed for each block.
  double least_safe_input = 0;     ///< See `Shrinking`.
};

/// Runs a list of levels. On the CPU the list has one entry.
class LevelOperation final : public Operation, public Shrinking {
 public:
  LevelOperation(std::string name, const ArrayInfo& input, const ArrayInfo& output, std::vector<Level> levels);

  const std::vector<Level>& levels() const { return levels_; }

  Need need(Role role) const override { return statistics_ > 0 && role == along_ ? Need::statistic : Need::point; }
  Missing missing() const override;
  Order input_order(Backend backend, const Order& at_hand) const override;
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override;
  Index lines_wanted() const override { return 0; }
  double cost() const override { return statistics_ > 0 ? 1.3 : 1; }
  Index state_bytes() const override { return statistics_ * static_cast<Index>(sizeof(State)); }
  double least_safe_input() const override { return levels_.front().least_safe_input; }
  int gather_rounds() const override { return statistics_; }
  std::shared_ptr<const Operation> fused_with(Backend backend, const Operation& next) const override;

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

// The operation that runs one cascade of at most `most_job_sections`.
#pragma once

#include <algorithm>
#include <mutex>
#include <string>

#include "kernels/iir/job.hpp"
#include "kernels/runtime/operation.hpp"

namespace framepipe {

namespace levels {
class LevelOperation;
}

/// How an operation goes along a line.
enum class IirCourse : std::uint8_t {
  causal,      ///< Forward from rest.
  forward,     ///< Forward from a steady start: the first half of a zero-phase filter.
  backward,    ///< Likewise backward: its second half.
  zero_phase,  ///< Both halves, with padding.
};

struct IirFilter {
  std::string name;
  Role along;
  Sections sections;
  IirCourse course;
  Index padding = 0;
  bool is_share = false;  ///< Of a longer cascade, whose other sections may amplify this one's rounding.
};

/// The filter as cascades that each go one way, and either `carry` their state or read margins.
Operations one_way_operations(const IirFilter& filter, const ArrayInfo& array, bool carry);

/// A cascade's numbers in the arithmetic of C, made on first use.
template <class C>
class CascadeTables {
 public:
  template <class T>
  void fill_in(Context& context, const Sections& sections, const ChunkForm& form, IirJob<T, C>& job) {
    std::call_once(sections_made_, [&] {
      std::vector<Section<C>> rounded;
      for (const Section<double>& section : sections) rounded.push_back(section.as<C>());
      sections_ = Table<Section<C>>(std::move(rounded));
    });
    job.sections = context.table(sections_);
    if (context.backend() == Backend::cpu) return;
    std::call_once(chunks_made_, [&] {
      ChunkTables tables = chunk_tables(sections, form);
      weights_ = Table<C>(std::vector<C>(tables.weights.begin(), tables.weights.end()));
      matrices_ = Table<double>(std::move(tables.matrices));
      state_readouts_ = Table<C>(std::vector<C>(tables.state_readouts.begin(), tables.state_readouts.end()));
    });
    std::copy_n(sections_.host(), std::min<Index>(sections_.size(), sweep_sections), job.first_sections.begin());
    job.chunk_points = form.points;
    job.weights = context.table(weights_);
    job.matrices = context.table(matrices_);
    job.state_readouts = context.table(state_readouts_);
  }

 private:
  std::once_flag sections_made_;
  std::once_flag chunks_made_;
  Table<Section<C>> sections_;
  Table<C> weights_;
  Table<double> matrices_;
  Table<C> state_readouts_;
};

class Cascade final : public LineOperation {
 public:
  Cascade(const IirFilter& filter, const ArrayInfo& array, Need need);
  /// For the GPU: `plain`, on points that are `stored` as int16, or still lack `levels`, or both.
  Cascade(std::string name, const ArrayInfo& stored, std::shared_ptr<const levels::LevelOperation> levels,
          const Cascade& plain);

  void run(Context& context, const Call& call) const override;
  Index fewest_columns(Backend /*backend*/) const override { return 8; }
  Range input_range(Range out) const override;
  Index scratch_bytes(Backend backend, const Shape& in, const Shape& out) const override;
  Operations decomposed() const override;

  const IirFilter& filter() const { return filter_; }
  bool zero_phase() const { return filter_.course == IirCourse::zero_phase; }
  bool carries() const { return keeps_state(need(along())); }
  /// Not a half or a share of a filter, and with no state from block to block.
  bool is_whole_filter() const {
    return (zero_phase() || filter_.course == IirCourse::causal) && !carries() && !filter_.is_share;
  }
  bool is_fed() const { return levels_ || input().type != output().type; }
  bool in_float32(Backend backend) const { return backend == Backend::cpu ? float32_on_cpu_ : float32_on_gpu_; }
  /// The GPU's scratch for chunks of this form.
  Index gpu_scratch_bytes(const Shape& in, const ChunkForm& form) const;
  /// All of a job that follows from the call's boxes.
  template <class T, class C>
  IirJob<T, C> outline_for(const Call& call) const;
  /// The whole job. The `tables` must always meet the same `form`.
  template <class T, class C>
  IirJob<T, C> job_for(Context& context, const Call& call, const ChunkForm& form, CascadeTables<C>& tables) const;

 private:
  int sections() const { return static_cast<int>(filter_.sections.size()); }
  IirStart start_for(const Call& call, bool at_start) const;
  template <class T, class C>
  void run_as(Context& context, const Call& call, CascadeTables<C>& tables) const;

  IirFilter filter_;
  std::shared_ptr<const levels::LevelOperation> levels_;
  Index margin_;
  bool float32_on_cpu_;
  bool float32_on_gpu_;
  mutable CascadeTables<float> float32_tables_;
  mutable CascadeTables<double> float64_tables_;
};

}  // namespace framepipe

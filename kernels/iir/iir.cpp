#include "kernels/iir/iir.hpp"

#include <algorithm>

#include "kernels/iir/analysis.hpp"
#include "kernels/iir/cascade.hpp"

namespace framepipe {

Operations iir(const std::string& name, const ArrayInfo& real_array, Role along, const IirDesign& design,
               bool zero_phase) {
  const IirFilter filter{name, along, balanced(design.sections), zero_phase ? IirCourse::zero_phase : IirCourse::causal,
                         zero_phase ? std::clamp<Index>(real_array.shape[along] - 1, 0, design.padding) : 0};
  if (filter.sections.size() > most_job_sections) return one_way_operations(filter, real_array, false);
  return {std::make_shared<Cascade>(filter, real_array, Need::margin)};
}

}  // namespace framepipe

// What a run did, as the JSON of a report.
#pragma once

#include "include/framepipe/framepipe.hpp"
#include "pipeline/describe/json_text.hpp"

namespace framepipe {

Json report_json(const Report& result, const Shard& shard, double seconds);

}  // namespace framepipe

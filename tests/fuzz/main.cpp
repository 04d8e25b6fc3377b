// libFuzzer's entry. FRAMEPIPE_FUZZ_TARGET names the parser.
#include <cstdlib>

#include "kernels/runtime/per_part.hpp"
#include "pipeline/stage.hpp"
#include "tests/fuzz/targets.hpp"

namespace framepipe {
namespace {

/// Has an option of every kind, under the names that real stages use, and no kernels to compile.
class AnyStage : public Stage {
  void declare(OptionTable& options) override {
    options.along(along_);
    options.add("zero_phase", flag_, "");
    options.add("order", order_, "").at_least(1).at_most(16);
    options.add("reference", reference_, "").or_word("max");
    options.add("name", name_, "");
    options.add("cutoff", cutoff_, "").above(0);
    options.add("window", window_, "");
    options.add("x", grid_, "").unit("m");
    options.add("factor", numbers_, "");
    options.add("template", complex_numbers_, "");
    options.add("indices", indices_, "");
    options.add("by", lengths_, "");
  }

  void plan(Chain& chain) const override {
    if (cutoff_) chain.frequency("cutoff", *cutoff_, along_);
    if (window_) chain.points("window", *window_, along_);
    if (!name_.empty()) chain.claim_group(name_, {});
  }

  Role along_ = Role::sample;
  bool flag_ = true;
  Index order_ = 4;
  std::optional<double> reference_;
  std::string name_;
  std::optional<Frequency> cutoff_;
  std::optional<Length> window_;
  Grid grid_;
  Numbers numbers_;
  ComplexNumbers complex_numbers_;
  std::vector<Index> indices_;
  std::vector<Length> lengths_;
};

}  // namespace

// The two functions that would draw in the kernels.
std::shared_ptr<const Operation> per_part(const std::shared_ptr<const Operation>& on_real) { return on_real; }

const std::vector<StageInfo>& all_stages() {
  static const std::vector<StageInfo> stages = [] {
    std::vector<StageInfo> all;
    for (const char* name : {"demean", "gain", "db", "select", "stats", "lowpass", "shift", "matched_filter"}) {
      all.push_back({name, StageGroup::levels, "", "", maker<AnyStage>()});
    }
    return all;
  }();
  return stages;
}

}  // namespace framepipe

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const target = std::getenv("FRAMEPIPE_FUZZ_TARGET");
  framepipe::test::fuzz(target != nullptr ? target : "config", {reinterpret_cast<const char*>(data), size});
  return 0;
}

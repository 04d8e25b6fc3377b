#include "kernels/iir/marks.hpp"

#include <utility>

#include "kernels/iir/each_point.hpp"
#include "kernels/runtime/wrapper.hpp"

namespace framepipe {
namespace {

class MarkedFilter final : public Wrapper<LineOperation> {
 public:
  MarkedFilter(const std::shared_ptr<const LineOperation>& filter, bool in_marked, bool out_marked)
      : Wrapper(filter->name(), filter->input(), filter->output(), filter),
        in_marked_(in_marked),
        out_marked_(out_marked) {
    const Bridging bridging{.along = filter->along(),
                            .restores = false,
                            .ignores_offsets = traits().bridging && traits().bridging->ignores_offsets};
    own_traits().bridging = in_marked ? std::nullopt : std::optional(bridging);
    own_traits().cost += 1;
  }

  Operations decomposed() const override {
    const Operations parts = inner().decomposed();
    if (parts.size() != 1) return {};
    return {std::make_shared<MarkedFilter>(std::dynamic_pointer_cast<const LineOperation>(parts[0]), in_marked_,
                                           out_marked_)};
  }

  void run(Context& context, const Call& call) const override {
    inner().run(context, call);
    const View& marks = call.missing && !in_marked_ ? call.raw : call.in;
    with_precision(input().type.scalar, [&]<class T>(T) {
      write_each_point(context, MarkJob<T>{lines_of<const T>(marks.slice(call.out.box), inner().along()),
                                           lines_of<T>(call.out, inner().along()), in_marked_, out_marked_});
    });
  }

 private:
  bool in_marked_;
  bool out_marked_;
};

}  // namespace

Operations as_one_filter(const std::vector<std::shared_ptr<const LineOperation>>& filters) {
  Operations operations;
  for (std::size_t i = 0; i < filters.size(); ++i) {
    operations.push_back(std::make_shared<MarkedFilter>(filters[i], i > 0, i + 1 < filters.size()));
  }
  return operations;
}

}  // namespace framepipe

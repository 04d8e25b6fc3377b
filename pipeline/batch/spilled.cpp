#include "pipeline/batch/spilled.hpp"

#include "base/error.hpp"
#include "io/spill.hpp"

namespace framepipe {
namespace {

Shape run_of_pipe(const Signal& signal) {
  return run_shape(signal.shape(), signal.order(), (Index{1} << 20U) / signal.type.bytes());
}

class SpilledSink final : public Sink {
 public:
  SpilledSink(std::unique_ptr<Sink> pipe, const Signal& stored, const std::string& scratch)
      : pipe_(std::move(pipe)), spill_(scratch, stored) {
    spill_.begin(run_of_pipe(stored), 0);
  }

  void write(const View& from) override { spill_.write(from); }
  void commit(const std::vector<SideArray>& side_arrays) override {
    copy_in_order(spill_, *pipe_);
    pipe_->commit(side_arrays);
  }

 private:
  std::unique_ptr<Sink> pipe_;
  Spill spill_;
};

class SpilledInput final : public InputSource {
 public:
  SpilledInput(std::shared_ptr<InputSource> pipe, const std::string& scratch)
      : pipe_(std::move(pipe)), copy_(spilled(*pipe_, scratch)) {}

  const Signal& signal() const override { return pipe_->signal(); }
  const Decoding& decoding() const override { return pipe_->decoding(); }
  Access access() const override { return copy_->access(); }
  void read(const View& into) override { copy_->read(into); }
  const std::string& path() const override { return pipe_->path(); }
  const InputFacts& facts() const override { return pipe_->facts(); }
  std::vector<SideArray> side_arrays() const override { return pipe_->side_arrays(); }

 private:
  std::shared_ptr<InputSource> pipe_;
  std::unique_ptr<Source> copy_;
};

}  // namespace

void copy_in_order(Source& from, Sink& to) {
  const Signal& signal = from.signal();
  const Shape run = run_of_pipe(signal);
  const Tiling runs(whole(signal.shape()), run, signal.order());
  std::vector<std::byte> buffer(static_cast<std::size_t>(count(run) * signal.type.bytes()));
  to.begin(run, 0);
  for (Index i = 0; i < runs.size(); ++i) {
    check_interrupt();
    const View view = dense_view(buffer.data(), signal.type, runs[i], signal.order());
    from.read(view);
    to.write(view);
  }
  from.finish();
}

std::shared_ptr<InputSource> spilled_input(std::shared_ptr<InputSource> pipe, const std::string& scratch) {
  return std::make_shared<SpilledInput>(std::move(pipe), scratch);
}

std::unique_ptr<Source> spilled(Source& pipe, const std::string& scratch) {
  auto spill = std::make_unique<Spill>(scratch, pipe.signal());
  copy_in_order(pipe, *spill);
  return spill;
}

std::unique_ptr<Sink> spilled(std::unique_ptr<Sink> pipe, const Signal& stored, const std::string& scratch) {
  return std::make_unique<SpilledSink>(std::move(pipe), stored, scratch);
}

}  // namespace framepipe

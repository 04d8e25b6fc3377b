// Where the outputs of one config meet. Each is made as if it were alone, on a thread of its own, but only one of those
// runs at a time. When all wait to read a stretch, the earliest stretch is read once for all that want it.
#pragma once

#include <condition_variable>

#include "pipeline/batch/errand.hpp"

namespace framepipe {

class Junction {
 public:
  Junction(Executor& executor, std::size_t shared_stages) : executor_(executor), shared_stages_(shared_stages) {}

  /// Calls `work` for each of so many members, and throws what the first one threw.
  void side_by_side(std::size_t members, FunctionRef<void(std::size_t)> work);

  /// For a member: makes and runs so many errands over one stretch.
  void run(std::size_t errands, FunctionRef<std::unique_ptr<Errand>(std::size_t)> make);
  void run(Errand& errand);

 private:
  struct Party {
    std::vector<Errand*> errands;
    bool served = false;
    std::exception_ptr stop;  ///< What ends the whole batch.
  };

  void meet(std::vector<Errand*> errands);
  void serve_earliest();
  void share_readings(const std::vector<Party*>& parties);

  Executor& executor_;
  std::size_t shared_stages_;
  std::mutex turn_;  ///< Held by the member that runs.
  std::condition_variable_any changed_;
  std::size_t members_ = 1;
  std::vector<Party*> waiting_;
};

}  // namespace framepipe

#pragma once

#include <condition_variable>
#include <mutex>

#include "base/shape.hpp"

namespace framepipe {

/// Lets threads into a stretch of work a few at a time, in the order in which they came.
class Turnstile {
 public:
  class Visit {
   public:
    Visit(Turnstile& turnstile, Index most_inside) : turnstile_(turnstile) {
      std::unique_lock lock(turnstile.mutex_);
      const Index number = turnstile.came_++;
      turnstile.changed_.wait(lock, [&] { return number < turnstile.left_ + most_inside; });
    }
    ~Visit() {
      const std::lock_guard lock(turnstile_.mutex_);
      ++turnstile_.left_;
      turnstile_.changed_.notify_all();
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    Turnstile& turnstile_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  Index came_ = 0;
  Index left_ = 0;
};

}  // namespace framepipe

// How far the work has come, and how long each phase took. Workers count; the command line draws.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>
#include <vector>

namespace wheelfix {

class Progress {
 public:
  struct Phase {
    std::string name;
    std::uint64_t total = 0;
    std::uint64_t done = 0;
    double seconds = 0;
  };

  /// Ends the phase under way, and starts one that will handle `total` bytes.
  void begin(std::string name, std::uint64_t total = 0);
  void advance(std::uint64_t bytes) { done_ += bytes; }
  /// The phase under way. Its name is empty if there is none.
  [[nodiscard]] Phase current();
  /// Ends the phase under way, and returns all since the last call.
  std::vector<Phase> finish();

 private:
  std::mutex mutex_;
  std::vector<Phase> ended_;
  Phase current_;
  std::chrono::steady_clock::time_point start_;
  std::atomic<std::uint64_t> done_ = 0;
};

}  // namespace wheelfix

// Temporary files that have a name. A signal that ends the process removes them first.
#pragma once

#include <mutex>
#include <string>

namespace wheelfix {

/// A name beside a target. Whatever has that name is removed with this object.
class TemporaryName {
 public:
  explicit TemporaryName(const std::string& target);
  TemporaryName(const TemporaryName&) = delete;
  TemporaryName& operator=(const TemporaryName&) = delete;
  ~TemporaryName();

  [[nodiscard]] const char* c_str() const { return path_.c_str(); }

 private:
  std::string path_;
};

/// Whether a file is named as these are. Only `kill -9` or a crash leaves one behind.
bool is_temporary_name(const std::string& path);

/// While it is held, a signal waits.
std::unique_lock<std::recursive_mutex> hold_off_signals();

/// Makes Ctrl-C, SIGTERM and SIGHUP remove temporary files before the process ends. Call it before any thread starts.
void clean_up_on_signals();

/// From now on those signals end this child, and not us. With 0, they end us again.
void hand_signals_to(int child);

/// The directory that a file of this path lies in.
std::string directory_for(const std::string& target);

}  // namespace wheelfix

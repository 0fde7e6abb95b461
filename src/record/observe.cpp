#include "wheelfix/record/observe.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include <thread>
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/record/ledger.h"

namespace wheelfix::record {
namespace {

using namespace std::chrono_literals;

/// A file that only this user can read, for as long as this object lasts.
class PrivateFile {
 public:
  PrivateFile()
      : name_(std::filesystem::absolute(std::filesystem::temp_directory_path()) / "record"),
        descriptor_(open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!descriptor_) throw system_failure("write", path());
  }

  [[nodiscard]] std::string path() const { return name_.c_str(); }
  void write(ByteView bytes) const { write_at(descriptor_, 0, bytes, path()); }

 private:
  TemporaryName name_;
  Descriptor descriptor_;
};

/// The module reads no variable, since a child may be given none. It has the paths in its own bytes.
std::string module_for(const std::string& module_path, const std::string& ledger_path) {
  const std::vector<Embedded> files = embedded_files();
  const auto embedded = std::ranges::find(files, "audit.so", &Embedded::name);
  if (embedded == files.end()) throw refused("`record` works on x86-64 and aarch64 only");
  std::string module(embedded->text);
  for (const auto& [place, path] :
       {std::pair{WHEELFIX_MODULE_PLACE, module_path}, {WHEELFIX_LEDGER_PLACE, ledger_path}})
    module.replace(module.find(place), path.size() + 1, path + '\0');
  return module;
}

std::vector<char*> as_pointers(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start(Strings command, const std::string& module) {
  const std::string others = environment("LD_AUDIT");
  Strings variables{"LD_AUDIT=" + module + (others.empty() ? "" : ":" + others)};
  for (char** it = environ; *it != nullptr; ++it) {
    if (!std::string_view(*it).starts_with("LD_AUDIT=")) variables.emplace_back(*it);
  }
  // It gets none of the signal settings that we have made for ourselves.
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGXFSZ);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  pid_t child = 0;
  const int error = posix_spawnp(&child, command[0].c_str(), nullptr, &attributes, as_pointers(command).data(),
                                 as_pointers(variables).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw misused("cannot run `{}`: {}", command[0], std::generic_category().message(error));
  return child;
}

int run_to_end(const Strings& command, const std::string& module) {
  // Orphans then become our children, so that we can tell when the last is gone.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  auto no_signals = hold_off_signals();
  const pid_t child = start(command, module);
  hand_signals_to(child);
  no_signals.unlock();
  int status = 0;
  for (pid_t ended = 0; ended != child;) {
    ended = wait(&status);
    if (ended < 0 && errno != EINTR) throw system_failure("wait for", command[0]);
  }
  hand_signals_to(0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/// Helpers, such as Python's resource tracker, end a moment after their parent.
void require_all_ended() {
  constexpr auto kPatience = 20s;
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  for (pid_t ended = 0; (ended = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (ended != 0) continue;
    if (std::chrono::steady_clock::now() > deadline) {
      throw refused("the command left processes that still run after {} s, and may yet call a library",
                    kPatience.count())
          .with_hint("have the command stop them, or wait for them");
    }
    std::this_thread::sleep_for(10ms);
  }
}

std::vector<LoadedLibrary> read_ledger(const std::string& path) {
  const auto ledger = std::make_unique<Ledger>();
  OpenFile::open(path)->read(0, {reinterpret_cast<std::uint8_t*>(ledger.get()), sizeof(Ledger)});
  if (ledger->processes == 0) {
    throw refused("the command could not be observed")
        .with_hint(
            "it must run here, with glibc's loader, and not by way of sudo or a container; and TMPDIR must "
            "allow programs");
  }
  if (ledger->escapes != 0) {
    throw refused("the command started a program that could not be observed")
        .with_hint("one runs as another user or under another root, or by `system` without LD_AUDIT; record that one");
  }
  if (ledger->failures != 0) throw refused("the run loaded libraries that could not be noted, or too many");
  std::vector<LoadedLibrary> libraries;
  for (const LedgerLibrary& it : ledger->libraries) {
    if (it.is_ready == 0) continue;
    const ByteView marks = slice(ledger->heap, {it.marks, it.symbol_count});
    libraries.push_back({std::string(string_at(ledger->heap, it.path)), {marks.begin(), marks.end()}});
  }
  return libraries;
}

}  // namespace

Observation observe(const Strings& command) {
  const PrivateFile module;
  const PrivateFile ledger;
  module.write(as_bytes(module_for(module.path(), ledger.path())));
  // Written out, and not sparse: a full disk would otherwise kill the command when it touches a page.
  ledger.write(Bytes(sizeof(Ledger)));
  const int status = run_to_end(command, module.path());
  if (status != 0) return {status};
  require_all_ended();
  return {status, read_ledger(ledger.path())};
}

}  // namespace wheelfix::record

// The audit module passes itself on to programs that are started through the C library. A raw `execve` system call, as
// Go makes, bypasses that. So the command also runs under ptrace, which stops it only at signals, forks and execs, and
// the environment of each new program is checked.
#include "record/process.hpp"

#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/io/process.hpp"
#include "wheelfix/record/ledger.h"

namespace wheelfix::record {
namespace {

using namespace std::chrono_literals;

std::map<std::string, std::string> audit_variables(const std::string& module) {
  std::map<std::string, std::string> added{{"LD_AUDIT", module}, {"GLIBC_TUNABLES", WHEELFIX_STATIC_TLS}};
#ifdef __aarch64__
  added["LD_BIND_NOW"] = "1";  // see `kAddedVariables` in audit/wrappers.c
#endif
  for (auto& [name, value] : added) {
    if (const std::string user_value = environment(name.c_str()); !user_value.empty()) value += ":" + user_value;
  }
  return added;
}

/// The child's side of the fork. It waits for the parent to attach.
[[noreturn]] void exec_once_attached(const PreparedCommand& command, Pipe& attached) {
  attached.output = Descriptor();
  char unused = 0;
  std::ignore = read(attached.input.get(), &unused, 1);
  command.exec();
}

/// Returns true if a process that has just run `execve` will load the audit module.
bool will_load_module(pid_t process, const std::string& module) {
  const std::string directory = fmt::format("/proc/{}", process);
  std::ifstream variables(directory + "/environ");
  struct stat status{};
  if (stat(directory.c_str(), &status) != 0) return true;  // it was killed, or /proc is not mounted
  if (status.st_uid != geteuid() || !is_file(directory + "/root" + module)) return false;
  for (std::string variable; std::getline(variables, variable, '\0');) {
    if (variable.starts_with("LD_AUDIT=") && has(variable, module)) return true;
  }
  return false;
}

class Tracer {
 public:
  Tracer(const std::string& module, CommandResult& result) : module_(module), result_(result) {}

  /// Handles the next change of state in any descendant. Returns as `waitpid` does, but 0 unless the process ended.
  pid_t wait(int& status, int options) {
    const pid_t process = waitpid(-1, &status, options | __WALL);
    if (process <= 0 || !WIFSTOPPED(status)) return process;
    const int event = status >> 16;
    const int signal = WSTOPSIG(status);
    if (event == PTRACE_EVENT_EXEC && result_.unaudited_program.empty() && !will_load_module(process, module_))
      result_.unaudited_program = real_path(fmt::format("/proc/{}/exe", process));
    // A process that a signal has stopped stays stopped until SIGCONT.
    const bool stays_stopped = event == PTRACE_EVENT_STOP && signal != SIGTRAP;
    ptrace(stays_stopped ? PTRACE_LISTEN : PTRACE_CONT, process, nullptr, static_cast<long>(event == 0 ? signal : 0));
    return 0;
  }

  /// Waits for all descendants, and throws on a timeout. Helpers, such as Python's resource tracker, exit shortly after
  /// their parent.
  void require_all_ended() {
    constexpr auto kTimeout = 20s;
    const auto deadline = std::chrono::steady_clock::now() + kTimeout;
    for (int status = 0; wait(status, WNOHANG) >= 0; status = 0) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw refusal_error("the command left processes running for more than {} s, so the profile could be incomplete",
                            kTimeout.count())
            .with_hint("make the command stop its child processes, or wait for them");
      }
      if (status == 0) std::this_thread::sleep_for(2ms);
    }
  }

 private:
  const std::string& module_;
  CommandResult& result_;
};

}  // namespace

CommandResult run_audited(const Strings& command, const std::string& module) {
  PreparedCommand prepared(command, audit_variables(module));
  Pipe attached;
  prctl(PR_SET_CHILD_SUBREAPER, 1);  // orphans become our children, so that we can wait for the last one

  auto no_signals = defer_signals();
  const pid_t child = fork();
  if (child < 0) throw system_failure("run", command[0]);
  if (child == 0) exec_once_attached(prepared, attached);
  forward_signals_to(child);
  no_signals.unlock();
  constexpr long kEvents = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC;
  CommandResult result{.was_traced = ptrace(PTRACE_SEIZE, child, nullptr, kEvents) == 0};
  attached.output = Descriptor();

  Tracer tracer(module, result);
  int status = 0;
  for (pid_t ended = 0; ended != child;) {
    ended = tracer.wait(status, 0);
    if (ended < 0 && errno != EINTR) throw system_failure("wait for", command[0]);
  }
  const std::set<int> received = forward_signals_to(0);
  if (const std::string error = prepared.start_error(); !error.empty())
    throw usage_error("cannot run `{}`: {}", command[0], error);
  result.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  result.stopped_on_request = received.contains(result.status - 128);
  if (result.succeeded()) tracer.require_all_ended();
  return result;
}

}  // namespace wheelfix::record

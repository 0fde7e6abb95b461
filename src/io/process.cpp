#include "wheelfix/io/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"

namespace wheelfix {
namespace {

std::vector<char*> as_pointers(Strings& texts) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Strings environment_with(const std::map<std::string, std::string>& added) {
  Strings variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text(*variable);
    if (!added.contains(std::string(text.substr(0, text.find('='))))) variables.emplace_back(text);
  }
  for (const auto& [name, value] : added) variables.push_back(fmt::format("{}={}", name, value));
  return variables;
}

/// The child's side of `run_isolated`.
[[noreturn]] void exec_isolated(const PreparedCommand& command, const std::string& directory, const Descriptor& null,
                                const Descriptor& errors) {
  const rlimit no_core{};
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (setsid() < 0 || chdir(directory.c_str()) != 0 || dup2(null.get(), STDIN_FILENO) < 0 ||
      dup2(null.get(), STDOUT_FILENO) < 0 || dup2(errors.get(), STDERR_FILENO) < 0)
    command.fail();
  command.exec();
}

/// Waits briefly for output, and appends it to `tail`, of which only the end is kept. Returns false if there was none.
bool collect_output(Descriptor& pipe, std::string& tail) {
  constexpr int kMilliseconds = 5;
  constexpr std::size_t kKept = 64 * kKiB;
  pollfd request{pipe.get(), POLLIN, 0};  // `poll` only sleeps once the pipe is closed
  if (poll(&request, 1, kMilliseconds) <= 0) return false;
  std::string buffer(kKept, '\0');
  const ssize_t size = read(pipe.get(), buffer.data(), buffer.size());
  if (size == 0) pipe = Descriptor();
  if (size <= 0) return false;
  tail.append(buffer, 0, static_cast<std::size_t>(size));
  if (tail.size() > 2 * kKept) tail.erase(0, tail.size() - kKept);
  return true;
}

/// Collects a child's output until it ends or the time is up, and returns whether it ended. The child is not reaped, so
/// that no other process can get its ID. The end of the pipe proves nothing: a descendant may keep it open.
bool collect_until_exit(pid_t child, Descriptor& pipe, std::chrono::seconds time_limit, std::string& tail) {
  const auto deadline = std::chrono::steady_clock::now() + time_limit;
  for (;;) {
    siginfo_t state{};
    const bool has_ended =
        waitid(P_PID, static_cast<id_t>(child), &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid == child;
    const bool has_output = collect_output(pipe, tail);
    if ((has_ended && !has_output) || std::chrono::steady_clock::now() > deadline) return has_ended;
  }
}

}  // namespace

Pipe::Pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw system_failure("create", "a pipe");
  input = Descriptor(ends[0]);
  output = Descriptor(ends[1]);
}

PreparedCommand::PreparedCommand(Strings arguments, const std::map<std::string, std::string>& variables)
    : arguments_(std::move(arguments)),
      variables_(environment_with(variables)),
      argument_pointers_(as_pointers(arguments_)),
      variable_pointers_(as_pointers(variables_)) {}

void PreparedCommand::exec() const {
  sigset_t none;
  sigemptyset(&none);
  std::ignore = std::signal(SIGXFSZ, SIG_DFL);
  pthread_sigmask(SIG_SETMASK, &none, nullptr);
  execvpe(argument_pointers_[0], argument_pointers_.data(), variable_pointers_.data());
  fail();
}

void PreparedCommand::fail() const {
  const int error = errno;
  std::ignore = write(errors_.output.get(), &error, sizeof error);
  _exit(1);
}

std::string PreparedCommand::start_error() {
  errors_.output = Descriptor();
  int error = 0;
  return read(errors_.input.get(), &error, sizeof error) > 0 ? std::generic_category().message(error) : "";
}

IsolatedResult run_isolated(PreparedCommand& command, const std::string& directory, std::chrono::seconds time_limit) {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!null) throw system_failure("open", "/dev/null");
  Pipe errors;
  IsolatedResult result;

  auto no_signals = defer_signals();
  std::ignore = std::signal(SIGCHLD, SIG_DFL);  // if the caller ignores it, the kernel discards the exit status
  const pid_t child = fork();
  if (child < 0) throw system_failure("start", "a process");
  if (child == 0) exec_isolated(command, directory, null, errors.output);
  {
    const Cleanup kill_all([child] {
      kill(child, SIGKILL);
      kill(-child, SIGKILL);
    });
    no_signals.unlock();
    errors.output = Descriptor();
    result.start_error = command.start_error();
    result.timed_out = !collect_until_exit(child, errors.input, time_limit, result.error_output);
    if (result.timed_out) {
      kill(child, SIGABRT);
      collect_until_exit(child, errors.input, std::chrono::seconds(1), result.error_output);
    }
  }
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw system_failure("wait for", "a process");
  result.signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
  result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
  return result;
}

}  // namespace wheelfix

#include "wheelfix/io/temporary.hpp"

#include <pthread.h>
#include <unistd.h>
#include <csignal>
#include <random>
#include <set>
#include <thread>

#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

struct Temporaries {
  std::recursive_mutex mutex;
  std::set<std::string> paths;
  pid_t child = 0;
};

Temporaries& temporaries() {
  static auto* const shared = new Temporaries;  // never destroyed: a signal may come during exit
  return *shared;
}

int await_signal_for_us(const sigset_t& signals) {
  for (siginfo_t signal{};;) {
    if (sigwaitinfo(&signals, &signal) < 0) continue;
    const auto lock = hold_off_signals();
    if (temporaries().child == 0) return signal.si_signo;
    // What comes from the terminal has reached the child already.
    if (signal.si_code != SI_KERNEL) kill(temporaries().child, signal.si_signo);
  }
}

}  // namespace

std::string directory_for(const std::string& target) { return has(target, "/") ? directory_of(target) : "."; }

TemporaryName::TemporaryName(const std::string& target) {
  std::random_device random;
  path_ = fmt::format("{}/.wheelfix-{:08x}{:08x}.tmp", directory_for(target), random(), random());
  const auto lock = hold_off_signals();
  temporaries().paths.insert(path_);
}

TemporaryName::~TemporaryName() {
  const auto lock = hold_off_signals();
  unlink(path_.c_str());
  temporaries().paths.erase(path_);
}

bool is_temporary_name(const std::string& path) {
  return path.ends_with(".tmp") && matches(".wheelfix-????????????????.tmp", base_name(path));
}

std::unique_lock<std::recursive_mutex> hold_off_signals() { return std::unique_lock(temporaries().mutex); }

void hand_signals_to(int child) {
  const auto lock = hold_off_signals();
  temporaries().child = child;
}

void clean_up_on_signals() {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then a write error, like a full disk
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);  // `nohup` keeps working
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const auto await_signal = [signals] {
    const int number = await_signal_for_us(signals);
    const auto lock = hold_off_signals();
    for (const std::string& path : temporaries().paths) unlink(path.c_str());
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::ignore = std::raise(number);
  };
  try {
    std::thread(await_signal).detach();
  } catch (const std::system_error&) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // at the limit of processes, a signal just ends this one
  }
}

}  // namespace wheelfix

#include "wheelfix/io/output.hpp"

#include <fcntl.h>
#include <linux/limits.h>
#include <pthread.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <random>
#include <ranges>
#include <set>
#include <system_error>
#include <thread>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"

namespace wheelfix {
namespace {

using Xattrs = std::map<std::string, std::string>;

/// Reads a file's extended attributes. `list` and `get` wrap listxattr and getxattr for that file.
Xattrs read_xattrs(const std::string& path, const auto& list, const auto& get) {
  Xattrs xattrs;
  std::string names(XATTR_LIST_MAX, '\0');
  names.resize(static_cast<std::size_t>(std::max<ssize_t>(list(names), 0)));
  for (const std::string& name : split_nonempty(names, {"\0", 1})) {
    if (name == "security.ima" || name == "security.evm") continue;  // kernel hashes of the old contents
    std::string value(XATTR_SIZE_MAX, '\0');
    const ssize_t size = get(name, value);
    if (size < 0) throw system_failure(fmt::format("read the extended attribute `{}` of", name), path);
    xattrs[name] = value.substr(0, static_cast<std::size_t>(size));
  }
  return xattrs;
}

/// Returns the error for an attribute that cannot be preserved, with the cause from errno appended to the message.
template <typename... Args>
Error attribute_error(fmt::format_string<Args...> text, Args&&... args) {
  const std::string cause = std::generic_category().message(errno);
  return refusal_error("{}: {}", fmt::format(text, std::forward<Args>(args)...), cause)
      .with_note("wheelfix changes a file by replacing it with a new file that has the same attributes")
      .with_hint(
          {"run the command as the file's owner or as root", "write a copy instead, with `-w DIR` or `--output FILE`"});
}

}  // namespace

std::optional<Attributes> Attributes::of(const std::string& path) {
  Attributes found;
  found.path_ = path;
  if (stat(path.c_str(), &found.status_) != 0) return std::nullopt;
  if (!S_ISREG(found.status_.st_mode))
    throw input_error("cannot write `{}`: not a regular file", path).with_hint("choose another output path");
  found.xattrs_ = read_xattrs(
      path, [&](std::string& names) { return listxattr(path.c_str(), names.data(), names.size()); },
      [&](const std::string& name, std::string& value) {
        return getxattr(path.c_str(), name.c_str(), value.data(), value.size());
      });
  return found;
}

void Attributes::apply_owner_to(const Descriptor& file) const {
  struct stat now{};
  if (fstat(file.get(), &now) == 0 && now.st_uid == status_.st_uid && now.st_gid == status_.st_gid) return;
  if (fchown(file.get(), status_.st_uid, status_.st_gid) != 0)
    throw attribute_error("cannot preserve the owner of `{}`", path_);
}

void Attributes::apply_to(const Descriptor& file) const {
  apply_owner_to(file);  // this must come first, because chown clears capabilities
  // A new file may have attributes already, such as its directory's default ACL.
  const Xattrs inherited = read_xattrs(
      path_, [&](std::string& names) { return flistxattr(file.get(), names.data(), names.size()); },
      [&](const std::string& name, std::string& value) {
        return fgetxattr(file.get(), name.c_str(), value.data(), value.size());
      });
  for (const auto& [name, value] : inherited) {
    if (!xattrs_.contains(name) && fremovexattr(file.get(), name.c_str()) != 0)
      throw attribute_error("cannot preserve the extended attributes of `{}`", path_);
  }
  for (const auto& [name, value] : xattrs_) {
    if (inherited.contains(name) && inherited.at(name) == value) continue;
    if (fsetxattr(file.get(), name.c_str(), value.data(), value.size(), 0) != 0)
      throw attribute_error("cannot preserve the extended attribute `{}` of `{}`", name, path_);
  }
  // Some file systems give every file the same mode, so check the resulting mode rather than the return value.
  fchmod(file.get(), status_.st_mode & 07777U);
  struct stat now{};
  if (fstat(file.get(), &now) != 0 || now.st_mode != status_.st_mode)
    throw attribute_error("cannot preserve the mode of `{}`", path_);
}

namespace {

struct SignalState {
  std::recursive_mutex mutex;
  std::set<std::string> paths;
  std::vector<const std::function<void()>*> cleanups;  ///< oldest first
  pid_t child = 0;
  std::set<int> forwarded;
};

SignalState& signal_state() {
  static auto* const shared = new SignalState;  // never destroyed: a signal may come during exit
  return *shared;
}

int await_unforwarded_signal(const sigset_t& signals) {
  for (siginfo_t signal{};;) {
    if (sigwaitinfo(&signals, &signal) < 0) continue;
    const auto lock = defer_signals();
    if (signal_state().child == 0) return signal.si_signo;
    signal_state().forwarded.insert(signal.si_signo);
    // A signal from the terminal has already been delivered to the child.
    if (signal.si_code != SI_KERNEL) kill(signal_state().child, signal.si_signo);
  }
}

}  // namespace

std::string directory_for(const std::string& target) { return has(target, "/") ? directory_of(target) : "."; }

TemporaryName::TemporaryName(const std::string& target, std::string_view suffix) {
  std::random_device random;
  path_ = fmt::format("{}/.wheelfix-{:08x}{:08x}.{}", directory_for(target), random(), random(), suffix);
  const auto lock = defer_signals();
  signal_state().paths.insert(path_);
}

TemporaryName::~TemporaryName() {
  const auto lock = defer_signals();
  unlink(path_.c_str());
  signal_state().paths.erase(path_);
}

void TemporaryName::release() {
  const auto lock = defer_signals();
  signal_state().paths.erase(std::exchange(path_, ""));
}

Cleanup::Cleanup(std::function<void()> action) : action_(std::move(action)) {
  const auto lock = defer_signals();
  signal_state().cleanups.push_back(&action_);
}

Cleanup::~Cleanup() {
  const auto lock = defer_signals();
  action_();
  std::erase(signal_state().cleanups, &action_);
}

bool is_temporary_name(const std::string& path) {
  return path.ends_with(".tmp") && matches(".wheelfix-????????????????.tmp", base_name(path));
}

std::unique_lock<std::recursive_mutex> defer_signals() { return std::unique_lock(signal_state().mutex); }

std::set<int> forward_signals_to(int child) {
  const auto lock = defer_signals();
  signal_state().child = child;
  return std::exchange(signal_state().forwarded, {});
}

void clean_up_on_signals() {
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);  // a file size limit is then a write error, like a full disk
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, number);  // respect `nohup`
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const auto await_signal = [signals] {
    const int number = await_unforwarded_signal(signals);
    const auto lock = defer_signals();
    for (const std::string& path : signal_state().paths) unlink(path.c_str());
    for (const auto* action : std::views::reverse(signal_state().cleanups)) (*action)();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::ignore = std::raise(number);
  };
  try {
    std::thread(await_signal).detach();
  } catch (const std::system_error&) {
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);  // without the thread, signals terminate with no cleanup
  }
}

namespace {

/// The umask can be read only by setting it, so it is read before any thread starts.
const mode_t kUmask = []() noexcept {
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}();

/// Opens an O_TMPFILE file. Returns an invalid descriptor if the file system does not support that, or if /proc, which
/// is needed to name the file later, is not mounted.
Descriptor open_unnamed_file(const std::string& directory) {
  if (!is_directory("/proc/self/fd")) return Descriptor();
  return Descriptor(::open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666));
}

}  // namespace

Output::Output(std::string target, std::uint32_t mode)
    : target_(std::move(target)),
      mode_(mode & 0777U),
      replaced_(Attributes::of(target_)),
      descriptor_(open_unnamed_file(directory_for(target_))) {
  if (descriptor_) return;
  temporary_ = std::make_unique<TemporaryName>(target_);
  const auto lock = defer_signals();
  // Start as private, because the replaced file may be private and its mode is applied only at the end.
  descriptor_ =
      Descriptor(::open(temporary_->c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, replaced_ ? 0600 : mode_));
  if (!descriptor_) throw system_failure("write", target_);
}

void Output::write(ByteView bytes) {
  append(buffer_, bytes);
  if (buffer_.size() >= kMiB) flush();
}

void Output::flush() {
  write_at(descriptor_, written_, buffer_, target_);
  // Start writeback of each completed range now, so that the final sync has little left to wait for.
  constexpr std::uint64_t kWritebackSize = 16 * kMiB;
  const std::uint64_t from = written_ / kWritebackSize * kWritebackSize;
  written_ += buffer_.size();
  const std::uint64_t to = written_ / kWritebackSize * kWritebackSize;
  if (from < to) {
    sync_file_range(descriptor_.get(), static_cast<off_t>(from), static_cast<off_t>(to - from), SYNC_FILE_RANGE_WRITE);
  }
  buffer_.clear();
}

OpenFilePtr Output::read_back() {
  flush();
  return std::make_shared<OpenFile>(Descriptor(fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0)), target_);
}

void Output::finish() {
  flush();
  buffer_ = Bytes();
  if (replaced_) {
    replaced_->apply_to(descriptor_);
    struct stat status{};
    // A private file stays private, even if it replaces a public one.
    if (fstat(descriptor_.get(), &status) == 0 && (status.st_mode & ~mode_ & 0044U) != 0)
      fchmod(descriptor_.get(), status.st_mode & 07777U & (mode_ | ~0044U));
  } else if (mode_ != 0666) {
    fchmod(descriptor_.get(), mode_ & ~kUmask);  // may fail: some file systems do not support modes
  }
  if (fsync(descriptor_.get()) != 0) throw system_failure("write", target_);
}

TemporaryName& Output::name() {
  if (!temporary_) {
    temporary_ = std::make_unique<TemporaryName>(target_);
    const std::string self = fmt::format("/proc/self/fd/{}", descriptor_.get());
    const auto lock = defer_signals();
    if (linkat(AT_FDCWD, self.c_str(), AT_FDCWD, temporary_->c_str(), AT_SYMLINK_FOLLOW) != 0)
      throw system_failure("write", target_);
  }
  descriptor_ = Descriptor();
  return *temporary_;
}

}  // namespace wheelfix

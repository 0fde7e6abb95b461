#include "wheelfix/io/transaction.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <unistd.h>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <map>

#include "wheelfix/io/content.hpp"
#include "wheelfix/io/error.hpp"

namespace wheelfix {
namespace {

// The steps of a commit. Each can safely be run again.

struct CommitStep {
  enum class Action : char { replace = 'R', remove = 'U', remove_directory = 'D' };
  Action action;
  std::string target;
  std::string staged{};  ///< the file name of the replacement, which is in the target's directory
  std::string stamp{};   ///< the target's size and modification time before the commit

  [[nodiscard]] std::string staged_path() const { return directory_for(target) + "/" + staged; }
};

/// Identifies a file's contents well enough to notice a reinstall. Unlike an inode number, it survives in an image.
std::string stamp_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) return "absent";
  return fmt::format("{} {}", status.st_size, status.st_mtime);
}

/// Returns the errno that renaming over the file or unlinking it would fail with, or 0.
int replacement_errno(const std::string& path) {
  constexpr std::uint64_t kMountRoot = 0x2000;  // STATX_ATTR_MOUNT_ROOT, which older headers do not define
  const std::string directory = directory_for(path);
  if (faccessat(AT_FDCWD, directory.c_str(), W_OK | X_OK, AT_EACCESS) != 0) return errno;
  struct statx file{};
  struct stat parent{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_UID, &file) != 0) return 0;
  if ((file.stx_attributes & kMountRoot) != 0) return EBUSY;
  if ((file.stx_attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND)) != 0) return EPERM;
  const bool is_sticky = stat(directory.c_str(), &parent) == 0 && (parent.st_mode & S_ISVTX) != 0;
  const uid_t user = geteuid();
  return is_sticky && user != 0 && user != file.stx_uid && user != parent.st_uid ? EPERM : 0;
}

void require_replaceable(std::string_view action, const std::string& path) {
  errno = replacement_errno(path);
  if (errno != 0) throw system_failure(action, path);
}

void run_step(const CommitStep& step) {
  const char* target = step.target.c_str();
  switch (step.action) {
    case CommitStep::Action::replace:
      if (std::rename(step.staged_path().c_str(), target) != 0) throw system_failure("write", target);
      break;
    case CommitStep::Action::remove:
      if (unlink(target) != 0 && errno != ENOENT) throw system_failure("remove", target);
      break;
    case CommitStep::Action::remove_directory:
      rmdir(target);  // fails harmlessly if the directory is not empty
  }
}

// The journal. It starts with a format version, and then has four fields for each step: the action, the target's path
// relative to the journal, the staged file's name and the stamp. Each field ends with a NUL.

constexpr std::string_view kJournalFormat = "wheelfix journal 1";

std::string journal_in(const std::string& directory) { return join_path(directory, kJournalName); }

bool is_below(const std::string& path, const std::string& directory) {
  return path != directory && path.starts_with(directory == "/" ? directory : directory + "/");
}

void write_journal(const std::vector<CommitStep>& steps, const std::string& directory) {
  Output journal(journal_in(directory), 0644);
  journal.write(as_bytes(std::string(kJournalFormat) + '\0'));
  for (const CommitStep& step : steps) {
    const Strings fields{std::string(1, static_cast<char>(step.action)), relative_path(directory, step.target),
                         step.staged, step.stamp, ""};
    journal.write(as_bytes(join(fields, {"\0", 1})));
  }
  commit_alone(std::move(journal));
}

std::vector<CommitStep> read_journal(const std::string& directory) {
  const std::string path = journal_in(directory);
  const Error invalid = input_error("cannot read the journal `{}`: invalid or unsupported format", path)
                            .with_note("an interrupted wheelfix run may have left the directory partly modified")
                            .with_hint("delete the journal, then reinstall the packages in its directory");
  const Strings fields = split(text_of(content_at(path)), {"\0", 1});
  if (fields.size() % 4 != 2 || fields.front() != kJournalFormat) throw Error(invalid);
  std::vector<CommitStep> steps;
  for (std::size_t i = 1; i + 4 < fields.size(); i += 4) {
    const std::string& action = fields[i];
    const std::string target = join_path(directory, fields[i + 1]);
    const std::string& staged = fields[i + 2];
    const bool is_valid =
        action == "R" ? is_temporary_name(staged) && !has(staged, "/") : action == "U" || action == "D";
    // A journal must not refer to files outside its directory, whether by `..` or through a symlink.
    if (!is_valid || !is_below(target, directory) || real_path(directory_for(target)) != directory_for(target))
      throw Error(invalid);
    steps.push_back({static_cast<CommitStep::Action>(action[0]), target, staged, fields[i + 3]});
  }
  return steps;
}

/// Anyone can write a journal in a directory such as /tmp, so only our own and the directory owner's are trusted.
bool has_trusted_journal(const std::string& directory) {
  struct stat journal{};
  struct stat parent{};
  return lstat(journal_in(directory).c_str(), &journal) == 0 && stat(directory.c_str(), &parent) == 0 &&
         (journal.st_uid == geteuid() || journal.st_uid == parent.st_uid);
}

/// Completes the commit of a run that was killed. A target that has changed since then is left as it is.
void complete_journal(const std::string& directory) {
  if (!has_trusted_journal(directory)) return;
  for (const CommitStep& step : read_journal(directory)) {
    if (step.action == CommitStep::Action::replace && !is_file(step.staged_path())) continue;
    if (step.action == CommitStep::Action::remove_directory || stamp_of(step.target) == step.stamp) {
      run_step(step);
    } else if (step.action == CommitStep::Action::replace) {
      unlink(step.staged_path().c_str());
    }
  }
  run_step({CommitStep::Action::remove, journal_in(directory)});
}

// Locks.

bool is_still_at(const Descriptor& file, const std::string& path) {
  struct stat held{};
  struct stat at_path{};
  return fstat(file.get(), &held) != 0 || stat(path.c_str(), &at_path) != 0 || held.st_ino == at_path.st_ino;
}

Descriptor lock_path(const std::string& path, int mode, const std::function<void()>& on_wait) {
  for (;;) {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    // A file that cannot be opened fails later, when it is read. Some file systems have no locks.
    if (file && flock(file.get(), mode | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      on_wait();
      flock(file.get(), mode);
    }
    // The run that held the lock may have replaced the file, and then the new file must be locked.
    if (is_still_at(file, path)) return file;
  }
}

/// Returns how many staged files may stay unnamed. Each of those holds a file descriptor open.
std::size_t max_unnamed_files() {
  rlimit limit{};
  return getrlimit(RLIMIT_NOFILE, &limit) == 0 ? limit.rlim_cur / 4 : 0;
}

}  // namespace

void Transaction::lock(const std::string& path, const std::function<void()>& on_wait) {
  if (!is_directory(path)) {
    locks_.push_back(lock_path(path, LOCK_EX, on_wait));
    return;
  }
  // Every run locks from the root down, so no two can deadlock.
  locked_directory_ = real_path(path);
  std::filesystem::path directory;
  for (const std::filesystem::path& part : std::filesystem::path(locked_directory_)) {
    directory /= part;
    const bool is_last = directory == locked_directory_;
    // Runs that share this ancestor must not replay its journal at the same time.
    const int mode = is_last || has_trusted_journal(directory) ? LOCK_EX : LOCK_SH;
    locks_.push_back(lock_path(directory, mode, on_wait));
    complete_journal(directory);
  }
}

void Transaction::recover_subdirectories() const {
  namespace fs = std::filesystem;
  if (locked_directory_.empty()) return;
  Strings journals;
  Strings staged;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(locked_directory_, fs::directory_options::skip_permission_denied, error);
       entry != fs::end(entry); entry.increment(error)) {
    const std::string& path = entry->path().native();
    if (path.ends_with("/__pycache__")) entry.disable_recursion_pending();
    if (path.ends_with(kJournalName)) journals.push_back(path);
    if (is_temporary_name(path)) staged.push_back(path);
  }
  for (const std::string& journal : journals) complete_journal(directory_for(journal));
  for (const std::string& path : staged) unlink(path.c_str());
}

void Transaction::put(Output output) {
  output.finish();
  const std::scoped_lock lock(mutex_);
  if (outputs_.size() >= max_unnamed_files()) output.name();
  outputs_.push_back(std::move(output));
}

void Transaction::link(const std::string& target, const std::string& other) {
  const std::scoped_lock lock(mutex_);
  links_.emplace_back(target, other);
}

void Transaction::remove(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  removals_.push_back(path);
}

void Transaction::remove_if_empty(const std::string& directory) {
  const std::scoped_lock lock(mutex_);
  directories_.insert(directory);
}

void Transaction::after_commit(std::function<void()> step) {
  const std::scoped_lock lock(mutex_);
  post_commit_steps_.push_back(std::move(step));
}

void Transaction::commit() {
  auto no_signals = defer_signals();
  for (const Output& output : outputs_) require_replaceable("write", output.target());
  for (const auto& [target, other] : links_) require_replaceable("write", target);
  for (const std::string& path : removals_) require_replaceable("remove", path);

  std::vector<CommitStep> steps;
  std::map<std::string, TemporaryName*> staged;
  std::deque<TemporaryName> link_names;
  for (Output& output : outputs_) staged[output.target()] = &output.name();
  for (const auto& [target, other] : links_) {
    staged[target] = &link_names.emplace_back(target);
    if (::link(staged.at(other)->c_str(), staged[target]->c_str()) != 0) throw system_failure("write", target);
  }
  const auto replace = [&](const std::string& target) {
    steps.push_back({CommitStep::Action::replace, target, base_name(staged[target]->c_str()), stamp_of(target)});
  };
  for (const Output& output : outputs_) replace(output.target());
  for (const auto& [target, other] : links_) replace(target);
  for (const std::string& path : removals_) steps.push_back({CommitStep::Action::remove, path, "", stamp_of(path)});
  for (const std::string& path : directories_) steps.push_back({CommitStep::Action::remove_directory, path});

  // Files outside the locked directory, such as split debug files, cannot be in its journal, so they are committed
  // first.
  const bool is_journaled =
      steps.size() > 1 && !locked_directory_.empty() && replacement_errno(journal_in(locked_directory_)) == 0;
  const auto is_outside = [&](const CommitStep& step) {
    return !is_journaled || !is_below(step.target, locked_directory_);
  };
  for (const CommitStep& step : steps) {
    if (is_outside(step)) run_step(step);
  }
  std::erase_if(steps, is_outside);
  if (!steps.empty()) {
    write_journal(steps, locked_directory_);
    for (const auto& [target, name] : staged) name->release();
    try {
      for (const CommitStep& step : steps) run_step(step);
    } catch (const Error& error) {
      throw error.with_note("some files may already have been changed")
          .with_hint("fix the cause, then run the command again to complete the changes");
    }
    run_step({CommitStep::Action::remove, journal_in(locked_directory_)});
  }
  outputs_.clear();
  no_signals.unlock();
  for (const auto& step : post_commit_steps_) step();
}

void commit_alone(Output output) {
  Transaction transaction;
  transaction.put(std::move(output));
  transaction.commit();
}

}  // namespace wheelfix

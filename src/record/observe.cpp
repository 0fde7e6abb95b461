#include "wheelfix/record/observe.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "record/process.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/record/ledger.h"

namespace wheelfix::record {
namespace {

/// A temporary file that only this user can read. The destructor deletes it.
class PrivateFile {
 public:
  PrivateFile()
      : name_(std::filesystem::absolute(std::filesystem::temp_directory_path()) / "record", "record"),
        descriptor_(open(name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) {
    if (!descriptor_) throw system_failure("write", path());
  }

  [[nodiscard]] std::string path() const { return name_.c_str(); }
  void write(ByteView bytes) const { write_at(descriptor_, 0, bytes, path()); }

 private:
  TemporaryName name_;
  Descriptor descriptor_;
};

/// Returns the audit module with both paths written into it. The module cannot get them from environment variables,
/// since a child may be started with none.
std::string module_for(const std::string& module_path, const std::string& ledger_path) {
  const std::vector<Embedded> files = embedded_files();
  const auto embedded = std::ranges::find(files, "audit.so", &Embedded::name);
  if (embedded == files.end()) throw refusal_error("`record` is supported only on x86-64 and aarch64");
  std::string module(embedded->text);
  for (const auto& [placeholder, path] :
       {std::pair{WHEELFIX_MODULE_PLACE, module_path}, {WHEELFIX_LEDGER_PLACE, ledger_path}})
    module.replace(module.find(placeholder), path.size() + 1, path + '\0');
  return module;
}

Error untraceable_child(const std::string& program) {
  const Error error =
      program.empty()
          ? refusal_error("could not trace a child process, so the profile would be incomplete")
          : refusal_error("could not trace the child process `{}`, so the profile would be incomplete", program);
  return error.with_note("this happens if a process changes user, enters a chroot, or is started without LD_AUDIT")
      .with_hint("run `wheelfix record` on the child's command directly");
}

void read_ledger(const std::string& path, const CommandResult& result, Observation& observation) {
  const auto ledger = std::make_unique<Ledger>();
  OpenFile::open(path)->read(0, {reinterpret_cast<std::uint8_t*>(ledger.get()), sizeof(Ledger)});
  if (ledger->processes == 0) {
    throw refusal_error("could not trace the command: no process loaded wheelfix's tracer (an LD_AUDIT module)")
        .with_note("recording works only for programs that are dynamically linked against glibc")
        .with_hint({"if the program is statically linked, record a dynamically linked build",
                    "if the command uses sudo or a container runtime, run the program without it",
                    "if TMPDIR is mounted `noexec`, set it to another directory"});
  }
  if (ledger->escapes != 0 || !result.unaudited_program.empty()) throw untraceable_child(result.unaudited_program);
  if (ledger->failures != 0) {
    throw refusal_error("could not record every library that the command loaded")
        .with_note("the command loaded too many libraries, or one that could not be tracked")
        .with_hint("split the workload into smaller commands, and record each one into the same profile");
  }
  observation.searched_for_cuda = ledger->cuda_searches != 0;
  observation.searched_for_level_zero = ledger->level_zero_searches != 0;
  for (const LedgerLibrary& library : ledger->libraries) {
    if (library.is_ready == 0) continue;
    const ByteView marks = slice(ledger->heap, {library.marks, library.symbol_count});
    observation.libraries.push_back({std::string(string_at(ledger->heap, library.path)),
                                     std::string(string_at(ledger->heap, library.soname)),
                                     {marks.begin(), marks.end()}});
  }
}

}  // namespace

Observation observe(const Strings& command) {
  const PrivateFile module;
  const PrivateFile ledger;
  module.write(as_bytes(module_for(module.path(), ledger.path())));
  // Write real zeros. With a sparse file, a full disk would kill the command when it touches a page.
  ledger.write(Bytes(sizeof(Ledger)));
  const CommandResult result = run_audited(command, module.path());
  Observation observation{.status = result.succeeded() ? 0 : result.status, .was_traced = result.was_traced};
  if (result.succeeded()) read_ledger(ledger.path(), result, observation);
  return observation;
}

}  // namespace wheelfix::record

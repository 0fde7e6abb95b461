#include "doctor/import_run.hpp"

#include <cstdlib>
#include <filesystem>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/io/process.hpp"

namespace wheelfix::doctor {
namespace {

/// The script imports only built-in modules, so that it works in any broken environment and affects no import order.
/// Its results go to files, because the module may write to any descriptor, or close it.
constexpr const char* kImportScript = R"(
def run(open=open):
    import posix, sys
    directory, name = sys.argv[1:]
    del sys.argv[1:]
    def create(file):
        return open(directory + file, "w", encoding="utf-8", errors="backslashreplace")
    try:
        __import__(name)
    except BaseException:
        with create("/traceback") as sys.stderr:
            sys.__excepthook__(*sys.exc_info())
        posix._exit(1)
    loaded = [key for key, value in list(sys.modules.items()) if value is not None and type(key) is str]
    try:
        with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
            loaded += {line[line.index("/"):-1] for line in maps if "/" in line}
    except OSError:
        pass
    with create("/loaded") as file:
        file.write("\n".join(loaded))
run()
)";

/// Returns the end of a file, or "" if it does not exist.
std::string read_tail(const std::string& path) {
  if (!is_file(path)) return "";
  const OpenFilePtr file = OpenFile::open(path);
  const std::uint64_t size = std::min<std::uint64_t>(file->size(), 8 * kMiB);
  return std::string(as_text(file->read({file->size() - size, size})));
}

std::map<std::string, std::string> variables_for_import(const System& system) {
  // `-B` would not reach the Pythons that the module starts.
  std::map<std::string, std::string> variables{{"PYTHONDONTWRITEBYTECODE", "1"}, {"PYTHON_COLORS", "0"}};
  // Relative paths must keep their meaning in another working directory.
  for (const std::string name :
       {"PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "LD_PRELOAD", "PATH"}) {
    const bool is_preload = name == "LD_PRELOAD";
    const std::string separators = name == "LD_LIBRARY_PATH" ? ":;" : ":";
    Strings entries = split(system.variable(name), is_preload ? " :" : separators);
    for (std::string& entry : entries) {
      const bool is_path = !entry.empty() && !entry.starts_with('$') && (!is_preload || has(entry, "/"));
      if (is_path && !entry.starts_with('/')) entry = system.root.absolute(entry);
    }
    if (!entries.empty()) variables[name] = join(entries, ":");
  }
  return variables;
}

ImportResult::End end_of(const IsolatedResult& process, bool was_imported) {
  using End = ImportResult::End;
  if (!process.start_error.empty()) return End::not_started;
  if (process.timed_out) return End::timeout;
  if (process.signal != 0) return End::signal;
  return was_imported && process.exit_code == 0 ? End::normal : End::exit;
}

ImportResult run_import(const std::string& python, const std::string& module, const System& system,
                        std::chrono::seconds time_limit) {
  auto no_signals = defer_signals();
  const std::string temporary = environment("TMPDIR").empty() ? "/tmp" : system.root.absolute(environment("TMPDIR"));
  std::string directory = temporary + "/wheelfix-import-XXXXXX";
  if (mkdtemp(directory.data()) == nullptr) throw system_failure("create a directory in", temporary);
  const Cleanup remove_directory([&] {
    std::error_code ignored;
    std::filesystem::remove_all(directory, ignored);
  });
  make_directories(directory + "/empty");
  no_signals.unlock();

  PreparedCommand command({python, "-B", "-X", "faulthandler", "-c", kImportScript, directory, module},
                          variables_for_import(system));
  const IsolatedResult process = run_isolated(command, directory + "/empty", time_limit);
  const std::string exception = read_tail(directory + "/traceback");
  const Strings loaded = split_nonempty(read_tail(directory + "/loaded"), "\n");
  if (!exception.empty())
    return {.module = module, .end = ImportResult::End::exception, .traceback = Traceback::parse(exception)};
  return {module,
          end_of(process, !loaded.empty()),
          process.signal != 0 ? process.signal : process.exit_code,
          !loaded.empty(),
          Traceback::parse(process.start_error + process.error_output),
          {loaded.begin(), loaded.end()}};
}

/// Parses `File "x.py", line 3, in f`, or faulthandler's `File "x.py", line 3 in f`.
std::optional<Frame> parse_frame(std::string_view line) {
  constexpr std::string_view kStart = "File \"";
  constexpr std::string_view kMiddle = "\", line ";
  const std::size_t middle = line.rfind(kMiddle);
  if (!line.starts_with(kStart) || middle == std::string_view::npos || middle < kStart.size()) return std::nullopt;
  const std::string_view rest = line.substr(middle + kMiddle.size());
  return Frame{std::string(line.substr(kStart.size(), middle - kStart.size())),
               std::string(rest.substr(0, rest.find_first_of(", "))), line.ends_with(" in <module>")};
}

/// Returns true for the lines that Python and faulthandler print around the text of a failure.
bool is_boilerplate(const std::string& line) {
  return matches_any({"The above exception was the direct cause*", "During handling of the above exception*",
                      "Extension modules: *", "*C stack trace*", "Binary file \"*", "<no Python frame>"},
                     line) ||
         !matches("*[[:alnum:]]*", line);
}

}  // namespace

Traceback Traceback::parse(std::string_view text) {
  Traceback traceback;
  std::size_t position = 0;  // where the next frame goes
  bool is_reversed = false;
  bool follows_frame = false;
  for (const std::string& raw : split_nonempty(text, "\r\n")) {
    // An exception group draws a margin.
    const std::size_t margin = raw.starts_with("  | ") ? 4 : 0;
    const std::string line(trim(std::string_view(raw).substr(margin)));
    const bool is_indented = raw.size() > margin && raw[margin] == ' ';
    if (line.ends_with("(most recent call last):") || line.ends_with("(most recent call first):")) {
      // faulthandler lists each thread, and the main thread last.
      is_reversed = line.ends_with("first):");
      if (is_reversed) traceback.frames.clear();
      position = 0;
    } else if (const std::optional<Frame> frame = is_indented ? parse_frame(line) : std::nullopt) {
      traceback.frames.insert(traceback.frames.begin() + static_cast<std::ptrdiff_t>(position), *frame);
      if (!is_reversed) ++position;
      follows_frame = true;
    } else if (!(follows_frame && is_indented) && !is_boilerplate(line)) {
      if (follows_frame && !is_reversed) traceback.exceptions.push_back(line);
      traceback.lines.push_back(line);
      follows_frame = false;
    }
  }
  std::erase_if(traceback.frames, [](const Frame& frame) { return frame.file.starts_with('<'); });
  return traceback;
}

std::vector<ImportResult> run_imports(const std::string& python, const Strings& modules, const System& system,
                                      std::chrono::seconds time_limit, Workers& workers) {
  std::vector<ImportResult> results(modules.size());
  workers.for_each(modules.size(),
                   [&](std::size_t i) { results[i] = run_import(python, modules[i], system, time_limit); });
  return results;
}

}  // namespace wheelfix::doctor

#include "cli/session.hpp"

#include <filesystem>

#include "cli/commands.hpp"
#include "cli/findings.hpp"
#include "wheelfix/wheel/names.hpp"
#include "wheelfix/write/write.hpp"
#include "wheelfix/zip/deflate.hpp"

namespace wheelfix::cli {
namespace {

/// Returns true if `result` may have been made from `built`. Bundling changes the platform tag, and may add a local
/// version.
bool may_come_from(const std::string& result, const wheel::FileName& built) {
  const std::optional<wheel::FileName> name = wheel::FileName::parse(base_name(result));
  const auto public_part = [](const std::string& version) { return version.substr(0, version.find('+')); };
  return name && wheel::normalise(name->name) == wheel::normalise(built.name) &&
         wheel::same_version(public_part(name->version), public_part(built.version));
}

/// Returns the wheels in `dist/` that would be skipped if the `selected` wheels in `directory` were the inputs.
Strings skipped_in_dist(const std::string& directory, const Strings& selected) {
  Strings built = directory == "dist" ? Strings{} : Sysroot().glob("dist", "*.whl");
  std::erase_if(built, [&](const std::string& path) {
    const std::optional<wheel::FileName> name = wheel::FileName::parse(base_name(path));
    const bool has_results = directory == "wheelhouse";
    if (has_results && (!name || contains(name->platforms, "any"))) return true;
    return std::ranges::any_of(selected, [&](const std::string& candidate) {
      std::error_code ignored;
      return has_results ? may_come_from(candidate, *name) : std::filesystem::equivalent(candidate, path, ignored);
    });
  });
  return built;
}

}  // namespace

namespace {

System system_for(const Options& options) {
  if (!options.root.empty()) return system_under(options.root, options.ldpaths);
  // A configured `ldpaths` is for finding libraries to bundle. It does not describe how an environment loads.
  return options.command->name == "doctor" ? this_system_at_run_time() : this_system(options.ldpaths);
}

}  // namespace

Strings wheels_in(const Strings& paths) {
  Strings wheels;
  for (const std::string& path : paths) {
    if (!is_directory(path)) {
      wheels.push_back(path);
      continue;
    }
    const std::size_t before = wheels.size();
    for (const std::string& name : list_directory(path)) {
      if (name.ends_with(".whl")) wheels.push_back(join_path(path, name));
    }
    if (wheels.size() == before)
      throw usage_error("no wheels found in `{}`", path)
          .with_hint("pass a wheel, or a directory that contains `.whl` files");
  }
  return wheels;
}

Session::Session(const Options& given, Console& terminal)
    : options(given),
      console(terminal),
      catalogue(given.catalogues),
      system_libraries(system_for(given)),
      cache(given.cache, parse_size(given.cache_size), given.level.value_or(zip::kDefaultLevel)),
      workers(given.jobs) {
  console.watch(workers.progress());
}

Session::~Session() { console.stop_watching(); }

Strings Session::inputs(const Strings& directories) const {
  if (!options.inputs.empty()) return options.inputs;
  Strings patterns;
  for (const std::string& directory : directories) {
    patterns.push_back(directory + "/*.whl");
    Strings found = Sysroot().glob(directory, "*.whl");
    if (found.empty()) continue;
    if (const Strings others = skipped_in_dist(directory, found); !others.empty()) {
      throw usage_error("no wheel was given, and wheels were found in more than one directory")
          .with_note(fmt::format("using {} would skip {}", format_list(found), format_list(others)))
          .with_hint(fmt::format("pass the wheels explicitly, as `dist/*.whl` or `{}`", patterns.back()));
    }
    console.summary(fmt::format("using {}", format_list(found)));
    return found;
  }
  throw usage_error("no wheel was given, and none matches `{}`", join(patterns, "` or `"))
      .with_hint("pass the path of a wheel");
}

int Session::for_each(const Strings& paths, const std::function<int(const std::string&)>& task,
                      const std::function<void(const std::string&, const Error&)>& failed) {
  int status = 0;
  has_several_inputs_ = paths.size() > 1;
  for (const std::string& path : paths) {
    try {
      status = std::max(status, task(path));
      print_warnings(path);
    } catch (const Error& error) {
      print_warnings(path);
      const bool names_input =
          has(error.what(), "`" + path + "`") || std::string_view(error.what()).starts_with(path + ": ");
      // An error from the safety check already names a file inside the input, which is enough if there is one input.
      const bool is_clear = names_input || (!error.findings().empty() && paths.size() == 1);
      const Error shown = is_clear ? error : error.in(path);
      console.error(error.findings().empty() ? shown : shown.with_note("nothing was written"));
      if (failed) failed(path, error);
      status = std::max(status, static_cast<int>(error.failure()));
    }
    for (const Progress::Phase& phase : workers.progress().finish()) {
      console.detail(fmt::format("{:<7}{:7.3f} s{}", phase.name, phase.seconds,
                                 phase.total == 0 ? "" : "  " + format_size(phase.total)));
    }
  }
  return status;
}

void Session::print_warnings(const std::string& input) {
  cli::print_warnings(console, options, has_several_inputs_ ? input : "", std::exchange(findings, {}));
}

tree::Tree Session::open_wheel(const std::string& path) {
  const auto known = opened_.find(path);
  return known == opened_.end() ? opened_[path] = tree::open_wheel(path, &workers) : known->second;
}

const tree::OtherPackages& Session::open_other_packages() {
  if (!other_packages_) other_packages_.emplace(options.with, catalogue);
  return *other_packages_;
}

std::vector<tree::Tree> Session::other_packages_for(const tree::Tree& wheel) {
  return open_other_packages().select(wheel.package(), {wheel});
}

plan::Context Session::context() {
  return {catalogue,
          system_libraries,
          workers,
          [this](const std::string& path) { return open_wheel(path); },
          options.bundle.from,
          {options.cache, options.dry_run}};
}

void Session::acquire_lock(const std::string& path, Transaction& transaction) {
  if (options.dry_run) return;
  const std::string held = write::lock_path_for(path);
  transaction.lock(
      held, [&] { console.summary(fmt::format("waiting for another wheelfix process to finish changing {}", held)); });
}

}  // namespace wheelfix::cli

// When the simulated loader resolves a library name, `bundle` has to decide who provides that library. A name may match
// several classes, and the first one wins:
//
//     driver, excluded   must never be in a wheel, regardless of other options
//     interpreter        libpython comes with Python, unless the wheel has its own
//     linked             another wheel provides it; `--link` replaces even a copy in this wheel
//     in the wheel       the author packed it, and so intended that copy and not the system's
//     platform, host     every system has it, or each must use its own copy
//     preloaded          Python loads it first
//     user-provided      the `--link` group has no wheel for it
//     renamed            a `--link` wheel has it, with a repair tool's hash in its name
//     required           a distribution that the wheel requires owns the file that was found
//     to be bundled      the rest: from `--from`, or wherever the build host's loader would find it
//
// `--include` overrides every class that would leave a library to the user's system, except drivers and exclusions.
//
// For example, with `--link nvidia --from /opt/lib`, the dependencies of `ext.so` might be:
//
//     libcuda.so.1       driver
//     libcublas.so.13    linked: the catalogue names its wheel, so the file need not be available
//     libhelper.so       in the wheel, although no RPATH points to it yet
//     libstdc++.so.6     platform
//     libnvinfer.so.10   user-provided: TensorRT is not among NVIDIA's CUDA wheels
//     libyaml.so.2       to be bundled, from /opt/lib
//
// Each library that is found is loaded in turn, so its dependencies are classified too. Those of a linked library are
// the responsibility of its own wheel, and are never bundled.
#include "bundle/classify.hpp"

#include <set>

#include "bundle/warnings.hpp"
#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/plan/members.hpp"
#include "wheelfix/plan/safety_check.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

std::vector<tree::FilePtr> files_of(const std::vector<plan::PlannedFile>& planned) {
  std::vector<tree::FilePtr> files;
  for (const plan::PlannedFile& file : planned) files.push_back(file.file);
  return files;
}

}  // namespace

Findings require_unscoped_edits_match(const plan::EditSteps& steps, const std::vector<plan::MatchedNames>& own) {
  Findings findings;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].only.empty()) require_names_match(steps[i], own[i], findings);
  }
  return findings;
}

std::vector<plan::PlannedFile> BundledEdits::apply(std::size_t step, const plan::Edits& edits,
                                                   std::vector<plan::PlannedFile> files) {
  const plan::EditedFiles edited =
      plan::edit_files(files_of(files), tree::Tree(), edits, plan::IfUnsuitable::skip, context_);
  for (std::size_t i = 0; i < files.size(); ++i) {
    files[i].file = edited.files[i].file;
    extend(files[i].transforms, edited.files[i].transforms);
  }
  matched_[step].add(edited.matched);
  extend(findings_, edited.findings);
  slimming_outputs_.add(edited.slimming_outputs);
  return files;
}

resolve::LibraryPtr BundledEdits::with_scoped_edits(const resolve::LibraryPtr& library, const std::string& name) {
  tree::FilePtr& file = edited_files_[library->file];
  if (!file) {
    std::vector<plan::PlannedFile> planned{{library->file->renamed(member_name(name))}};
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      if (steps_[i].only.empty()) continue;
      const tree::FilePtr before = planned[0].file;
      planned = apply(i, steps_[i].without_slimming(), planned);
      extend(findings_, plan::check_edited_library(before, planned[0].file, steps_[i]));
    }
    file = planned[0].transforms.empty() ? library->file : planned[0].file;
  }
  if (file == library->file) return library;
  resolve::LibraryPtr& edited = edited_libraries_[library];
  if (!edited) {
    resolve::Library copy = *library;
    copy.file = file;
    edited = std::make_shared<resolve::Library>(std::move(copy));
  }
  return edited;
}

std::vector<plan::PlannedFile> BundledEdits::with_common_edits(std::vector<plan::PlannedFile> libraries) {
  for (std::size_t i = 0; i < steps_.size(); ++i) libraries = apply(i, steps_[i].for_every_library(), libraries);
  return libraries;
}

std::vector<plan::PlannedFile> BundledEdits::wanted_data(const std::vector<plan::PlannedFile>& libraries,
                                                         std::vector<plan::PlannedFile> data) {
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    std::vector<tree::FilePtr> files = files_of(libraries);
    extend(files, files_of(data));
    for (const plan::PlannedFile& file : data) matched_[i].names.push_back(file.file->name());
    const plan::UnwantedData unwanted = data_for_other_gpus(files, steps_[i], context_.catalogue);
    extend(matched_[i].supported, unwanted.supported);
    const std::set<std::string> names(unwanted.names.begin(), unwanted.names.end());
    std::erase_if(data, [&](const plan::PlannedFile& file) { return names.contains(file.file->name()); });
  }
  return data;
}

Findings BundledEdits::require_matches(const std::vector<plan::MatchedNames>& own) const {
  Findings findings = findings_;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    // Bundled vendor files are expected to stay unmodified, so report that only if `--only` selected them.
    if (!steps_[i].only.empty() && !matched_[i].skipped_vendor_files.empty())
      findings.push_back(note_skipped_vendor_files(matched_[i]));
    plan::MatchedNames matched = own[i];
    matched.add(matched_[i]);
    if (!steps_[i].only.empty()) require_names_match(steps_[i], matched, findings);
    require_gpu_code(steps_[i], matched, findings);
  }
  return findings;
}

using resolve::DependencyKind;
using resolve::LibraryPtr;
using resolve::Need;
using resolve::Reason;
using resolve::Request;
using resolve::Resolution;

Classifier::Classifier(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                       const ExternalWheels& external_wheels, BundledEdits& edits, const Options& options,
                       const plan::Context& context)
    : wheel_(wheel),
      external_libraries_(external),
      external_wheels_(external_wheels),
      edits_(edits),
      options_(options),
      context_(context) {
  for (const std::string& path : options.from) {
    SearchSource& source = from_.emplace_back(SearchSource{path, nullptr, {Reason::Kind::from_option, path}});
    if (!path.ends_with(".whl") && !is_file(path)) continue;
    source.directory.clear();
    source.wheel = std::make_shared<resolve::Installation>(tree::Tree(), std::vector{context.open_wheel(path)});
  }
}

Resolution Classifier::find(const Request& request) {
  const bool included =
      matches_any(options_.include, request.name) || contains(options_.include, base_name(request.name));
  const std::optional<Resolution> before = external_libraries_.before_wheel(request.name);
  if (before && before->kind != DependencyKind::interpreter) return *before;

  const std::optional<Resolution> in_wheel = find_in_wheel(request);
  if (before && !included && !in_wheel) return *before;
  if (const LibraryPtr library = external_wheels_.find(base_name(request.name), in_wheel.has_value()))
    return link(library);
  const std::optional<Resolution> after = external_libraries_.after_wheel(request.name);
  if (is_linked(request.by))
    return after.value_or(
        Resolution{DependencyKind::excluded, nullptr, {Reason::Kind::dependency_of, request.by.distribution}});
  if (in_wheel) return *in_wheel;
  if (after && !included) return *after;
  if ((request.need == Need::auxiliary || matches_any(options_.optional, request.name)) && !included)
    return {DependencyKind::excluded, nullptr, {Reason::Kind::optional}};
  if (matches_any(options_.preloaded, request.name) && !included)
    return {DependencyKind::excluded, nullptr, {Reason::Kind::declared_preloaded, request.name}};
  if (external_wheels_.leaves_to_user(request.name) && !included)
    return {DependencyKind::user_provided, nullptr, {Reason::Kind::not_linked}};
  Resolution found = find_to_bundle(request);
  if (included || found.kind == DependencyKind::excluded) return found;
  // Only a DT_NEEDED entry of a file that may be edited can be changed to another name.
  const bool may_rename =
      request.need == Need::needed && external_libraries_.catalogue.vendor(request.by.file_name()) == nullptr;
  if (const LibraryPtr renamed = may_rename ? external_wheels_.find_renamed(request.name) : nullptr)
    return link(renamed);
  if (external_libraries_.to_bundle(request.name) != DependencyKind::other) return found;
  const LibraryPtr required = external_wheels_.find_among_required(request.name, found.library);
  return required ? link(required) : found;
}

Resolution Classifier::link(const LibraryPtr& library) {
  linked_.insert(library.get());
  return {DependencyKind::linked, library, {Reason::Kind::supplied, library->distribution}};
}

std::optional<Resolution> Classifier::find_in_wheel(const Request& request) const {
  std::optional<Resolution> reached = wheel_.search(request, external_libraries_.platform.arch);
  if (reached && reached->library) return reached;
  std::optional<Resolution> named = resolve::find_by_name(wheel_, request, external_libraries_.platform);
  if (!named || request.need != Need::needed) return named;

  // An RPATH into the build directory usually resolves to the file that was packed. If it resolves to a different
  // build, ignore the wheel's copy: the other is the one that is known to work.
  Strings ignored;
  for (const resolve::SearchDirectory* directory : request.directories) {
    if (directory->reason.kind != Reason::Kind::search_path || wheel::is_installed(directory->path)) continue;
    const LibraryPtr loaded =
        context_.system_libraries.usable(directory->path + "/" + request.name, external_libraries_.platform, ignored);
    if (!loaded) continue;
    const auto is_copy = [&](const LibraryPtr& library) {
      return elf::may_be_same_build(library->file->content(), loaded->file->content());
    };
    return std::ranges::any_of(wheel_.own_named(request.name), is_copy) ? named : std::nullopt;
  }
  return named;
}

std::vector<Classifier::SearchSource> Classifier::sources_for(const Request& request) const {
  if (request.need == Need::needed) return from_;
  std::vector<SearchSource> sources;
  const resolve::Library& parent = request.by;
  const Reason next_to_parent{Reason::Kind::next_to_loader, parent.file_name()};
  if (parent.origin == resolve::Origin::system)
    sources = {{parent.directory(), nullptr, next_to_parent},
               {directory_of(real_path(parent.location)), nullptr, next_to_parent}};
  for (const SearchSource& source : from_) {
    if (source.wheel && parent.home && source.wheel->other_packages().front().path() == parent.home->path())
      sources.push_back({parent.directory(), source.wheel, next_to_parent});
  }
  // The original directory of a library that came in the wheel is unknown, so search `--from` instead.
  if (request.need == Need::optional || (parent.is_own() && request.need == Need::companion)) extend(sources, from_);
  return sources;
}

Strings Classifier::paths_matching(const SearchSource& source, const std::string& glob) {
  if (source.wheel) {
    Strings paths = source.wheel->locate(glob);
    std::erase_if(
        paths, [&](const auto& path) { return !source.directory.empty() && directory_of(path) != source.directory; });
    return paths;
  }
  if (!is_glob(glob)) return {source.directory + "/" + glob};
  Strings paths;
  for (const std::string& name : list_directory(source.directory)) {
    if (matches(glob, name)) paths.push_back(source.directory + "/" + name);
  }
  return paths;
}

LibraryPtr Classifier::open(const SearchSource& source, const std::string& path, Strings& tried) {
  if (!source.wheel) return context_.system_libraries.usable(path, external_libraries_.platform, tried);
  LibraryPtr library = resolve::is_stub(path) ? nullptr : source.wheel->at(path);
  const bool is_loadable =
      library && library->is_valid_elf() && resolve::is_for_platform(*library->file, external_libraries_.platform);
  return is_loadable && !elf::is_link_time_stub(library->file->content()) ? library : nullptr;
}

LibraryPtr Classifier::find_at(const SearchSource& source, const std::string& name, Strings& tried) {
  if (is_glob(name)) return nullptr;  // a dlopen dependency's pattern that matched no file
  for (const std::string& path : paths_matching(source, name)) {
    if (LibraryPtr library = open(source, path, tried)) return library;
  }
  if (!source.wheel) return nullptr;
  // A wheel has no symlinks, so it may contain a library only under its fully versioned name.
  for (const std::string& path : paths_matching(source, name + ".*")) {
    if (LibraryPtr library = open(source, path, tried); library && library->linkage().soname == name) return library;
  }
  return nullptr;
}

Resolution Classifier::find_to_bundle(const Request& request) {
  Resolution resolution;
  Strings tried;
  for (const SearchSource& source : sources_for(request)) {
    add_once(tried, source.wheel ? source.wheel->other_packages().front().path() : source.directory);
    resolution.library = find_at(source, base_name(request.name), tried);
    resolution.reason = source.reason;
    if (resolution.library) break;
  }
  if (!resolution.library && request.need == Need::needed) {
    resolution = context_.system_libraries.find(request, external_libraries_.platform);
    extend(tried, resolution.tried);
  }
  if (!resolution.library) return {.tried = tried};
  for (const std::string& glob : options_.exclude) {
    const std::string& path = resolution.library->location;
    if (has(glob, "/") && (matches(glob, path) || matches(glob, real_path(path)))) return resolve::excluded_by(glob);
  }
  return {external_libraries_.to_bundle(request.name),
          edits_.with_scoped_edits(resolution.library, base_name(request.name)), resolution.reason};
}

Strings Classifier::candidates(const Request& pattern) {
  if (is_linked(pattern.by)) return {};
  // A directory may contain libraries from several CUDA versions.
  const auto is_unusable = [&](const std::string& name) {
    const auto common = context_.catalogue.common_cuda_majors({pattern.by.linkage().soname.value_or(""), name});
    return skipped_.contains(name) || (common && common->empty());
  };
  const auto names_of = [&](std::vector<LibraryPtr> files) {
    std::erase_if(files, [&](const LibraryPtr& library) {
      return !library || !library->is_valid_elf() || is_unusable(library->linkage().soname.value_or(""));
    });
    Strings names = resolve::names_to_open(files);
    std::erase_if(names, is_unusable);
    return names;
  };

  std::vector<LibraryPtr> own_files;
  for (const std::string& location : wheel_.locate(pattern.name)) own_files.push_back(wheel_.at(location));
  Strings names = names_of(own_files);
  Strings ignored;
  for (const SearchSource& source : sources_for(pattern)) {
    if (!names.empty()) break;
    std::vector<LibraryPtr> files;
    for (const std::string& path : paths_matching(source, pattern.name)) {
      if (!external_libraries_.before_wheel(base_name(path))) {
        files.push_back(open(source, path, ignored));
      } else if (source.wheel || is_file(path)) {
        add_once(names, base_name(path));  // excluded, so it is not read
      }
    }
    extend(names, names_of(files));
  }
  return names;
}

void Classifier::expect(const Strings& names) {
  const auto take = [this](const std::string& glob) {
    for (const SearchSource& source : from_) {
      if (!source.wheel || source.wheel->locate(glob).empty() || external_libraries_.before_wheel(glob)) continue;
      return source.wheel->take_for_prefetch(glob);
    }
    return std::vector<LibraryPtr>{};
  };
  resolve::prefetch(names, take, context_.catalogue, context_.workers);
}

Strings Classifier::names_matching(const std::string& glob) const {
  std::vector<SearchSource> sources = from_;
  for (const resolve::SearchDirectory* directory : environment_path())
    sources.push_back({directory->path, nullptr, {}});
  Strings names;
  for (const SearchSource& source : sources) {
    for (const std::string& path : paths_matching(source, glob)) add_once(names, base_name(path));
  }
  if (!names.empty()) return names;
  for (const std::string& location : wheel_.locate(glob)) add_once(names, base_name(location));
  for (const std::string& name : external_wheels_.names_matching(glob)) add_once(names, name);
  return names;
}

namespace {

using resolve::Edge;
using resolve::Load;

Hints hints_for_missing(const Edge& edge, const gpu::Catalogue& catalogue) {
  const std::string& name = edge.name();
  if (edge.need() != Need::needed) {
    return {"pass `--from DIR` with a complete installation of the library that opens it",
            fmt::format("to leave it out of the wheel, pass `--exclude '{}'`", name)};
  }
  Hints hints = "pass `--from DIR` with the directory that contains the library";
  if (const auto providers = catalogue.providers(name); !providers.empty()) {
    const gpu::Provider& provider = *providers.front();
    hints.add(fmt::format("to depend on `{}` instead of bundling the library, pass `--link {}`", provider.name,
                          provider.group.empty() ? provider.name : provider.group));
  } else {
    hints.add(fmt::format("if users install the library themselves, pass `--exclude {}`", base_name(name)));
  }
  return hints;
}

Error not_found(const Load& load, const Edge& edge, const gpu::Catalogue& catalogue) {
  const Strings& tried = edge.dependency->resolution.tried;
  const std::string chain = load.chain(edge.from);
  return refusal_error("required library `{}` not found", edge.name())
      .with_note(edge.need() == Need::needed ? "needed by " + chain : "opened with dlopen by " + chain)
      .with_note(tried.empty() ? "searched the wheel" : "searched " + join(tried, ", "))
      .with_hint(hints_for_missing(edge, catalogue));
}

resolve::LibraryPtr synthetic_root(const Strings& names) {
  return std::make_shared<resolve::Library>(resolve::Library{
      resolve::Origin::own, "--include", "--include", resolve::placeholder_file("--include", {.needed = names})});
}

/// Returns why a library is not bundled although `--include` names it, or "" if nothing prevents that.
std::string why_not_included(const resolve::Resolution& resolution) {
  if (resolution.kind == DependencyKind::driver) return "driver libraries must come from the user's system";
  if (resolution.reason.kind != resolve::Reason::Kind::excluded) return "";
  return fmt::format("`--exclude {}` takes precedence", resolution.reason.detail);
}

/// Expands `include` to library names. Throws if an `--include` pattern adds no library.
Strings names_to_include(const Strings& include, Classifier& classifier, const Options& options, Findings& findings) {
  const resolve::LibraryPtr root = synthetic_root({});
  const resolve::SearchPath path = classifier.environment_path();
  Strings found;
  for (const std::string& pattern : include) {
    bool any = false;
    std::string exclusion;
    for (const std::string& name : is_glob(pattern) ? classifier.names_matching(pattern) : Strings{pattern}) {
      const resolve::Resolution resolution = classifier.find({*root, *root, name, Need::needed, path});
      if (resolution.kind == DependencyKind::missing) continue;
      add_once(found, name);
      exclusion = why_not_included(resolution);
      any = any || exclusion.empty();
    }
    if (any || !contains(options.include, pattern)) continue;
    const Strings near = near_misses(replace_all(pattern, "*", ""), classifier.names_matching("*.so*"));
    const Finding finding =
        exclusion.empty() ? warning(Rule::unmatched, fmt::format("no library found for `--include {}`", pattern),
                                    near.empty() ? "pass `--from DIR` with the directory that contains the library"
                                                 : fmt::format("did you mean {}?", format_list(near)))
                          : warning(Rule::unmatched, fmt::format("`--include {}` has no effect", pattern),
                                    "remove the `--include` option")
                                .with_note(exclusion);
    findings.push_back(refuse_unless_missing_ok(finding, options));
  }
  return found;
}

/// Reports each missing library, and throws if it is required. Returns true if a plugin was skipped, in which case the
/// caller must load the wheel again.
bool handle_missing(const resolve::Graph& graph, Classifier& classifier, const gpu::Catalogue& catalogue,
                    Findings& findings) {
  bool left_out = false;
  graph.for_each_dependency([&](const Load& load, const Edge& edge) {
    const resolve::Library& parent = load.library(edge.from);
    if (left_out || !edge.is_missing() || edge.need() == Need::plugin || classifier.is_linked(parent)) return;
    if (edge.need() == Need::optional) {
      add_once(findings, warning(Rule::companion,
                                 fmt::format("optional library `{}` not found; `{}` may open it with dlopen",
                                             edge.name(), parent.file_name()),
                                 "to bundle the library, pass `--from DIR` with the directory that contains it")
                             .with_note("the features that use the library will work only if users install it"));
      return;
    }
    const resolve::Library* plugin = load.plugin_above(edge.from);
    if (plugin == nullptr || plugin->is_own()) throw not_found(load, edge, catalogue);
    classifier.skip(plugin->file_name());
    findings.push_back(warning(
        Rule::companion,
        fmt::format("skipped the plugin `{}`: required library `{}` not found", plugin->file_name(), edge.name()),
        "to bundle the plugin, pass `--from DIR` with the directory that contains the library"));
    left_out = true;
  });
  return left_out;
}

}  // namespace

FoundLibraries find_libraries(const resolve::Installation& wheel, const resolve::ExternalLibraries& external,
                              const Strings& include, Classifier& classifier, const Options& options) {
  FoundLibraries found{resolve::Graph(), nullptr, {}};
  found.include_root = synthetic_root(names_to_include(include, classifier, options, found.findings));
  do {
    resolve::Loader loader(external.platform, external.catalogue, classifier);
    loader.load_roots(wheel.own());
    loader.load(found.include_root);
    found.graph = std::move(loader).finish();
  } while (handle_missing(found.graph, classifier, external.catalogue, found.findings));
  return found;
}

}  // namespace wheelfix::bundle

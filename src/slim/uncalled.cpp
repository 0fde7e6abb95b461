// A library that no run called may still be active. ResNet-50 runs kernels from cuDNN's engines and calls none of
// their exports, and a PyTorch extension registers its operators from a constructor. A stub for such a library would
// fail without printing its message, or would silently change behaviour. So every large uncalled library starts as a
// candidate, and candidates are eliminated for these reasons, until no reason applies:
//
//     runs on load     it has constructors, and is not in the catalogue, whose libraries' constructors are harmless
//     may be opened    the catalogue says that an active library opens it, or one has its name but does not link it
//     is needed        for its data, or for a shared C++ function that no other library can provide
//
// Of the remaining candidates, only the catalogue's GPU libraries are stubbed. Stubbing the others would save little,
// and packages call them in ways that no recording covers: Pillow tries every codec on a file that it cannot identify.
//
// An eliminated library counts as active itself. Extension modules are never stubbed: importing one is a call, and a
// package may try an import just to see whether it succeeds.
#include "slim/uncalled.hpp"

#include "wheelfix/elf/info.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/record/profile.hpp"
#include "wheelfix/resolve/installation.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/resolve/references.hpp"
#include "wheelfix/tree/read_directory.hpp"

namespace wheelfix::slim {
namespace {

// A profile, matched with the files that are being slimmed.

class MatchedProfile {
 public:
  /// Throws if the profile was recorded with different files.
  MatchedProfile(const record::Profile& profile, const resolve::Installation& installation, const plan::Edits& edits);

  /// Returns true if the recorded runs could have loaded the library: they did, or its distribution was installed.
  [[nodiscard]] bool covers(const resolve::Library& library) const;
  /// Returns how the library was used, or null if no run loaded it.
  [[nodiscard]] const record::LibraryUse* use_of(const resolve::Library& library) const;
  /// Returns true if the library or a copy of it was called: the system's, a hard link, or one under `glibc-hwcaps`.
  [[nodiscard]] bool is_called(const resolve::Library& library) const;
  [[nodiscard]] const Findings& findings() const { return findings_; }

 private:
  void require_same_versions(const resolve::Installation& installation);
  /// Returns the names of the profile's libraries that the installation contains.
  std::set<std::string> match_libraries(const resolve::Installation& installation);

  const record::Profile& profile_;
  std::map<std::string, const record::LibraryUse*> uses_;
  std::set<std::string> called_external_;
  std::set<std::string> called_names_;
  std::set<std::string> called_builds_;
  Findings findings_;
};

constexpr std::uint64_t kSmallestWorthStubbing = kMiB;
constexpr const char* kRecordAgain =
    "delete the profile, and run `wheelfix record` with the packages that you are slimming";

Error profile_mismatch(const std::string& message) { return refusal_error("{}", message).with_hint(kRecordAgain); }

/// Returns a library's name without its version and hash, such as "libcufft".
std::string library_stem(const std::string& path) { return LibraryName(gpu::unhashed(base_name(path))).stem; }

/// Returns true if the library is the build that was recorded. A stub matches any uncalled library, so that slimming
/// again with the same profile changes nothing.
bool is_same_build(const resolve::Library& library, const record::LibraryUse& use) {
  if (elf::is_stub(library.elf_info())) return !use.is_called;
  return use.build.empty() || use.build == elf::build_fingerprint(library.file->content());
}

MatchedProfile::MatchedProfile(const record::Profile& profile, const resolve::Installation& installation,
                               const plan::Edits& edits)
    : profile_(profile) {
  require_same_versions(installation);
  const std::set<std::string> present = match_libraries(installation);
  Strings absent;
  for (const auto& [name, use] : profile.libraries) {
    if (use.is_called) called_names_.insert(base_name(name));
    if (use.is_called) called_builds_.insert(use.build);
    if (present.contains(name)) continue;
    if (!record::is_external(name)) absent.push_back(name);
    if (record::is_external(name) && use.is_called) called_external_.insert(library_stem(name));
  }
  if (std::ranges::none_of(installation.own(), [&](const resolve::LibraryPtr& library) { return covers(*library); }))
    throw profile_mismatch("the profile does not cover any library in the input");
  // A wheel is only one part of the recorded environment, so the other libraries are expected to be absent.
  if (absent.empty() || installation.tree().is_wheel()) return;
  const std::string message =
      fmt::format("libraries in the profile were not found in the input: {}", format_list(absent, 3));
  if (!edits.missing_ok)
    throw profile_mismatch(message).with_hint({kRecordAgain, "if this is expected, pass `--missing-ok`"});
  findings_.push_back(warning(Rule::unmatched, message).about(absent));
}

void MatchedProfile::require_same_versions(const resolve::Installation& installation) {
  Strings unknown;
  for (const resolve::Distribution& distribution : installation.distributions()) {
    if (distribution.package == nullptr || (distribution.info != nullptr && distribution.info->is_superseded)) continue;
    const std::string version = distribution.package->metadata.get("Version");
    const auto known = profile_.distributions.find(distribution.name);
    const auto is_library = [](const resolve::LibraryPtr& file) { return !file->elf_info().program; };
    if (known == profile_.distributions.end()) {
      if (std::ranges::any_of(distribution.libraries, is_library)) unknown.push_back(distribution.name);
    } else if (known->second != version) {
      throw profile_mismatch(fmt::format("the profile was recorded with {0} {1}, but the input has {0} {2}",
                                         distribution.name, known->second, version));
    }
  }
  if (unknown.empty()) return;
  findings_.push_back(note(Rule::stub,
                           fmt::format("did not stub libraries loaded by packages that the profile does not cover: {}",
                                       format_list(unknown)),
                           "to cover these packages, run `wheelfix record` again with them installed")
                          .about(unknown));
}

std::set<std::string> MatchedProfile::match_libraries(const resolve::Installation& installation) {
  std::set<std::string> present;
  for (const resolve::LibraryPtr& library : installation.own()) {
    const std::string path = installation.distribution_of(*library).path_of(library->name);
    auto entry = profile_.libraries.find(path);
    if (entry != profile_.libraries.end() && !is_same_build(*library, entry->second))
      throw profile_mismatch(fmt::format("the profile was recorded with a different build of `{}`", library->name));
    // Outside site-packages, a matching name is not enough: the run may have used the system's own copy.
    if (entry == profile_.libraries.end()) entry = profile_.libraries.find(record::external_name(path));
    if (entry == profile_.libraries.end() || (entry->first != path && !is_same_build(*library, entry->second)))
      continue;
    uses_[library->name] = &entry->second;
    present.insert(entry->first);
  }
  return present;
}

bool MatchedProfile::covers(const resolve::Library& library) const {
  return uses_.contains(library.name) || profile_.distributions.contains(library.distribution);
}

const record::LibraryUse* MatchedProfile::use_of(const resolve::Library& library) const {
  const auto found = uses_.find(library.name);
  return found == uses_.end() ? nullptr : found->second;
}

bool MatchedProfile::is_called(const resolve::Library& library) const {
  const record::LibraryUse* use = use_of(library);
  return (use != nullptr && use->is_called) || called_external_.contains(library_stem(library.name)) ||
         called_names_.contains(library.file_name()) ||
         (library.file->size() >= kSmallestWorthStubbing &&
          called_builds_.contains(elf::build_fingerprint(library.file->content())));
}

using resolve::Library;
using resolve::LibraryPtr;
using resolve::ReferenceKind;

struct Candidate {
  LibraryPtr library;
  elf::ExportTable table;
  std::vector<resolve::FileReference> references{};
};

class StubSelector {
 public:
  StubSelector(const tree::Tree& tree, const record::Profile& profile, const plan::Edits& edits,
               const plan::Context& context)
      : context_(context),
        installation_(tree),
        recorded_(profile, installation_, edits),
        graph_(plan::graph_for_stubs(installation_, context)) {
    for (const LibraryPtr& library : installation_.own()) classify(library, edits);
    keep_loaded_by_unrecorded();
    for (const auto& [name, use] : profile.libraries) {
      if (use.is_called) keep_companions_of(base_name(name));
    }
    collect_references();
  }

  Uncalled choose() && {
    while (eliminate_candidates()) {
    }
    Strings others = remove_cpu_libraries();
    while (eliminate_candidates()) {
    }
    plan::Revision stubs = plan::stub_libraries(installation_, graph_, names(), context_);
    extend(stubs.findings, recorded_.findings());
    return {std::move(stubs), std::move(kept_), std::move(others)};
  }

 private:
  void classify(const LibraryPtr& library, const plan::Edits& edits) {
    const elf::ElfInfo& elf_info = library->elf_info();
    if (elf::is_stub(elf_info)) return;
    const bool is_known = context_.catalogue.vendor(library->name) != nullptr;
    // A small library that opens larger ones, such as cuDNN's dispatcher, is stubbed along with them.
    const bool is_worth_stubbing = library->file->size() >= kSmallestWorthStubbing ||
                                   !resolve::companion_patterns(*library, context_.catalogue).empty();
    const bool is_active =
        recorded_.is_called(*library) || !recorded_.covers(*library) || !edits.selects(library->name);
    if (!is_active && is_worth_stubbing && elf_info.modules.empty() && elf::can_have_stub(elf_info)) {
      const Content& content = library->file->content();
      candidates_[library->name] = {library, elf::list_exports(content)};
      if (!is_known && elf::has_constructors(content))
        keep(library->name, "the library has constructors, which run when it is loaded");
    } else if (is_active || (!is_known && recorded_.use_of(*library) != nullptr)) {
      active_.insert(library->name);
    }
  }

  [[nodiscard]] std::set<std::string> names() const {
    std::set<std::string> all;
    for (const auto& [name, candidate] : candidates_) all.insert(name);
    return all;
  }

  void keep(const std::string& name, const std::string& why) {
    if (candidates_.erase(name) == 0) return;
    active_.insert(name);
    kept_[name] = why;
  }

  /// Removes the candidates that are not GPU libraries, and returns their names, largest first.
  Strings remove_cpu_libraries() {
    Strings removed;
    for (const std::string& name : names()) {
      const gpu::VendorLibrary* vendor = context_.catalogue.vendor(name);
      if (vendor != nullptr && !vendor->is_for_cpu) continue;
      candidates_.erase(name);
      removed.push_back(name);
    }
    std::ranges::stable_sort(removed, std::greater{},
                             [&](const std::string& name) { return installation_.tree().find(name)->size(); });
    return removed;
  }

  /// Keeps the libraries that are loaded by distributions that the profile does not cover.
  void keep_loaded_by_unrecorded() {
    for (const resolve::Load& load : graph_.loads()) {
      const Library& root = *load.root;
      if (root.distribution.empty() || recorded_.covers(root)) continue;
      // Match by name, since the graph may have the system's copy where Python would load the installed one.
      for (const resolve::Edge& edge : load.edges) {
        for (const LibraryPtr& library : installation_.own_named(edge.name()))
          keep(library->name,
               fmt::format("`{}` loads the library, and the profile does not cover that package", root.distribution));
      }
    }
  }

  /// Keeps the libraries that `called` may open with dlopen. When a wheel is slimmed, `called` may be in another wheel.
  void keep_companions_of(const std::string& called) {
    const Library opener{resolve::Origin::promised, called, called, resolve::placeholder_file(called, {})};
    for (const resolve::CompanionPattern& pattern : resolve::companion_patterns(opener, context_.catalogue)) {
      for (const std::string& name : names()) {
        if (matches(pattern.glob, base_name(name)))
          keep(name, fmt::format("`{}` may load the library with dlopen", called));
      }
    }
  }

  void collect_references() {
    std::vector<resolve::InstalledFile> files;
    for (const auto& [name, candidate] : candidates_)
      files.push_back({&installation_.distribution_of(*candidate.library), candidate.library->file});
    for (const resolve::FileReference& reference :
         resolve::find_references(files, installation_, context_.catalogue, context_.workers))
      candidates_.at(reference.file).references.push_back(reference);
  }

  // Each of these functions returns the reason to keep a library, or "".

  [[nodiscard]] std::string reason_if_opened(const Candidate& candidate) const {
    const auto links_candidate = [&](const std::string& file) {
      return std::ranges::any_of(candidate.references, [&](const auto& reference) {
        return reference.how == ReferenceKind::needed && reference.by == file;
      });
    };
    for (const resolve::FileReference& reference : candidate.references) {
      const bool is_by_active = active_.contains(reference.by);
      const bool is_companion = reference.how == ReferenceKind::companion &&
                                (is_by_active || (reference.is_certain && !candidates_.contains(reference.by)));
      // A file that links a library has its name in the version requirements, and all of its calls were recorded.
      const bool is_named =
          reference.how == ReferenceKind::elf_string && is_by_active && !links_candidate(reference.by);
      if (is_companion || is_named) return fmt::format("`{}` may load the library with dlopen", reference.by);
    }
    return "";
  }

  [[nodiscard]] std::string reason_if_needed(const Candidate& candidate, const plan::StubSymbols& symbols) const {
    const std::string& name = candidate.library->name;
    if (const std::vector<plan::SymbolUse> uses = symbols.uses_of_data(name, candidate.table); !uses.empty())
      return fmt::format("`{}` uses the library's variable `{}`", uses[0].file, uses[0].symbol);
    const record::LibraryUse* use = recorded_.use_of(*candidate.library);
    if (use == nullptr || use->shared_calls.empty()) return "";
    for (const elf::Export& symbol : symbols.functions_of(name, candidate.table).exports) {
      if (use->shared_calls.contains(symbol.name))
        return fmt::format("the library's function `{}` was called", symbol.name);
    }
    return "";
  }

  /// Keeps each candidate that may be opened or is needed. Returns true if there was any.
  bool eliminate_candidates() {
    const plan::StubSymbols symbols(installation_, graph_, names());
    const std::size_t before = candidates_.size();
    for (const std::string& name : names()) {
      const Candidate& candidate = candidates_.at(name);
      std::string why = reason_if_opened(candidate);
      if (why.empty()) why = reason_if_needed(candidate, symbols);
      if (!why.empty()) keep(name, why);
    }
    return candidates_.size() != before;
  }

  const plan::Context& context_;
  resolve::Installation installation_;
  MatchedProfile recorded_;
  resolve::Graph graph_;
  std::map<std::string, Candidate> candidates_;
  std::set<std::string> active_;
  std::map<std::string, std::string> kept_;
};

/// Throws if the profile matches several environments. It has no absolute paths to show which one was recorded.
void require_one_environment(const tree::Tree& tree, const record::Profile& profile) {
  Strings matching;
  for (const auto& [prefix, environment] : tree::split_environments(tree)) {
    const auto is_recorded = [&](const tree::DistInfo& info) {
      return profile.distributions.contains(info.package.name());
    };
    if (std::ranges::any_of(environment.dist_infos(), is_recorded)) matching.push_back(join_path(tree.path(), prefix));
  }
  if (matching.size() < 2) return;
  throw refusal_error("the profile matches several environments: {}", format_list(matching))
      .with_hint("run `slim` on the site-packages directory of the environment that was recorded");
}

}  // namespace

Uncalled stub_uncalled(const tree::Tree& tree, const record::Profile& profile, const plan::Edits& edits,
                       const plan::Context& context) {
  require_one_environment(tree, profile);
  Uncalled uncalled = StubSelector(tree, profile, edits, context).choose();
  if (!profile.missing_driver.empty() && edits.driver != gpu::kNoDriver && !uncalled.stubs.put.empty()) {
    throw refusal_error("the profile was recorded without a GPU driver: `{}` was not found", profile.missing_driver)
        .with_note("that run could not use the GPU libraries, so they would all be replaced by stubs")
        .with_hint({"delete the profile, and run `wheelfix record` on a system with the GPU",
                    "if the result will never run with a GPU, pass `--driver none`"});
  }
  return uncalled;
}

}  // namespace wheelfix::slim

// Each file that depends on an optional library gets a shim next to it, and depends on that instead:
//
//     ext.so                           DT_NEEDED libwheelfix-cuda-1a2b3c4d.so
//     libwheelfix-cuda-1a2b3c4d.so     DT_AUXILIARY libcuda.so.1; defines cuInit, which returns an error code
//
// If the library is installed, glibc puts it before the shim, so calls bind directly to it. A shim has its file's
// search path, because the library is now looked up from the shim. Its name has a hash of all that it contains, so
// files that need the same share one, and no other package's shim can take its place.
#include "wheelfix/plan/optional.hpp"

#include "plan/optional_imports.hpp"
#include "plan/optional_requirements.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/plan/file_edits.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/stubs.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::plan {
namespace {

void require_shim_support(const tree::File& file) {
  if (!elf::can_have_shim(*file.elf_info())) {
    throw refusal_error("`--optional` cannot edit `{}`: only x86-64 and aarch64 are supported", file.name())
        .with_hint("select the other files with `--only`");
  }
}

/// Throws unless each glob matches a library that is about to become optional, or already is.
void require_optional_match(const resolve::Installation& installation, const Edits& step, const Strings& optional,
                            Findings& findings) {
  Strings handled = optional;
  Strings needed;
  for (const resolve::LibraryPtr& file : installation.own()) {
    extend(handled, file->elf_info().auxiliaries);
    if (step.selects(file->name)) extend(needed, file->linkage().needed);
  }
  for (const std::string& glob : step.optional) {
    const auto is_match = [&](const std::string& name) { return matches(glob, name); };
    if (std::ranges::any_of(handled, is_match)) continue;
    if (std::ranges::none_of(needed, is_match)) {
      require_match(step, "--optional", glob, needed, findings);
    } else {
      report_unmatched(step,
                       warning(Rule::unmatched, fmt::format("only vendor files depend on `{}`", glob),
                               "to edit them, if their licence allows that, pass `--modify-vendor`"),
                       findings);
    }
  }
}

/// Returns the linkage with `$ORIGIN` at the end of its search path.
elf::Linkage with_origin(elf::Linkage linkage) {
  // A new DT_RUNPATH would stop the file from using the DT_RPATH of whatever loads it.
  std::optional<std::string>& path = linkage.runpath ? linkage.runpath : linkage.rpath;
  Strings entries = split(path.value_or(""), ":");
  const auto is_origin = [](const std::string& entry) {
    return join_path(resolve::expand_origin(entry, "/o"), "") == "/o";
  };
  if (std::ranges::none_of(entries, is_origin)) entries.emplace_back("$ORIGIN");
  path = join(entries, ":");
  return linkage;
}

tree::FilePtr make_shim_for(const resolve::Library& user, const std::string& library,
                            const std::vector<elf::Import>& imports, const std::string& command,
                            const gpu::Catalogue& catalogue) {
  const std::string advice = command.empty() ? "" : "; to install it, run: " + command;
  elf::StubContents contents =
      stub_contents(library, fmt::format("{} is not installed, or is too old{}", library, advice), catalogue);
  for (const elf::VersionNeed& need : user.elf_info().version_needs) {
    if (need.file == library) add_once(contents.table.versions, need.version);
  }
  for (const elf::Import& import : imports) contents.table.exports.push_back({import.name, import.version});
  std::ranges::sort(contents.table.exports, {},
                    [](const elf::Export& function) { return std::tie(function.name, function.version); });

  elf::Linkage linkage;
  linkage.rpath = user.linkage().rpath;
  linkage.runpath = user.linkage().runpath;
  linkage.no_default_lib = user.linkage().no_default_lib;
  linkage.soname = user.distribution + ":" + directory_of(user.name);
  const Bytes hash = hash_of(content_of(elf::make_shim(user.elf_info(), linkage, library, contents)));
  linkage.soname = fmt::format("libwheelfix-{}-{}.so", LibraryName(library).bare(), hex(hash).substr(0, 8));
  const tree::Body shim = tree::examine(content_of(elf::make_shim(user.elf_info(), linkage, library, contents)));
  if (!shim.elf_info || !shim.elf_info->faults.empty())
    throw internal_error(fmt::format("the generated shim for `{}` is invalid", library));
  const std::uint64_t size = shim.content.size();
  return tree::make_file({join_path(directory_of(user.name), *linkage.soname), S_IFREG | 0755, {}, size, size}, shim);
}

/// Warns of each optional library that the wheel's remaining requirements install anyway.
void warn_still_installed(const tree::Tree& wheel, const Strings& optional, const Context& context,
                          Findings& findings) {
  const resolve::Installation installed =
      resolve::install(wheel, {}, resolve::platform_of(wheel).arch, context.catalogue);
  for (const gpu::Provider* provider : installed.promised()) {
    for (const std::string& library : optional) {
      if (provider->needs_of(library) == nullptr) continue;
      findings.push_back(
          warning(Rule::requirement, fmt::format("pip will still install `{}`, from `{}`", library, provider->name),
                  "also make optional the libraries that need it or come with it")
              .with_note("the wheel needs another library of that package, or another requirement depends on it")
              .about({library}));
    }
  }
}

}  // namespace

Revision make_optional(const tree::Tree& tree, const Edits& step, const Context& context) {
  if (step.optional.empty()) return {};
  if (resolve::platform_of(tree).libc != policy::Libc::glibc) {
    throw refusal_error("`--optional` requires glibc, but these files are for musl or Android")
        .with_note("only glibc's loader supports DT_AUXILIARY")
        .with_hint("open the library with `dlopen` in your own code instead");
  }
  const resolve::Installation installation(tree);
  const std::map<std::string, OptionalImports> by_file = find_optional_imports(installation, step, context);
  Strings optional;
  Strings required;
  for (const resolve::LibraryPtr& file : installation.own()) {
    const auto imports = by_file.find(file->name);
    for (const std::string& library : file->linkage().needed)
      add_once(imports != by_file.end() && imports->second.contains(library) ? optional : required, library);
  }
  Revision revision;
  require_optional_match(installation, step, optional, revision.findings);

  tree::Tree with_extras = tree;
  if (tree.is_wheel() && !optional.empty()) {
    const std::string name = tree.package().member("METADATA");
    const std::string text =
        move_to_extras(tree.package(), optional, required, context.catalogue, revision.findings).text();
    revision.put_text(tree, name, text);
    with_extras = tree.with({tree.find(name)->with_text(text)}, {});
    warn_still_installed(with_extras, optional, context, revision.findings);
  }

  std::set<std::string> shims;
  for (const resolve::LibraryPtr& file : installation.own()) {
    const auto found = by_file.find(file->name);
    if (found == by_file.end()) continue;
    require_shim_support(*file->file);
    const wheel::Package* package =
        tree.is_wheel() ? &with_extras.package() : installation.distribution_of(*file).package;
    elf::Changes changes{.linkage = with_origin(file->linkage()), .page_size = step.page_size};
    for (const auto& [library, imports] : found->second) {
      const std::string command = install_command(library, package, required, context.catalogue);
      const tree::FilePtr shim = make_shim_for(*file, library, imports, command, context.catalogue);
      if (shims.insert(shim->name()).second) revision.put.push_back({shim, {Transform::generate}, file->name});
      changes.renamed[library] = base_name(shim->name());
      std::ranges::replace(changes.linkage.needed, library, changes.renamed[library]);
    }
    revision.put.push_back({with_linkage(file->file, changes, revision.findings), {Transform::edit}});
  }
  return revision;
}

}  // namespace wheelfix::plan

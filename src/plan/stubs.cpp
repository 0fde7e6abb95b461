#include "wheelfix/plan/stubs.hpp"

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/plan/stub_symbols.hpp"
#include "wheelfix/provenance/conda.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::plan {
namespace {

/// It names no path, since the environment may be copied elsewhere.
std::string how_to_restore(const resolve::Library& library, const resolve::Installation& installation,
                           const Root& root) {
  const tree::Tree& tree = installation.tree();
  const wheel::Package* package = installation.package(library.distribution);
  const bool is_installed = package != nullptr && tree.is_on_disk();
  const std::string installer(is_installed ? trim(root.text_if_any(package->path + "/INSTALLER")) : "");
  if (tree.is_on_disk() && (package == nullptr || installer == "conda")) {
    if (const auto conda = provenance::find_in_conda(root.entry_on_disk(library.location)))
      return "This brings the library back: conda install --force-reinstall " + shell_word(conda->package);
  }
  if (package == nullptr) return "To bring the library back, install the package that it came from again.";
  return fmt::format("This brings the library back{}: {}pip install --force-reinstall --no-deps {}",
                     tree.is_wheel() ? ", given a wheel that has it" : "", installer == "uv" ? "uv " : "",
                     shell_word(package->name() + "==" + package->metadata.get("Version")));
}

/// `bundle` may have put a hash in the name that the user knows.
bool is_named_by(const std::string& glob, const std::string& name) {
  return matches_path(glob, name) || matches(glob, gpu::unhashed(base_name(name)));
}

}  // namespace

resolve::Graph graph_for_stubs(const resolve::Installation& installation, const Context& context) {
  const resolve::Outside outside{context.catalogue, resolve::platform_of(installation.tree())};
  return resolve::load_by_best_guess(installation, outside, context.host, context.from);
}

Revision stub_libraries(const resolve::Installation& installation, const resolve::Graph& graph,
                        const std::set<std::string>& names, const Context& context) {
  const StubSymbols symbols(installation, graph, names);
  Revision revision;
  for (const resolve::LibraryPtr& library : installation.own()) {
    if (!names.contains(library->name)) continue;
    const elf::StubMessage message{
        fmt::format("wheelfix: {} was replaced by a stub, and its function ", printable(library->file_name())),
        fmt::format(" was called.\n{}\n",
                    printable(how_to_restore(*library, installation, context.host.machine().root)))};
    const tree::Body stub = within(library->name, [&] {
      const elf::ExportTable table = symbols.functions_of(library->name, elf::list_exports(library->file->content()));
      return tree::examine(content_of(elf::make_stub(library->facts(), table, message)));
    });
    if (!stub.facts || !stub.facts->faults.empty() || !elf::is_stub(*stub.facts))
      throw internal_fault(fmt::format("the stub for `{}` did not read back", library->name));
    revision.put.push_back({library->file->with_body(stub), {Transform::stub}});
  }
  return revision;
}

Revision stub_matching(const tree::Tree& tree, const Edits& step, const Context& context) {
  if (step.stub.empty()) return {};
  Strings libraries;
  for (const tree::FilePtr& file : tree.elf_files()) {
    if (!file->facts()->program && step.selects(file->name())) libraries.push_back(file->name());
  }
  Findings findings;
  std::set<std::string> names;
  for (const std::string& glob : step.stub) {
    const auto is_named = [&](const std::string& name) { return is_named_by(glob, name); };
    if (std::ranges::none_of(libraries, is_named)) require_match(step, "--stub", glob, libraries, findings);
    std::ranges::copy_if(libraries, std::inserter(names, names.end()), is_named);
  }
  std::erase_if(names, [&](const std::string& name) { return elf::is_stub(*tree.find(name)->facts()); });
  if (names.empty()) return {.findings = findings};
  for (const std::string& name : names) {
    if (!elf::can_have_stub(*tree.find(name)->facts()))
      throw refused("`{}` cannot have a stub, which is only for libraries of x86-64 and aarch64", name);
  }

  const resolve::Installation installation(tree);
  Revision revision = stub_libraries(installation, graph_for_stubs(installation, context), names, context);
  const Strings all(names.begin(), names.end());
  findings.push_back(note(Rule::stub, fmt::format("a call to {} now ends the process", listed(all))).about(all));
  revision.findings = findings;
  return revision;
}

}  // namespace wheelfix::plan

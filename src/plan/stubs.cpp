#include "wheelfix/plan/stubs.hpp"

#include "wheelfix/elf/stub.hpp"
#include "wheelfix/plan/matching.hpp"
#include "wheelfix/policy/exports.hpp"
#include "wheelfix/resolve/load_models.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/tree/site_packages.hpp"

namespace wheelfix::plan {

// The loader binds a symbol to the first definition that it finds, and not to the one that the linker saw. cuFile
// exports parts of libstdc++, and `import torch` loads it early, so libc10 uses cuFile's `std::string`. If the stub had
// all of cuFile's functions, the import would abort. So a function is omitted if another library defines it too:
//
//     cuFileRead         only cuFile defines it                               in the stub
//     std::string::swap  libstdc++ defines it                                 omitted
//     inflate            a file imports it, and also loads a zlib             omitted
//     inflate            a file imports it, and loads no other provider       in the stub, or the file would not load
//     strlcpy            a file imports it, and only newer glibcs define it   in the stub
//     plugin_init        an unrelated library defines it; nothing imports it  in the stub, for callers of `dlsym`

namespace {

using resolve::Library;
using resolve::Load;

/// Returns true if it does not matter which library's definition of the symbol is used.
bool is_interchangeable(const std::string& name) {
  static const Strings kLinkerSymbols{"_end", "_edata", "__bss_start", "_init", "_fini"};
  return elf::is_cxx_symbol(name) || is_platform_symbol(name) || contains(kLinkerSymbols, name);
}

}  // namespace

bool is_platform_symbol(const std::string& name) {
  return policy::libc_defines(policy::Libc::glibc, name) || !policy::platform_library_with(name).empty();
}

StubSymbols::StubSymbols(const resolve::Installation& installation, const resolve::Graph& graph,
                         std::set<std::string> stubbed)
    : stubbed_(std::move(stubbed)) {
  for (const resolve::LibraryPtr& library : installation.own()) {
    if (!stays(*library)) {
      stubbed_sonames_.insert({library->file_name(), library->linkage().soname.value_or(library->file_name())});
      continue;
    }
    staying_.insert(library.get());
    for (const elf::Import& import : library->elf_info().imports)
      importers_.emplace(import.name, Importer{library.get(), &import});
  }
  for (const Load& load : graph.loads()) {
    for (const resolve::Node& node : load.nodes) {
      loads_[node.library->name].push_back(&load);
      // The system's copy of a stubbed library is no substitute: both have the same SONAME, so only one of them loads.
      const bool has_stubbed_soname =
          stubbed_sonames_.contains(node.library->linkage().soname.value_or(node.library->file_name()));
      if (node.library->is_own() ? stays(*node.library) : !has_stubbed_soname) staying_.insert(node.library);
    }
  }
}

bool StubSymbols::stays(const Library& library) const {
  return !stubbed_.contains(library.name) && !elf::is_stub(library.elf_info());
}

const StubSymbols::Loads& StubSymbols::loads_with(const std::string& name) const {
  static const Loads kNone;
  const auto found = loads_.find(name);
  return found == loads_.end() ? kNone : found->second;
}

bool StubSymbols::load_together(const std::string& one, const std::string& other) const {
  // Both lists are in the graph's order, and so are sorted by address.
  return std::ranges::any_of(loads_with(one),
                             [&](const Load* load) { return std::ranges::binary_search(loads_with(other), load); });
}

std::vector<StubSymbols::Importer> StubSymbols::importers_of(const elf::Export& symbol) const {
  std::vector<Importer> found;
  for (auto [it, end] = importers_.equal_range(symbol.name); it != end; ++it) {
    if (symbol.supports(*it->second.import)) found.push_back(it->second);
  }
  std::ranges::sort(found, {}, [](const Importer& importer) { return std::string_view(importer.file->name); });
  return found;
}

bool StubSymbols::has_other_provider(const Importer& importer) const {
  const elf::Import& import = *importer.import;
  // The next three tests work even if the other library is not available.
  if (!import.file.empty() && !stubbed_sonames_.contains(import.file)) return true;
  // An import from glibc would be versioned, so this file was linked against an older glibc without the function.
  if (policy::libc_defines(policy::Libc::glibc, import.name)) return false;
  if (contains(importer.file->linkage().needed, policy::platform_library_with(import.name))) return true;

  const auto provides = [&](const resolve::Node& node) {
    return node.library->name != importer.file->name && staying_.contains(node.library) &&
           node.library->elf_info().exports.provides(import.name, import.version);
  };
  const Loads& loads = loads_with(importer.file->name);
  return !loads.empty() &&
         std::ranges::all_of(loads, [&](const Load* load) { return std::ranges::any_of(load->nodes, provides); });
}

bool StubSymbols::is_omitted(const std::string& name, const elf::Export& function) const {
  if (const std::vector<Importer> importers = importers_of(function); !importers.empty())
    return std::ranges::all_of(importers, [&](const Importer& importer) { return has_other_provider(importer); });
  // A library's calls to its own exports also go through the loader, and could bind to the stub.
  if (is_platform_symbol(function.name)) return true;
  const auto defines = [&](const Library* library) {
    return library->elf_info().exports.provides(function.name, function.version);
  };
  if (elf::is_cxx_symbol(function.name)) return std::ranges::any_of(staying_, defines);
  return std::ranges::any_of(staying_loaded_with(name), defines);
}

const std::set<const Library*>& StubSymbols::staying_loaded_with(const std::string& name) const {
  const auto [entry, inserted] = staying_loaded_with_.try_emplace(name);
  if (!inserted) return entry->second;
  for (const Load* load : loads_with(name)) {
    for (const resolve::Node& node : load->nodes) {
      if (staying_.contains(node.library)) entry->second.insert(node.library);
    }
  }
  return entry->second;
}

elf::ExportTable StubSymbols::functions_of(const std::string& name, elf::ExportTable table) const {
  std::erase_if(table.exports,
                [&](const elf::Export& symbol) { return !symbol.is_function || is_omitted(name, symbol); });
  return table;
}

std::vector<SymbolUse> StubSymbols::uses_of_data(const std::string& name, const elf::ExportTable& table) const {
  std::vector<SymbolUse> uses;
  for (const elf::Export& symbol : table.exports) {
    if (symbol.is_function) continue;
    for (const Importer& importer : importers_of(symbol)) {
      const bool may_get_this_one = load_together(name, importer.file->name) && !is_interchangeable(symbol.name);
      // A program's own variables look like imports too.
      const bool has_no_other =
          !has_other_provider(importer) && (!importer.import->copied || load_together(name, importer.file->name));
      if (may_get_this_one || has_no_other) uses.push_back({importer.file->name, symbol.name});
    }
  }
  return uses;
}

std::vector<SymbolUse> StubSymbols::diverted_calls(const std::string& name, const elf::ExportTable& table) const {
  std::vector<SymbolUse> calls;
  for (const elf::Export& symbol : table.exports) {
    if (!symbol.is_function || is_interchangeable(symbol.name) || !is_omitted(name, symbol)) continue;
    for (const Importer& importer : importers_of(symbol)) {
      if (load_together(name, importer.file->name)) calls.push_back({importer.file->name, symbol.name});
    }
  }
  return calls;
}

namespace {

/// Returns the part of a stub's message that says how to restore the library. It has no path, since the environment may
/// be copied elsewhere.
std::string how_to_restore(const resolve::Library& library, const resolve::Installation& installation,
                           const Sysroot& root) {
  const tree::Tree& tree = installation.tree();
  const wheel::Package* package = installation.package(library.distribution);
  const bool is_installed = package != nullptr && tree.is_on_disk();
  const std::string installer = is_installed ? tree::InstalledDist(package->path, root).installer() : "";
  if (tree.is_on_disk() && (package == nullptr || installer == "conda")) {
    if (const auto conda = tree::conda_owner_of(library.location, root))
      return "to restore it, run: conda install --force-reinstall " + shell_word(conda->name);
  }
  if (package == nullptr) return "to restore it, reinstall the package that it came from";
  const std::string command =
      fmt::format("{} install --force-reinstall --no-deps {}", installer == "uv" ? "uv pip" : "pip",
                  shell_word(package->name() + "==" + package->metadata.get("Version")));
  return tree.is_wheel() ? "to restore it from an unmodified wheel, run: " + command : "to restore it, run: " + command;
}

/// Matches a glob against a library's name, with or without the hash that `bundle` may have added.
bool is_named_by(const std::string& glob, const std::string& name) {
  return matches_path(glob, name) || matches(glob, gpu::unhashed(base_name(name)));
}

elf::Response response_of(const std::string& function, const gpu::ApiErrors* errors, const std::string& reason) {
  using Kind = elf::Response::Kind;
  if (errors == nullptr || matches_any(errors->aborts, function)) return {Kind::abort};
  const std::string text =
      function.ends_with("Name") ? errors->code_name : fmt::format("{} ({})", errors->code_name, reason);
  if (matches_any(errors->returns_text, function)) return {Kind::return_text, 0, text};
  if (matches_any(errors->stores_text, function)) return {Kind::store_text, 0, text};
  if (matches_any(errors->clears_buffer, function)) return {Kind::clear_buffer};
  const Kind fail = errors->is_silent ? Kind::fail_silently : Kind::fail;
  if (const auto other = errors->returns.find(function); other != errors->returns.end()) return {fail, other->second};
  return matches_any(errors->functions, function) ? elf::Response{fail, errors->code} : elf::Response{Kind::abort};
}

}  // namespace

elf::StubContents stub_contents(const std::string& library, const std::string& reason,
                                const gpu::Catalogue& catalogue) {
  const auto respond = [errors = catalogue.errors_of(library), text = printable(reason)](const std::string& function) {
    return response_of(function, errors, text);
  };
  return {{}, respond, "wheelfix: ", fmt::format(" was called, but {}\n", printable(reason))};
}

resolve::Graph graph_for_stubs(const resolve::Installation& installation, const Context& context) {
  const resolve::ExternalLibraries external{context.catalogue, resolve::platform_of(installation.tree())};
  return resolve::load_by_best_guess(installation, external, context.system_libraries, context.from);
}

Revision stub_libraries(const resolve::Installation& installation, const resolve::Graph& graph,
                        const std::set<std::string>& names, const Context& context) {
  const StubSymbols symbols(installation, graph, names);
  Revision revision;
  for (const resolve::LibraryPtr& library : installation.own()) {
    if (!names.contains(library->name)) continue;
    const std::string advice = how_to_restore(*library, installation, context.system_libraries.system().root);
    elf::StubContents contents =
        stub_contents(library->file_name(), fmt::format("{} was replaced by a stub; {}", library->file_name(), advice),
                      context.catalogue);
    const tree::Body stub = with_context(library->name, [&] {
      contents.table = symbols.functions_of(library->name, elf::list_exports(library->file->content()));
      return tree::examine(content_of(elf::make_stub(library->elf_info(), contents)));
    });
    if (!stub.elf_info || !stub.elf_info->faults.empty() || !elf::is_stub(*stub.elf_info))
      throw internal_error(fmt::format("the generated stub for `{}` is invalid", library->name));
    revision.put.push_back({library->file->with_body(stub), {Transform::stub}});
  }
  return revision;
}

Revision stub_matching(const tree::Tree& tree, const Edits& step, const Context& context) {
  if (step.stub.empty()) return {};
  Strings libraries;
  for (const tree::FilePtr& file : tree.elf_files()) {
    if (!file->elf_info()->program && step.selects(file->name())) libraries.push_back(file->name());
  }
  Findings findings;
  std::set<std::string> names;
  for (const std::string& glob : step.stub) {
    const auto is_named = [&](const std::string& name) { return is_named_by(glob, name); };
    if (std::ranges::none_of(libraries, is_named)) require_match(step, "--stub", glob, libraries, findings);
    std::ranges::copy_if(libraries, std::inserter(names, names.end()), is_named);
  }
  std::erase_if(names, [&](const std::string& name) { return elf::is_stub(*tree.find(name)->elf_info()); });
  if (names.empty()) return {.findings = findings};
  for (const std::string& name : names) {
    if (!elf::can_have_stub(*tree.find(name)->elf_info()))
      throw refusal_error("cannot stub `{}`: only x86-64 and aarch64 shared libraries are supported", name);
  }

  const resolve::Installation installation(tree);
  Revision revision = stub_libraries(installation, graph_for_stubs(installation, context), names, context);
  const Strings all(names.begin(), names.end());
  findings.push_back(
      note(Rule::stub,
           fmt::format("these libraries are now stubs, whose functions return an error or abort: {}", format_list(all)))
          .about(all));
  revision.findings = findings;
  return revision;
}

}  // namespace wheelfix::plan

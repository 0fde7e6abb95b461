// Rules on loading without the GPU driver, and on libraries that `--optional` has made optional.
#include "check/rules.hpp"
#include "wheelfix/elf/names.hpp"
#include "wheelfix/gpu/driver.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/references.hpp"

namespace wheelfix::check {
namespace {

using resolve::Edge;
using resolve::Load;

bool links_driver(const Edge& edge, const gpu::Catalogue& catalogue) {
  return edge.need() == resolve::Need::needed && !edge.dependency->through_plugin && catalogue.is_driver(edge.name());
}

/// Rates how surely a user's import loads the file. Users import a public extension module themselves: certainly if
/// the package's own code never does, and probably if the code that runs on import does not.
Severity need_for_import(const resolve::Library& root, const resolve::OnImport& on_import, const RuleContext& context) {
  const resolve::Distribution& distribution = *context.distribution;
  const std::string path = distribution.path_of(root.name);
  const std::string module = python::module_name_of(path);
  if (on_import.loads(path) ||
      (!module.empty() && context.installation.modules().is_needed_by_most(module, distribution)))
    return Severity::error;
  if (context.is_installed() || !root.is_extension_module() || has("/" + path, "/_") || python::is_test(path))
    return Severity::note;
  const std::vector<resolve::FileReference> references =
      resolve::find_references({{&distribution, root.file}}, context.installation, context.catalogue, context.workers);
  if (references.empty()) return Severity::error;
  const auto is_on_import = [&](const resolve::FileReference& reference) {
    return on_import.loads(distribution.path_of(reference.by));
  };
  return std::ranges::any_of(references, is_on_import) ? Severity::note : Severity::warning;
}

}  // namespace

void check_import_without_driver(const RuleContext& context, Report& report) {
  const bool must_work = context.options.driver == gpu::kNoDriver;
  if (!must_work && !context.is_installed()) return;
  std::optional<resolve::OnImport> on_import;
  for (const Load& load : context.graph.loads()) {
    if (load.root->distribution != context.distribution->name) continue;
    const auto edge = std::ranges::find_if(load.edges, [&](const Edge& candidate) {
      return links_driver(candidate, context.catalogue) && (must_work || !candidate.has_target());
    });
    if (edge == load.edges.end()) continue;
    if (!on_import) on_import = context.installation.modules().on_import(*context.distribution, context.catalogue);
    const Severity severity = need_for_import(*load.root, *on_import, context);
    const bool breaks_import = severity == Severity::error;
    if (!breaks_import && context.is_installed()) continue;
    const std::string edit = fmt::format("to let it load without the driver, run {}",
                                         context.command("--optional " + shell_word(edge->name())));
    const std::string message =
        breaks_import ? fmt::format("the import fails without the GPU driver: `{}` not found", edge->name())
                      : fmt::format("this file does not load without the GPU driver's `{}`", edge->name());
    Finding& finding =
        must_work ? report.add(severity, load.root->name, message, edit)
                  : report.note(load.root->name, message,
                                {"run on a machine with the driver, or start the container with `--gpus all`", edit});
    if (!must_work) finding.with_note("this is expected while an image is being built");
    if (!breaks_import) finding.with_note("importing the package does not load this file");
    if (edge->from != 0) finding.with_note("needed by " + load.chain(edge->from));
    finding.about({edge->name()}).of_kind("no-driver").cause = message;
  }
}

void check_unused_driver(const RuleContext& context, Report& report) {
  std::map<std::pair<std::string, std::string>, bool> is_used;  // by file and driver library
  for (const Load& load : context.graph.loads()) {
    for (const Edge& edge : load.edges) {
      const resolve::Library& file = load.library(edge.from);
      if (!file.is_own() || !links_driver(edge, context.catalogue) || context.is_vendor_library(file.name)) continue;
      const Strings prefixes = context.catalogue.symbol_prefixes(edge.name());
      // Another file may use the driver without listing it, and rely on this one to load it.
      const auto relies_on_edge = [&](const resolve::Node& node) {
        const elf::ElfInfo& user = node.library->elf_info();
        return (node.library == &file || !contains(user.linkage.needed, edge.name())) &&
               std::ranges::any_of(user.imports, [&](const elf::Import& import) {
                 return import.file == edge.name() || (import.file.empty() && elf::has_prefix(import.name, prefixes));
               });
      };
      bool& used = is_used[{file.name, edge.name()}];
      used = used || prefixes.empty() || std::ranges::any_of(load.nodes, relies_on_edge);
    }
  }
  for (const auto& [key, used] : is_used) {
    const auto& [file, driver] = key;
    if (used) continue;
    report
        .note(file, fmt::format("unused dependency `{}`: no symbol is imported from it", driver),
              "to let the file load without the GPU driver, run " + context.command("--optional " + shell_word(driver)))
        .about({driver});
  }
}

void check_optional_copies(const RuleContext& context, Report& report) {
  if (context.distribution->package == nullptr) return;
  for (const Load* load : context.loads) {
    for (const Edge& edge : load->edges) {
      if (edge.need() != resolve::Need::auxiliary || !edge.has_target()) continue;
      const resolve::Library& copy = load->library(edge.to);
      if (copy.origin != resolve::Origin::system) continue;
      for (const std::string& text : context.package().metadata.all("Requires-Dist")) {
        const wheel::Requirement requirement = wheel::Requirement::parse(text).value_or(wheel::Requirement{});
        const auto provides = [&](const gpu::Provider* provider) { return provider->needs_of(edge.name()) != nullptr; };
        const Strings extras = requirement.for_extras();
        if (extras.empty() ||
            std::ranges::none_of(resolve::providers_required_by(requirement, context.catalogue), provides) ||
            !report.first(context.distribution->name, edge.name()))
          continue;
        const std::string wanted = fmt::format("{}[{}]=={}", context.distribution->name, extras.front(),
                                               context.package().metadata.get("Version"));
        report
            .warning("", fmt::format("the system's `{}` is used in place of the optional `{}`", copy.name, edge.name()),
                     fmt::format("`pip install {}`", shell_word(wanted)))
            .with_note(
                "the extra that provides the library is not installed, and the system's copy may be another version")
            .about({edge.name()});
      }
    }
  }
}

}  // namespace wheelfix::check

// The stubs that `--stub` and `slim` have left.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/elf/stub.hpp"

namespace wheelfix::check {
namespace {

/// Why merely loading the root calls the stub, or "".
std::string why_called(const resolve::Load& load, const resolve::Library& stub, const gpu::Catalogue& catalogue) {
  if (&stub == load.root.get() && stub.is_extension_module()) return "importing it ends the process";
  for (const std::string& function : catalogue.called_on_load()) {
    if (!stub.facts().exports.provides(function)) continue;
    for (const resolve::Node& node : load.nodes) {
      if (std::ranges::count(node.library->facts().imports, function, &elf::Import::name) != 0)
        return fmt::format("`{}` calls its `{}` while it is being loaded", node.library->name, function);
    }
  }
  return "";
}

}  // namespace

void check_stubs(const Subject& subject, Report& report) {
  for (const resolve::LibraryPtr& library : subject.distribution->libraries) {
    if (!elf::is_stub(library->facts())) continue;
    // Whoever slims an environment knows what runs there. Whoever publishes a wheel may not.
    Finding& finding = subject.is_installed()
                           ? report.note(library->name, "it is a stub, and a call to it ends the process",
                                         "installing its package again brings the library back")
                           : report.warning(library->name, "it is a stub, and a call to it ends the process",
                                            "pass `--ignore stub` if no user of this wheel needs the library");
    finding.about({library->file_name()});
  }
}

void check_stub_calls(const Subject& subject, Report& report) {
  for (const resolve::Load& load : subject.graph.loads()) {
    for (resolve::NodeIndex node = 0; node < load.nodes.size(); ++node) {
      const resolve::Library& stub = load.library(node);
      const std::string why = elf::is_stub(stub.facts()) ? why_called(load, stub, subject.catalogue) : "";
      if (why.empty() || !report.first(stub.name, "")) continue;
      Finding& finding = report.error(stub.name, "it is a stub, and " + why, "bring the library back");
      finding.about({stub.name}).at = subject.at(load, node);
    }
  }
}

}  // namespace wheelfix::check

#include "wheelfix/bundle/cautions.hpp"

#include "wheelfix/bundle/refusals.hpp"
#include "wheelfix/elf/image.hpp"

namespace wheelfix::bundle {
namespace {

using resolve::DependencyKind;

bool applies(const gpu::Caution& caution, const Component& component, const Strings& required) {
  if (!matches_any(caution.names, component.name)) return false;
  const Content& content = component.library->file->content();
  const auto is_required = [&](const std::string& name) { return contains(required, name); };
  const auto is_held = [&](const std::string& text) { return mentions(content, text); };
  return (caution.requirements.empty() || std::ranges::any_of(caution.requirements, is_required)) &&
         (caution.section.empty() || contains(elf::read_image(*content.open()).section_names, caution.section)) &&
         (caution.holds.empty() || std::ranges::any_of(caution.holds, is_held));
}

void of_second_copies(const tree::Tree& wheel, const Closure& closure, const resolve::Outside& outside,
                      Findings& findings) {
  if (std::ranges::count(closure.components, DependencyKind::vendor, &Component::kind) == 0) return;
  for (const wheel::Requirement& requirement : wheel.package().requirements(outside.platform.arch)) {
    if (resolve::supplied_by(requirement, outside.catalogue).empty()) continue;
    findings.push_back(
        warning(Rule::duplicate,
                fmt::format("it bundles vendor libraries and also requires {}; whichever copy loads first will "
                            "serve the whole process",
                            requirement.name),
                "pass `--link nvidia` to share one copy"));
    return;
  }
}

}  // namespace

Findings find_cautions(const tree::Tree& wheel, const Closure& closure, const resolve::Outside& outside,
                       const Options& options) {
  Strings required;
  for (const wheel::Requirement& it : wheel.package().requirements(outside.platform.arch)) required.push_back(it.name);
  for (const resolve::LibraryPtr& library : linked_libraries(closure)) required.push_back(library->distribution);
  Findings findings;
  for (const Component& component : closure.components) {
    if (!component.is_bundled()) continue;
    for (const gpu::Caution& caution : outside.catalogue.cautions()) {
      if (!applies(caution, component, required)) continue;
      const Finding finding =
          warning(Rule::caution, fmt::format("bundled `{}`: {}", component.name, caution.warning), caution.hint);
      findings.push_back(caution.refuse ? refuse_unless_forced(finding, options) : finding);
    }
  }
  of_second_copies(wheel, closure, outside, findings);
  return findings;
}

}  // namespace wheelfix::bundle

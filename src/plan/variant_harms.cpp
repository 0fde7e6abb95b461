// An installer sends GPUs to a variant by its claims alone, so an edit must leave those true.
#include "wheelfix/check/coverage.hpp"
#include "wheelfix/check/variant.hpp"
#include "wheelfix/plan/harms.hpp"
#include "wheelfix/plan/local_version.hpp"

namespace wheelfix::plan {
namespace {

using Devices = std::vector<resolve::DeviceFile>;

Finding harm_to_variant(const std::string& what, const std::string& subject) {
  return harm(Rule::variant, "", "this is a wheel variant, and after the edit " + what,
              "edit the plain wheel and make its variants again, or pass `--force`")
      .about({subject});
}

/// Pruning leaves every container in its place, if only as an empty one.
bool loses_code(const Devices& before, const Devices& after, const gpu::Arch& gpu) {
  return std::ranges::any_of(after, [&](const resolve::DeviceFile& now) {
    const auto was = std::ranges::find(before, now.name, &resolve::DeviceFile::name);
    return was != before.end() && check::Coverage(now.code, gpu).lacking > check::Coverage(was->code, gpu).lacking;
  });
}

}  // namespace

Findings find_variant_harms(const Plan& plan, const EditSteps& steps, const Context& context) {
  const std::optional<wheel::Variant> variant = check::variant_of(plan.input());
  if (!variant) return {};
  if (!check::variant_of(plan.result())) return {harm_to_variant("it would have no `variant.json`", "variant.json")};
  Findings harms;
  const std::string name = base_name(plan.input().path());
  if (file_name_with_label(name, local_label_of(steps)) != name)
    harms.push_back(harm_to_variant("its version would not be that of the index's file", "version"));

  const Devices before = resolve::read_device_files(plan.input().files(), context.workers);
  const Devices after = resolve::read_device_files(plan.result().files(), context.workers);
  const Findings known = check::find_false_claims(*variant, plan.input(), before, context.catalogue);
  for (const Finding& it : check::find_false_claims(*variant, plan.result(), after, context.catalogue)) {
    if (!contains(known, it)) harms.push_back(harm_to_variant(it.message, it.subjects.at(0)));
  }
  for (const gpu::Arch& claimed : gpu::parse_archs(variant->gpus())) {
    const gpu::Archs sent = check::gpus_sent_to(claimed.number);
    const auto lost = std::ranges::find_if(sent, [&](const gpu::Arch& it) { return loses_code(before, after, it); });
    if (lost != sent.end())
      harms.push_back(harm_to_variant(fmt::format("it would lack code for `{}`", lost->name()), lost->name()));
  }
  return harms;
}

}  // namespace wheelfix::plan

#include "wheelfix/bundle/prepare.hpp"

#include <set>

#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {
namespace {

bool has_elf_in(const tree::Tree& wheel, std::string_view data_key) {
  return std::ranges::any_of(wheel.elf_files(),
                             [&](const auto& it) { return wheel::data_key(it->name()) == data_key; });
}

void move_purelib_to_root(const tree::Tree& wheel, plan::Revision& revision) {
  for (const tree::FilePtr& file : wheel.files()) {
    if (wheel::data_key(file->name()) != "purelib") continue;
    revision.dropped.push_back(file->name());
    if (file->is_directory()) continue;
    const std::string name = wheel::shown(wheel.location_of(file->name()));
    if (wheel.find(name)) throw refused("`{}` and `{}` would be installed in one place", file->name(), name);
    revision.put.push_back({file->renamed(name), {plan::Transform::move}, file->name()});
  }
}

}  // namespace

std::string bundle_directory(const wheel::Package& package, const Options& options) {
  const std::string path = options.lib_dir.empty() ? package.proper_name().name + options.lib_suffix : options.lib_dir;
  if (wheel::is_unsafe(path) || printable(path) != path || !wheel::data_key(path + "/").empty() ||
      has(path, ".dist-info")) {
    throw misused("`{}` is not a directory inside the wheel", path)
        .with_hint("give `--lib-dir` relative to site-packages, such as `torch/lib`");
  }
  return join_path(wheel::kSitePackages, path);
}

Findings require_files_for(const policy::Platform& platform, const tree::Tree& wheel, Failure failure) {
  const std::vector<tree::FilePtr> files = wheel.elf_files();
  if (files.empty()) throw refused("it has no ELF file that can be read");
  Strings foreign;
  for (const tree::FilePtr& file : files) {
    if (!resolve::belongs(*file, platform)) foreign.push_back(file->name());
  }
  if (foreign.empty()) return {};
  if (foreign.size() < files.size())
    return {warning(Rule::tag, "left alone, as they are for another platform: " + listed(foreign)).about(foreign)};
  const policy::Platform found = resolve::platform_of(*files.back());
  throw Error(failure, fmt::format("none of its files is for {} with {}: `{}` is for {} with {}", platform.arch,
                                   name_of(platform.libc), files.back()->name(), found.arch, name_of(found.libc)))
      .with_hint("give the right tag with `--plat`");
}

plan::Revision gather_in_platlib(const tree::Tree& wheel, const Options& options) {
  plan::Revision revision;
  wheel::Headers headers = wheel.package().wheel;
  const bool root_is_purelib = lower(headers.get("Root-Is-Purelib")) == "true";
  // With all native code in purelib, the libraries can go there too, and WHEEL can stay as it is.
  if (root_is_purelib && options.no_update_tags && !has_elf_in(wheel, "platlib")) return revision;
  if (root_is_purelib) {
    headers.set("Root-Is-Purelib", {"false"});
    revision.put_text(wheel, wheel.package().member("WHEEL"), headers.text());
  }
  if (root_is_purelib || has_elf_in(wheel, "purelib")) move_purelib_to_root(wheel, revision);
  return revision;
}

DroppedCopies drop_linked_copies(const tree::Tree& wheel, const ExternalWheels& external,
                                 const tree::Preloader& preloader, const Options& options,
                                 const gpu::Catalogue& catalogue) {
  std::set<std::string> needed;
  for (const tree::FilePtr& file : wheel.elf_files())
    needed.insert(file->facts()->linkage.needed.begin(), file->facts()->linkage.needed.end());
  std::set<std::string> preloaded;
  for (const Strings& places : preloader.libraries) preloaded.insert(base_name(places.front()));

  DroppedCopies copies{{}, options.include};
  for (const tree::FilePtr& file : wheel.elf_files()) {
    const std::string name = base_name(file->name());
    const bool is_library = needed.contains(name) || preloaded.contains(name) || catalogue.vendor(name) != nullptr;
    if (!is_library || !external.find(name, true)) continue;
    copies.revision.dropped.push_back(file->name());
    if (!needed.contains(name)) add_once(copies.include, gpu::unhashed(name));
  }
  return copies;
}

}  // namespace wheelfix::bundle

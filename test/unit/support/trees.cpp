#include "trees.hpp"

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/elf/small_library.hpp"

namespace wheelfix::test {

tree::FilePtr library(const std::string& name, elf::Linkage linkage) {
  if (!linkage.soname) linkage.soname = base_name(name);
  if (linkage.stack == elf::Stack::unmarked) linkage.stack = elf::Stack::plain;
  const elf::ElfInfo like{.machine = {{true, std::endian::little}, EM_X86_64}};
  const Content bare = content_of(elf::make_library(like, {.soname = linkage.soname, .runpath = "$ORIGIN"}));
  const elf::Edited edited = elf::edit(bare, elf::read_elf_info(bare), {linkage});
  return tree::make_file({name, S_IFREG | 0755}, {edited.content, edited.elf_info});
}

tree::FilePtr with_elf_info(const tree::FilePtr& file, const std::function<void(elf::ElfInfo&)>& change) {
  elf::ElfInfo elf_info = *file->elf_info();
  change(elf_info);
  return file->with_body({file->content(), std::make_shared<elf::ElfInfo>(elf_info)});
}

tree::FilePtr exporting(const tree::FilePtr& file, const std::string& symbol, const std::string& version) {
  return with_elf_info(file, [&](elf::ElfInfo& elf_info) {
    elf_info.exports.add(symbol, version);
    elf_info.exports.seal();
    if (!version.empty()) elf_info.versions_defined.push_back(version);
  });
}

tree::FilePtr importing(const tree::FilePtr& file, const elf::Import& import) {
  return with_elf_info(file, [&](elf::ElfInfo& elf_info) {
    elf_info.imports.push_back(import);
    if (!import.version.empty()) elf_info.version_needs.push_back({import.file, import.version});
  });
}

tree::Tree wheel_of(std::vector<tree::FilePtr> files, const std::string& metadata, const std::string& name) {
  const wheel::Package package{
      name + "-1.0-py3-none-linux_x86_64.whl", name + "-1.0.dist-info",
      wheel::Headers("Metadata-Version: 2.4\nName: " + name + "\nVersion: 1.0\n" + metadata),
      wheel::Headers("Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-linux_x86_64\n")};
  files.push_back(tree::text_file(package.member("METADATA"), package.metadata.text()));
  files.push_back(tree::text_file(package.member("WHEEL"), package.wheel.text()));
  return {tree::Kind::wheel, package.path, std::move(files), {{package}}};
}

const gpu::Catalogue& built_in_catalogue() {
  static const gpu::Catalogue kCatalogue;
  return kCatalogue;
}

Installed::Installed(const tree::Tree& wheel, const std::vector<tree::Tree>& other_packages, policy::Libc libc)
    : outside{built_in_catalogue(), {libc, "x86_64"}},
      installation(resolve::install(wheel, other_packages, "x86_64", outside.catalogue)),
      graph(resolve::load_on_clean_system(installation, outside, workers)) {}

Strings Installed::loaded_by(const std::string& root) const {
  Strings names;
  for (const resolve::Load& load : graph.loads()) {
    if (load.root->name != root) continue;
    for (const resolve::Edge& edge : load.edges) {
      if (edge.has_target()) add_once(names, load.library(edge.to).name);
      if (edge.is_missing()) add_once(names, "?" + edge.name());
    }
  }
  return names;
}

Findings Installed::check() {
  return check::check_loading({installation, graph, check::clean_system(), {}, outside.catalogue, workers});
}

BuildMachine::BuildMachine(const std::vector<tree::FilePtr>& files)
    : host({.library_path = {{"/host", "--ldpaths"}}}, [files](const std::string& path) {
        const auto found = std::ranges::find(files, path, &tree::File::name);
        return found == files.end() ? nullptr : *found;
      }) {}

}  // namespace wheelfix::test

#include "wheelfix/write/write.hpp"

#include "wheelfix/elf/info.hpp"
#include "wheelfix/io/hash.hpp"
#include "wheelfix/io/output.hpp"
#include "wheelfix/system/sysroot.hpp"
#include "wheelfix/tree/read_disk.hpp"
#include "wheelfix/tree/site_packages.hpp"
#include "wheelfix/wheel/layout.hpp"
#include "wheelfix/zip/deflate.hpp"
#include "wheelfix/zip/writer.hpp"
#include "write/records.hpp"

namespace wheelfix::write {
namespace {

/// Warns if `path` has other hard links. The file is replaced instead of modified, so they keep the old contents.
Findings warn_about_hard_links(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink < 2) return {};
  return {warning(
      Rule::hard_link,
      fmt::format("the old contents of `{}` remain in {}", path, pluralize(status.st_nlink - 1, "other hard link")),
      "if the other links need the change too, recreate them with `ln -f`")};
}

/// True if an earlier run wrote a more complete debug file for the same build to the same path.
bool has_better_copy_on_disk(const tree::File& debug_file) {
  const tree::FilePtr existing = tree::file_on_disk(debug_file.name(), debug_file.name());
  if (!existing || existing->size() <= debug_file.size() || !existing->elf_info()) return false;
  const elf::ElfInfoPtr elf_info = elf::read_elf_info(debug_file.content());
  const auto id_of = [](const Content& content) {
    return elf::build_id(*content.open(), elf::read_image(*content.open()));
  };
  const bool has_symbols = contains(elf::read_image(*existing->content().open()).section_names, ".symtab") ||
                           existing->elf_info()->debug_bytes != 0;
  // Debuggers align the two files by their first segments, which pruning may have shortened since.
  const auto first_segment_of = [](const Content& content) {
    const elf::Image image = elf::read_image(*content.open());
    const elf::Segment* first = image.segment(PT_LOAD);
    return first == nullptr ? 0 : first->memory_size;
  };
  return id_of(existing->content()) == id_of(debug_file.content()) &&
         first_segment_of(existing->content()) == first_segment_of(debug_file.content()) && has_symbols &&
         existing->elf_info()->debug_bytes >= elf_info->debug_bytes;
}

}  // namespace

Findings validate_input(const tree::PackedTree& wheel) {
  if (const auto& unfixable_flaws = wheel.packing.unfixable_flaws; !unfixable_flaws.empty()) {
    throw input_error("invalid wheel: the archive has {}: `{}`", unfixable_flaws[0].what, unfixable_flaws[0].member)
        .with_hint("rebuild the wheel");
  }
  Findings findings;
  Strings stale;
  for (const wheel::RecordError& fault : wheel.packing.record_errors) stale.push_back(fault.member);
  if (!stale.empty()) {
    findings.push_back(warning(Rule::record, "RECORD does not match the wheel's files: " + format_list(stale, 10),
                               "if these files were not changed on purpose, rebuild the wheel")
                           .with_note("wheelfix regenerates RECORD when it writes the wheel"));
  }
  Strings links;
  for (const tree::FilePtr& file : wheel.tree.files()) {
    if (file->listing().symlink) links.push_back(file->name());
  }
  if (!links.empty()) {
    findings.push_back(warning(Rule::symlink, "symlinks will be installed as text files: " + format_list(links),
                               "replace each symlink with a copy of its target when building the wheel"));
  }
  return findings;
}

bool changes_anything(const plan::Plan& plan, const tree::Packing& packing, const Settings& settings) {
  const auto is_retimed = [&](const tree::FilePtr& file) {
    return settings.time && settings.time != file->listing().time;
  };
  return !plan.changes().empty() || !packing.flaws.empty() || !packing.record_errors.empty() || settings.level ||
         std::ranges::any_of(plan.result().files(), is_retimed);
}

std::string file_name_for(const wheel::Package& package) {
  std::string name = package.proper_name().spelled();
  if (!wheel::FileName::parse(name) || has(name, "/") || printable(name) != name) {
    throw input_error("invalid wheel file name `{}`", name)
        .with_note("the output is named after the wheel's metadata")
        .with_hint("rebuild the wheel with a valid name, version and tags");
  }
  return name;
}

Written write_wheel(const plan::Plan& plan, const std::string& path, const Settings& settings, zip::Cache& cache,
                    Workers& workers, Transaction& transaction) {
  const tree::Tree& wheel = plan.result();
  const std::string record_name = wheel.package().member("RECORD");
  Written written{.findings = warn_about_hard_links(path)};
  std::vector<zip::Item> items;
  items.reserve(wheel.files().size() + 1);
  zip::Time record_time = wheel.newest_time();
  for (const tree::FilePtr& file : wheel.files()) {
    const tree::Listing& listing = file->listing();
    if (listing.name == record_name) {
      record_time = listing.time;
    } else if (wheel::is_signature(listing.name, record_name)) {
      written.findings.push_back(warning(
          Rule::record, fmt::format("removed the signature `{}`, which is invalid for the new RECORD", listing.name),
          "if the wheel must be signed, sign the output again"));
    } else {
      items.push_back({.name = listing.name,
                       .mode = listing.mode,
                       .time = settings.time.value_or(listing.time),
                       .content = file->content(),
                       .recompress = settings.level.has_value()});
    }
  }
  const std::string dist_info = wheel.package().member("");
  std::ranges::stable_partition(items, [&](const zip::Item& item) { return !item.name.starts_with(dist_info); });
  items.push_back(wheel::record_for(items, record_name, settings.time.value_or(record_time)));
  zip::hash_ahead(items, cache, workers);
  std::uint32_t mode = 0666;
  for (const zip::Item& item : items) mode &= mode_for_copy(item.content);
  Output output(path, mode);
  if (!settings.renamed.empty()) output.copy_attributes_from(settings.renamed);
  written.size = zip::write_archive(std::move(output), items, settings.level.value_or(zip::kDefaultLevel), cache,
                                    workers, transaction);
  if (wheel::is_past_pypi_ratio(wheel.size(), written.size)) {
    written.findings.push_back(
        warning(Rule::archive,
                fmt::format("PyPI will reject the wheel: it unpacks to {}, over 50 times its compressed size",
                            format_size(wheel.size())),
                "remove or shrink the files that are mostly zeros"));
  }
  return written;
}

void write_copy(const Content& content, const std::string& path, Transaction& transaction, std::uint32_t mode) {
  Output output(path, mode);
  content.open()->stream({0, content.size()}, [&](ByteView piece) { output.write(piece); });
  if (content.original()) content.original()->require_unchanged();
  transaction.put(std::move(output));
}

Written write_bare_file(const tree::File& file, const std::string& path, Workers& workers, Transaction& transaction) {
  const std::string target = tree::file_to_replace(path);
  Written written{file.size(), Sysroot().is_link(target) ? Findings{} : warn_about_hard_links(target)};
  write_copy(file.content(), target, transaction, file.listing().mode);
  tree::SitePackages sites;
  std::set<std::string> dist_infos;
  for (const tree::InstalledDist* owner : sites.owners_of(target)) dist_infos.insert(owner->path());
  const std::string prefix = tree::conda_prefix_of(target, Sysroot());
  if (dist_infos.empty() && prefix.empty()) return written;
  const Installed installed{{{target, {file.size(), hash_of(file.content())}}}};
  update_records(dist_infos, {prefix}, installed, workers, transaction);
  return written;
}

void write_debug_files(const plan::Plan& plan, Workers& workers, Transaction& transaction) {
  // Files with the same build ID come from the same build, and the largest is the most complete.
  std::map<std::string, tree::FilePtr> by_path;
  for (const tree::FilePtr& file : plan.slimming_outputs().debug_files) {
    tree::FilePtr& largest = by_path[file->name()];
    if (!largest || largest->size() < file->size()) largest = file;
  }
  std::vector<tree::FilePtr> files;
  for (const auto& [path, file] : by_path) {
    if (!has_better_copy_on_disk(*file)) files.push_back(file);
    make_directories(directory_of(path));
  }
  workers.for_each(files.size(), [&](std::size_t i) {
    write_copy(files[i]->content(), destination_of(files[i]->name()), transaction, files[i]->listing().mode);
  });
}

std::string lock_path_for(const std::string& path) {
  if (path.ends_with(".whl")) return real_path(path);
  std::string real = tree::file_to_replace(path);
  if (std::string environment = tree::environment_containing(real, Sysroot()); !environment.empty()) return environment;
  if (std::string site = tree::site_in_path(real + "/."); !site.empty()) return site;
  // A site directory may have any name, as with `pip install --target`. It may also be outside the path, as when the
  // path is a prefix's `bin`.
  tree::SitePackages sites;
  if (!is_directory(real) && sites.owners_of(real).empty()) return real;
  std::string lock_path = real;
  for (const tree::Site* site : sites.around(real)) {
    while (!(site->path() + "/").starts_with(lock_path + "/") && lock_path.size() > 1)
      lock_path = directory_of(lock_path);
  }
  return lock_path;
}

}  // namespace wheelfix::write

#include "wheelfix/plan/licences.hpp"

#include <set>

#include "wheelfix/io/hash.hpp"
#include "wheelfix/provenance/provenance.hpp"
#include "wheelfix/provenance/sbom.hpp"

namespace wheelfix::plan {
namespace {

class Licences {
 public:
  Licences(const tree::Tree& wheel, const gpu::Catalogue& catalogue)
      : wheel_(wheel), catalogue_(catalogue), licences_directory_(wheel.package().member("licenses/")) {}

  /// Keeps the SBOM entries of earlier runs whose libraries are still present and are not being bundled again. Returns
  /// true if any entry was dropped.
  bool import_earlier_entries(const std::vector<BundledLibrary>& bundled) {
    const std::vector<provenance::SbomEntry> earlier = provenance::read_sbom(wheel_);
    for (provenance::SbomEntry entry : earlier) {
      const Strings texts = entry.licences ? *entry.licences : guess_licences(entry);
      for (const std::string& name : texts) {
        if (name.starts_with(licences_directory_)) managed_.insert(name);
      }
      if (!wheel_.find(entry.member) || std::ranges::count(bundled, entry.member, &BundledLibrary::member) != 0)
        continue;
      entry.licences = texts;
      in_use_.insert(texts.begin(), texts.end());
      entries_.push_back(entry);
    }
    return entries_.size() != earlier.size();
  }

  void add(const std::string& member, const provenance::Provenance& origin) {
    const std::string name = origin.package.empty() ? gpu::unhashed(base_name(member)) : origin.package;
    provenance::SbomEntry entry{member, name, origin.version, origin.purl};
    Strings texts;
    for (const auto& [path, found] : origin.licences.texts) {
      const std::string text = put(directory_for(entry) + path, found.content);
      if (!managed_.contains(text)) continue;
      add_once(texts, text);
      sources_[directory_for(entry)].emplace(text, found.source);
    }
    entry.licences = texts;
    entries_.push_back(entry);
  }

  Revision finish() && {
    for (const std::string& name : managed_) {
      if (!in_use_.contains(name)) revision_.dropped.push_back(name);
    }
    declare();
    report_copied_texts();
    const std::string sbom = wheel_.package().member(provenance::kSbomMember);
    if (entries_.empty()) {
      revision_.dropped.push_back(sbom);
    } else {
      revision_.put_text(wheel_, sbom, provenance::sbom_text(wheel_.package(), entries_));
    }
    return std::move(revision_);
  }

 private:
  [[nodiscard]] std::string directory_for(const provenance::SbomEntry& entry) const {
    const gpu::VendorLibrary* vendor = catalogue_.vendor(entry.member);
    const std::string owner = entry.purl.empty() && vendor != nullptr ? vendor->product : entry.name;
    const std::string directory = join(split_nonempty(lower(printable(owner)), "./\\ "), "-");
    return licences_directory_ + (directory.empty() ? "bundled" : directory) + "/";
  }

  /// Guesses the licence files of an SBOM entry that does not list them: the files in the entry's directory that
  /// METADATA does not declare.
  [[nodiscard]] Strings guess_licences(const provenance::SbomEntry& entry) const {
    const std::string directory = directory_for(entry);
    const Strings declared = wheel_.package().metadata.all("License-File");
    Strings texts;
    for (const tree::FilePtr& file : wheel_.files()) {
      if (file->name().starts_with(directory) && !contains(declared, file->name().substr(licences_directory_.size())))
        texts.push_back(file->name());
    }
    return texts;
  }

  /// Adds a licence text unless the wheel has it already, and returns its path. A number is appended if a different
  /// text has that path.
  std::string put(const std::string& first_choice, const Content& content) {
    const Bytes hash = hash_of(content);
    for (unsigned number = 1;; ++number) {
      std::string name = number == 1 ? first_choice : fmt::format("{}.{}", first_choice, number);
      const tree::FilePtr existing = wheel_.find(name);
      if (existing && !hashes_.contains(name)) hashes_[name] = hash_of(existing->content());
      const bool is_free = !hashes_.contains(name) || (managed_.contains(name) && !in_use_.contains(name));
      if (hashes_[name] != hash) {
        if (!is_free) continue;
        hashes_[name] = hash;
        managed_.insert(name);
        revision_.put.push_back({tree::make_file({name}, {content}), {Transform::bundle}});
      }
      in_use_.insert(name);
      return name;
    }
  }

  void report_copied_texts() {
    for (const auto& [directory, texts] : sources_) {
      Strings members;
      Strings sources;
      for (const auto& [member, source] : texts) {
        members.push_back(member);
        sources.push_back(source);
      }
      revision_.findings.push_back(note(Rule::licence, fmt::format("copied licence texts into `{}`: {}", directory,
                                                                   format_list(sources, sources.size())))
                                       .about(members)
                                       .only_if_verbose());
    }
  }

  /// Updates the `License-File` lines. The field is new in metadata 2.4, and PyPI rejects it in older versions.
  void declare() {
    wheel::Headers metadata = wheel_.package().metadata;
    metadata.remove("License-File",
                    [&](const std::string& path) { return contains(revision_.dropped, licences_directory_ + path); });
    if (wheel::Version::parse(metadata.get("Metadata-Version")) >= wheel::Version::parse("2.4")) {
      const Strings declared = metadata.all("License-File");
      for (const std::string& name : managed_) {
        const std::string path = name.substr(licences_directory_.size());
        const bool exists = wheel_.find(name) || hashes_.contains(name);
        // `packaging` would treat these as globs, or as paths that leave the directory.
        const bool can_be_declared = !has(path, "..") && path.find_first_of("*\\") == std::string::npos;
        if (in_use_.contains(name) && exists && can_be_declared && !contains(declared, path))
          metadata.add("License-File", path);
      }
    }
    revision_.put_text(wheel_, wheel_.package().member("METADATA"), metadata.text());
  }

  const tree::Tree& wheel_;
  const gpu::Catalogue& catalogue_;
  std::string licences_directory_;
  std::vector<provenance::SbomEntry> entries_;
  std::set<std::string> managed_;  ///< the texts that this run or an earlier one added
  std::set<std::string> in_use_;   ///< the texts of libraries that are in the wheel
  std::map<std::string, Bytes> hashes_;
  std::map<std::string, std::map<std::string, std::string>> sources_;  ///< source paths, by directory and text
  Revision revision_;
};

/// Reports each library whose licence text is missing or incomplete.
Findings find_missing_licences(const std::vector<BundledLibrary>& bundled,
                               const std::vector<provenance::Provenance>& origins, const gpu::Catalogue& catalogue) {
  constexpr const char* kAddText = "add the licence text to the wheel yourself";
  Findings findings;
  Strings third_party;
  Strings unowned;  // usually the project's own libraries
  for (std::size_t i = 0; i < bundled.size(); ++i) {
    const std::string name = gpu::unhashed(base_name(bundled[i].member));
    const provenance::LicenceTexts& licences = origins[i].licences;
    if (!licences.missing.empty()) {
      findings.push_back(warning(Rule::licence,
                                 fmt::format("licence text for `{}` not found at {}", name,
                                             format_list(licences.missing, licences.missing.size())),
                                 {"reinstall the library's package with its documentation files", kAddText})
                             .about({name}));
    } else if (licences.texts.empty()) {
      (origins[i].package.empty() && catalogue.vendor(name) == nullptr ? unowned : third_party).push_back(name);
    }
  }
  if (!third_party.empty()) {
    findings.push_back(warning(Rule::licence,
                               "no licence text found for " + format_list(third_party, third_party.size()),
                               {kAddText,
                                "alternatively, put the vendor's LICENSE or EULA.txt in the directory that contains "
                                "the library, and bundle again"})
                           .about(third_party));
  }
  if (!unowned.empty()) {
    findings.push_back(note(Rule::licence,
                            fmt::format("no licence text found for {}", format_list(unowned, unowned.size())),
                            "if a library is not your own, add its licence text to the wheel")
                           .about(unowned));
  }
  return findings;
}

}  // namespace

Revision revise_licences(const tree::Tree& wheel, const std::vector<BundledLibrary>& bundled,
                         const gpu::Catalogue& catalogue) {
  Licences licences(wheel, catalogue);
  if (!licences.import_earlier_entries(bundled) && bundled.empty()) return {};

  std::vector<resolve::LibraryPtr> sources;
  for (const BundledLibrary& library : bundled) sources.push_back(library.source);
  const std::vector<provenance::Provenance> origins = provenance::find_provenance(sources, catalogue);
  Strings not_redistributable;
  for (std::size_t i = 0; i < bundled.size(); ++i) {
    licences.add(bundled[i].member, origins[i]);
    const std::string name = base_name(bundled[i].member);
    const gpu::VendorLibrary* vendor = catalogue.vendor(name);
    if (vendor != nullptr && !vendor->redistributable) not_redistributable.push_back(name);
  }

  Revision revision = std::move(licences).finish();
  extend(revision.findings, find_missing_licences(bundled, origins, catalogue));
  if (!not_redistributable.empty()) {
    revision.findings.push_back(warning(Rule::licence,
                                        "bundled libraries that are not listed as redistributable: " +
                                            format_list(not_redistributable, not_redistributable.size()),
                                        {"read the vendor's licence before you publish the wheel",
                                         "to leave a library out of the wheel, pass `--exclude LIB`"}));
  }
  return revision;
}

}  // namespace wheelfix::plan

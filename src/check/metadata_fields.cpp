// What installers and PyPI refuse in METADATA, WHEEL and entry_points.txt. data/metadata.toml has the fields.
#include "wheelfix/check/rules.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/io/toml.hpp"
#include "wheelfix/python/entry_points.hpp"

namespace wheelfix::check {
namespace {

constexpr const char* kRebuild = "rebuild the wheel with a current build back end";

struct Standard {
  Strings versions;
  std::set<std::string> single{};                   ///< these two are by the key in lower case
  std::map<std::string, std::string> brought_by{};  ///< the version that first had a field
};

const Standard& standard() {
  static const Standard kStandard = [] {
    const toml::table file = parse_embedded("metadata.toml");
    Standard read{toml_strings(file, "versions")};
    for (const std::string& key : toml_strings(file, "single")) read.single.insert(lower(key));
    const toml::table& fields = toml_table(file, "fields");
    for (const auto& [version, keys] : fields) {
      for (const std::string& key : toml_strings(fields, version)) read.brought_by[lower(key)] = version.str();
    }
    return read;
  }();
  return kStandard;
}

/// Returns whether the version is one whose fields are known.
bool check_version(const Subject& subject, const std::string& text, Report& report) {
  if (contains(standard().versions, text)) return true;
  const std::string file = subject.package().member("METADATA");
  const std::optional<wheel::Version> version = wheel::Version::parse(text);
  const std::optional<wheel::Version> newest = wheel::Version::parse(standard().versions.back());
  if (version && newest && version > newest && version->number(0) == newest->number(0)) {
    report.warning(file, fmt::format("Metadata-Version {} is newer than wheelfix, so its fields were not judged", text),
                   "`twine check` tells whether PyPI knows it");
  } else {
    report.add(subject.refused_by_index(), file,
               text.empty() ? "it has no Metadata-Version, so PyPI refuses it"
                            : fmt::format("there is no Metadata-Version `{}`, so PyPI refuses it", text),
               kRebuild);
  }
  return false;
}

void check_keys(const Subject& subject, const std::string& version, Report& report) {
  const auto refuse = [&](const std::string& key, const std::string& why, const std::string& hint) {
    if (!report.first(lower(key), "")) return;
    report.add(subject.refused_by_index(), subject.package().member("METADATA"), why + ", so PyPI refuses it", hint)
        .about({key});
  };
  std::set<std::string> seen;
  for (const std::string& key : subject.package().metadata.keys()) {
    const auto first = standard().brought_by.find(lower(key));
    if (first == standard().brought_by.end()) {
      refuse(key, fmt::format("`{}` is no field of metadata", key), "take it out");
    } else if (wheel::Version::parse(first->second) > wheel::Version::parse(version)) {
      refuse(key, fmt::format("`{}` came with Metadata-Version {}, and it has {}", key, first->second, version),
             kRebuild);
    } else if (!seen.insert(first->first).second && standard().single.contains(first->first)) {
      refuse(key, fmt::format("`{}` stands twice", key), "keep one");
    }
  }
  if (seen.contains("license") && seen.contains("license-expression"))
    refuse("License", "it has both `License` and `License-Expression`", "keep the expression");
}

void check_entry_points(const Subject& subject, Report& report) {
  const tree::FilePtr file = subject.tree().find(subject.package().member("entry_points.txt"));
  if (!file) return;
  within(file->name(), [&] { limits::kMetadata.enforce(file->size()); });
  for (const std::string& fault : python::faults_of_entry_points(text_of(file->content())))
    report.error(file->name(), fault, "correct the project's entry points");
}

}  // namespace

void check_metadata_fields(const Subject& subject, Report& report) {
  const wheel::Package& package = subject.package();
  for (const auto& [name, headers] : {std::pair{"METADATA", &package.metadata}, {"WHEEL", &package.wheel}}) {
    if (!headers->has_byte_order_mark()) continue;
    report.error(package.member(name), "it starts with a byte-order mark, behind which installers find no field",
                 "save it as UTF-8 without one");
  }
  const std::string version = package.metadata.get("Metadata-Version");
  if (check_version(subject, version, report)) check_keys(subject, version, report);
  if (const std::string bound = package.metadata.get("Requires-Python"); !wheel::parse_specifier(bound)) {
    report
        .error(package.member("METADATA"),
               fmt::format("`Requires-Python: {}` is no specifier, so uv and PyPI refuse it, and pip disregards it",
                           bound),
               "write it as `>=3.9, <4`")
        .about({bound});
  }
  check_entry_points(subject, report);
}

}  // namespace wheelfix::check

// Rules on what installers and PyPI reject in METADATA, WHEEL and entry_points.txt.
#include "wheelfix/wheel/metadata_fields.hpp"
#include "check/rules.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/python/entry_points.hpp"

namespace wheelfix::check {
namespace {

/// Returns why PyPI rejects this value of a field, or "".
std::string why_invalid(std::string_view field, const std::string& value) {
  constexpr std::ptrdiff_t kLongestSummary = 512;
  constexpr std::ptrdiff_t kLongestLabel = 32;
  const auto length = [](std::string_view text) {
    return std::ranges::count_if(text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; });
  };
  const auto before = [&](char separator) { return trim(std::string_view(value).substr(0, value.find(separator))); };
  if (field == "Summary" && length(value) > kLongestSummary) return "a summary has at most 512 characters";
  if (field == "Description-Content-Type" &&
      !contains(Strings{"text/plain", "text/x-rst", "text/markdown"}, lower(before(';'))))
    return "the type must be `text/plain`, `text/x-rst` or `text/markdown`";
  if (field == "Project-URL" && (!matches("?*,*http*://?*", lower(value)) || length(before(',')) > kLongestLabel))
    return "the form is `LABEL, https://...`, with a label of at most 32 characters";
  if (field == "Provides-Extra" && !wheel::is_valid_name(value))
    return "an extra's name has letters and digits, with `-`, `_` or `.` only between them";
  if (field == "Dynamic" && (wheel::find_metadata_field(value) == nullptr ||
                             contains(Strings{"name", "version", "metadata-version"}, lower(value))))
    return "the value must be another field, and not Name, Version or Metadata-Version";
  return "";
}

/// Checks Metadata-Version. Returns true if the fields of that version are known.
bool check_version(const RuleContext& context, const std::string& text, Report& report) {
  if (contains(wheel::metadata_versions(), text)) return true;
  const std::string file = context.package().member("METADATA");
  const std::optional<wheel::Version> version = wheel::Version::parse(text);
  const std::optional<wheel::Version> newest = wheel::Version::parse(wheel::metadata_versions().back());
  if (version && newest && version > newest && version->number(0) == newest->number(0)) {
    report
        .warning(file,
                 fmt::format("cannot check the metadata fields: wheelfix does not know Metadata-Version {}", text),
                 "run `twine check` to see whether PyPI accepts the metadata")
        .of_kind("newer-metadata-version");
  } else {
    report
        .add(context.pypi_rejection_severity(), file,
             text.empty() ? "PyPI will reject the wheel: Metadata-Version is missing"
                          : fmt::format("PyPI will reject the wheel: invalid Metadata-Version `{}`", text),
             kRebuild)
        .of_kind("invalid-metadata-version");
  }
  return false;
}

void check_keys(const RuleContext& context, const std::string& version, Report& report) {
  const auto reject = [&](const std::string& key, const std::string& message, const Hints& hints) {
    if (!report.first(lower(key), "")) return;
    report.add(context.pypi_rejection_severity(), context.package().member("METADATA"), message, hints).about({key});
  };
  std::set<std::string> seen;
  for (const std::string& key : context.package().metadata.keys()) {
    const wheel::MetadataField* field = wheel::find_metadata_field(key);
    if (field == nullptr) {
      reject(key, fmt::format("PyPI will reject the wheel: unknown metadata field `{}`", key),
             "remove the field with `--remove-metadata`");
    } else if (wheel::Version::parse(field->first_version) > wheel::Version::parse(version)) {
      reject(key,
             fmt::format("PyPI will reject the wheel: `{}` requires Metadata-Version {}, but the version is {}", key,
                         field->first_version, version),
             kRebuild);
    } else if (!seen.insert(lower(key)).second && field->is_single) {
      reject(key, fmt::format("PyPI will reject the wheel: duplicate metadata field `{}`", key),
             "keep only one occurrence of the field");
    }
  }
  if (seen.contains("license") && seen.contains("license-expression"))
    reject("License", "PyPI will reject the wheel: both `License` and `License-Expression` are set",
           "remove the `License` field");
}

void check_entry_points(const RuleContext& context, Report& report) {
  const tree::FilePtr file = context.tree().find(context.package().member("entry_points.txt"));
  if (!file) return;
  with_context(file->name(), [&] { limits::kMetadata.enforce(file->size()); });
  for (const std::string& problem : python::entry_point_errors(text_of(file->content())))
    report.error(file->name(), problem, "correct the entry points in the project's configuration")
        .of_kind("entry-point");
}

}  // namespace

void check_metadata_fields(const RuleContext& context, Report& report) {
  const wheel::Package& package = context.package();
  for (const auto& [name, headers] : {std::pair{"METADATA", &package.metadata}, {"WHEEL", &package.wheel}}) {
    if (!headers->has_byte_order_mark()) continue;
    report
        .error(package.member(name), "starts with a byte-order mark, so installers cannot read its fields",
               "save the file as UTF-8 without a byte-order mark")
        .of_kind("byte-order-mark");
  }
  const std::string version = package.metadata.get("Metadata-Version");
  if (check_version(context, version, report)) check_keys(context, version, report);
  if (const std::string bound = package.metadata.get("Requires-Python"); !wheel::parse_specifier(bound)) {
    report
        .error(package.member("METADATA"), fmt::format("invalid version specifier in `Requires-Python: {}`", bound),
               "use a valid specifier, such as `>=3.9, <4`")
        .with_note("uv and PyPI reject the wheel, and pip ignores the field")
        .about({bound});
  }
  check_entry_points(context, report);
}

void check_metadata_values(const RuleContext& context, Report& report) {
  for (const char* field : {"Summary", "Description-Content-Type", "Project-URL", "Provides-Extra", "Dynamic"}) {
    for (const std::string& value : context.package().metadata.all(field)) {
      const std::string reason = why_invalid(field, value);
      if (reason.empty()) continue;
      report
          .add(context.pypi_rejection_severity(), context.package().member("METADATA"),
               fmt::format("PyPI will reject the wheel: invalid `{}: {}`", field, value),
               "correct it in the project's configuration, or with `--remove-metadata` and `--set-metadata`")
          .with_note(reason)
          .about({field, value});
    }
  }
}

}  // namespace wheelfix::check

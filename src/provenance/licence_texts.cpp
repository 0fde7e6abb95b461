#include "wheelfix/provenance/licence_texts.hpp"

#include <fmt/format.h>
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/limits.hpp"
#include "wheelfix/wheel/cursor.hpp"

namespace wheelfix::provenance {
namespace {

/// True for a conventional name such as `LICENSE` or `NOTICE.txt`, with no other prefix or suffix.
bool has_plain_name(const std::string& path) {
  const std::string name = lower(base_name(path));
  const std::size_t dot = std::min(name.find('.'), name.size());
  return contains(Strings{"", ".txt", ".md", ".rst", ".html", ".htm", ".rtf", ".pdf"}, name.substr(dot)) &&
         contains(Strings{"license", "licence", "licenses", "licences", "copying", "copyright", "notice", "notices",
                          "eula", "thirdpartynotices"},
                  join(split_nonempty(name.substr(0, dot), "-_"), ""));
}

/// Converts `text` to lower case and collapses its whitespace.
std::string normalised(std::string_view text) { return lower(join(split_nonempty(text, " \t\r\n"), " ")); }

bool has_any(const std::string& text, const Strings& phrases) {
  return std::ranges::any_of(phrases, [&](const std::string& phrase) { return has(text, lower(phrase)); });
}

bool is_named_as_document(const std::string& path) {
  const std::string name = lower(base_name(path));
  return !has(name, ".") || matches_any({"*.txt", "*.md", "*.rst", "*.html"}, name);
}

/// Build tools declare every file that matches `LICEN[CS]E*` or `COPYING*`, so a package may list a key as its licence.
/// A file is accepted if it is text, and has either a usual name, a name that no such glob matches, or a licence's
/// wording.
bool is_licence_text(const std::string& name, const Content& content) {
  const std::string file_name = lower(base_name(name));
  if (has_plain_name(name) && (file_name.ends_with(".pdf") || file_name.ends_with(".rtf"))) return true;
  const std::string start(as_text(content.open()->read({0, std::min(content.size(), 64 * kKiB)})));
  if (has(start, {"\0", 1}) || has(start, "PRIVATE KEY-----")) return false;
  if (has_plain_name(name)) return true;
  if (!is_named_as_document(name))
    return has_any(normalised(start), {"warrant", "licensed under", "public domain", "general public license"});
  return !matches_any({"licen[cs]e*", "copying*", "notice*"}, file_name) ||
         has_any(normalised(start), {"warrant", "copyright", "permission", "redistribut", "public domain", "terms"});
}

/// Adds the shared licences that `text` refers to. Debian keeps common licences in one directory, and a package's
/// `copyright` file only refers to them.
void add_common_licences(LicenceTexts& found, const std::string& path, const std::string& text) {
  constexpr std::string_view kPointer = "/usr/share/common-licenses/";
  const std::size_t documentation = path.rfind("/usr/share/doc/");
  const std::string root = documentation == std::string::npos ? "" : path.substr(0, documentation);
  for (std::size_t at = text.find(kPointer); at != std::string::npos; at = text.find(kPointer, at + 1)) {
    wheel::Cursor cursor(std::string_view(text).substr(at + kPointer.size()));
    const std::string_view names = cursor.take("{") ? cursor.take_until("}\n") : cursor.take_while(wheel::kNameLetters);
    for (std::string name : split_nonempty(names, ", ")) {
      while (name.ends_with('.')) name.pop_back();
      if (name.empty() || has(name, "/")) continue;
      const std::string shared = fmt::format("{}{}{}", root, kPointer, name);
      const std::string terms = real_path(shared).starts_with(root + "/") ? read_text_or_empty(shared) : "";
      if (terms.empty()) {
        add_once(found.missing, shared);
      } else {
        found.add("common-licenses/" + name, {content_of(terms), shared});
      }
    }
  }
}

/// True if the file has the wording of a public licence and names the vendor. The check is needed because a file next
/// to a library may be another project's `LICENSE`, or a signed contract.
bool is_vendor_licence(const std::string& path, const gpu::VendorLibrary& vendor) {
  static const Strings kPublicLicences{"license agreement for nvidia software development kits",
                                       "nvidia software license agreement",
                                       "intel simplified software license",
                                       "intel end user license agreement for developer tools",
                                       "permission is hereby granted, free of charge",
                                       "redistribution and use in source and binary forms",
                                       "apache license",
                                       "general public license"};
  const std::string text = normalised(read_text_or_empty(path));
  return has_any(text, kPublicLicences) &&
         has_any(text, vendor.licensors.empty() ? Strings{vendor.product} : vendor.licensors);
}

/// Returns the documentation directories under `root` that are named after the product or the library.
Strings documentation_of(const std::string& root, const std::string& path, const std::string& product) {
  const std::string stem = lower(base_name(path).substr(0, base_name(path).find('.')));
  Strings directories;
  for (const std::string& top : {root + "/share/doc", root + "/share/licenses"}) {
    for (const std::string& name : list_directory(top)) {
      if (name == lower(product) || name == stem || matches_any({stem + "[0-9]*", stem + "-[0-9]*"}, name))
        directories.push_back(join_path(top, name));
    }
  }
  return directories;
}

}  // namespace

void LicenceTexts::add(const std::string& name, const Text& text) {
  if (is_licence_text(name, text.content)) texts.emplace(name, text);
}

void LicenceTexts::add_file(const std::string& name, const std::string& path, const std::string& root) {
  if (is_directory(path)) return;
  const std::string text = is_file(path) && real_path(path).starts_with(root + "/") ? read_text_or_empty(path) : "";
  if (text.empty()) return add_once(missing, path);
  // A symlink with a conventional name may resolve to a file that is not a licence.
  if (!is_licence_text(real_path(path), content_of(text))) return;
  add(name, {content_of(text), path});
  add_common_licences(*this, path, text);
}

bool is_named_as_licence(const std::string& path) {
  const std::string name = base_name(path);
  const bool is_variant =
      matches_any({"LICEN[CS]E[-._]*", "COPYING?*", "*[-_]LICEN[CS]E", "*[-_]LICEN[CS]E.*"}, name) &&
      !matches_any({"*.py*", "*.[ch]", "*.[ch]pp", "*.so", "*.so.*", "*.json", "*.bin"}, name);
  return has_plain_name(name) || is_variant;
}

LicenceTexts find_nearby_licences(const std::string& path, const gpu::VendorLibrary& vendor) {
  const std::string directory = directory_of(path);
  const std::string root = has(path, "/targets/") ? path.substr(0, path.rfind("/targets/")) : directory_of(directory);
  Strings directories{directory};
  if (base_name(directory).starts_with("lib")) directories.push_back(root);
  const Strings documentation = documentation_of(root, path, vendor.product);
  extend(directories, documentation);

  LicenceTexts found;
  for (const std::string& candidate : directories) {
    if (!found.texts.empty()) break;
    for (const std::string& name : list_directory(candidate)) {
      const std::string file = join_path(candidate, name);
      const bool is_named = has_plain_name(name) || (is_named_as_licence(name) && is_named_as_document(name));
      if (contains(vendor.licence_files, name) ||
          (is_named && (contains(documentation, candidate) || is_vendor_licence(file, vendor))))
        found.add_file(name, file);
    }
  }
  return found;
}

}  // namespace wheelfix::provenance

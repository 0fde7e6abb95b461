#include "wheelfix/provenance/licence_texts.hpp"

#include <fmt/format.h>
#include "wheelfix/io/file.hpp"
#include "wheelfix/wheel/cursor.hpp"

namespace wheelfix::provenance {
namespace {

/// Build tools declare whatever matches `LICEN[CS]E*`, so even a package's word does not hold for these.
bool is_named_as_key(const std::string& path) {
  const Strings parts = words(lower(base_name(path)), "._- ");
  const auto is_telling = [](const std::string& it) {
    return contains(Strings{"key", "keys", "lic", "dat", "pem", "token", "secret", "serial"}, it);
  };
  return std::ranges::any_of(parts, is_telling) || matches("licen[cs]ekey*", lower(base_name(path)));
}

/// One of the usual names, with nothing added to it.
bool has_plain_name(const std::string& path) {
  const std::string name = lower(base_name(path));
  const std::size_t dot = std::min(name.find('.'), name.size());
  return contains(Strings{"", ".txt", ".md", ".rst", ".html", ".htm", ".rtf", ".pdf"}, name.substr(dot)) &&
         contains(Strings{"license", "licence", "licenses", "licences", "copying", "copyright", "notice", "notices",
                          "eula", "thirdpartynotices"},
                  join(words(name.substr(0, dot), "-_"), ""));
}

/// Debian keeps the common licences in one directory, and a package's `copyright` only points there.
void add_common_licences(LicenceTexts& found, const std::string& path, const std::string& text) {
  constexpr std::string_view kPointer = "/usr/share/common-licenses/";
  const std::size_t documentation = path.rfind("/usr/share/doc/");
  const std::string root = documentation == std::string::npos ? "" : path.substr(0, documentation);
  for (std::size_t at = text.find(kPointer); at != std::string::npos; at = text.find(kPointer, at + 1)) {
    wheel::Cursor cursor(std::string_view(text).substr(at + kPointer.size()));
    const std::string_view names = cursor.take("{") ? cursor.take_until("}\n") : cursor.take_while(wheel::kNameLetters);
    for (std::string name : words(names, ", ")) {
      while (name.ends_with('.')) name.pop_back();
      if (name.empty() || has(name, "/")) continue;
      const std::string shared = fmt::format("{}{}{}", root, kPointer, name);
      const std::string terms = real_path(shared).starts_with(root + "/") ? text_if_any(shared) : "";
      if (terms.empty()) {
        add_once(found.missing, shared);
      } else {
        found.add("common-licenses/" + name, {content_of(terms), shared});
      }
    }
  }
}

/// Anyone's `LICENSE` may lie near a library. It is the vendor's if it reads as terms, and names the vendor.
bool is_vendors_licence(const std::string& path, const gpu::VendorLibrary& vendor) {
  if (contains(vendor.licence_files, base_name(path))) return true;
  if (!is_named_as_licence(path)) return false;
  const std::string text = lower(join(words(text_if_any(path), " \t\r\n"), " "));
  const auto is_named = [&](const std::string& it) { return has(text, lower(it)); };
  return has(text, "warrant") &&
         (vendor.licensors.empty() ? is_named(vendor.product) : std::ranges::any_of(vendor.licensors, is_named));
}

/// The directories of a prefix's documentation that are named after the product or the library.
Strings documentation_of(const std::string& root, const std::string& path, const std::string& product) {
  const std::string stem = lower(base_name(path).substr(0, base_name(path).find('.')));
  Strings places;
  for (const std::string& top : {root + "/share/doc", root + "/share/licenses"}) {
    for (const std::string& name : list_directory(top)) {
      if (name == lower(product) || name == stem || matches_any({stem + "[0-9]*", stem + "-[0-9]*"}, name))
        places.push_back(join_path(top, name));
    }
  }
  return places;
}

}  // namespace

void LicenceTexts::add(const std::string& name, const Text& text) {
  if (!is_named_as_key(name)) texts.emplace(name, text);
}

void LicenceTexts::add_file(const std::string& name, const std::string& path, const std::string& root) {
  if (is_directory(path) || is_named_as_key(real_path(path))) return;
  const std::string text = is_file(path) && real_path(path).starts_with(root + "/") ? text_if_any(path) : "";
  if (text.empty()) return add_once(missing, path);
  add(name, {content_of(text), path});
  add_common_licences(*this, path, text);
}

bool is_named_as_licence(const std::string& path) {
  const std::string name = base_name(path);
  const bool is_variant =
      matches_any({"LICEN[CS]E[-._]*", "COPYING?*", "*[-_]LICEN[CS]E", "*[-_]LICEN[CS]E.*"}, name) &&
      !matches_any({"*.py*", "*.[ch]", "*.[ch]pp", "*.so", "*.so.*", "*.json", "*.bin"}, name);
  return (has_plain_name(name) || is_variant) && !is_named_as_key(name);
}

LicenceTexts find_nearby_licences(const std::string& path, const gpu::VendorLibrary& vendor) {
  const std::string directory = directory_of(path);
  const std::string root = has(path, "/targets/") ? path.substr(0, path.rfind("/targets/")) : directory_of(directory);
  Strings places{directory};
  if (base_name(directory).starts_with("lib")) places.push_back(root);
  const Strings documentation = documentation_of(root, path, vendor.product);
  extend(places, documentation);

  LicenceTexts found;
  for (const std::string& place : places) {
    if (!found.texts.empty()) break;
    for (const std::string& name : list_directory(place)) {
      const std::string file = join_path(place, name);
      if (contains(documentation, place) ? is_named_as_licence(name) : is_vendors_licence(file, vendor))
        found.add_file(name, file);
    }
  }
  return found;
}

}  // namespace wheelfix::provenance

// Finds the references that executables and libraries make to other files.
#include "resolve/reference_search.hpp"
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/tree/mentions.hpp"

namespace wheelfix::resolve {
namespace {

void scan_needed(ReferenceSearch& search, const Library& library) {
  for (const std::string& entry : library.linkage().needed) {
    const std::string name = base_name(entry);
    // If another copy remains, only the loader simulation can determine which one is loaded.
    if (search.has_other_library(name)) continue;
    for (const InstalledFile* file : search.libraries_named(name)) {
      if (base_name(file->name()) == name || file->file->elf_info()->linkage.soname == name)
        search.add(*file, {.how = ReferenceKind::needed, .by = library.name, .is_certain = true, .detail = entry});
    }
  }
}

void scan_vendor_library(ReferenceSearch& search, const Library& library, const gpu::VendorLibrary& vendor) {
  for (const auto& [glob, need] : companion_patterns(library, search.catalogue)) {
    for (const InstalledFile* file : search.libraries) {
      const std::string name = base_name(file->name());
      const std::string soname = file->file->elf_info()->linkage.soname.value_or(name);
      if (!matches(glob, name) || search.has_other_library(soname)) continue;
      search.add(*file, {.how = ReferenceKind::companion, .by = library.name, .is_certain = need == Need::companion});
    }
  }
  for (const std::string& data : vendor.data) {
    const std::string top = join_path(library.directory(), data);
    for (const InstalledFile& file : search.files) {
      if ((file.location() + "/").starts_with(top + "/"))
        search.add(file, {.how = ReferenceKind::data, .by = library.name});
    }
  }
}

void scan_library_names(ReferenceSearch& search, const Library& library) {
  tree::MentionScanner scanner(tree::MentionScanner::Names::partial);
  const Content& content = library.file->content();
  content.open()->stream({0, content.size()}, [&](ByteView piece) { scanner.feed(piece); });
  const Strings mentioned = scanner.names();
  const Strings& unlisted = library.file->body().unlisted;
  for (const std::string& name : mentioned) {
    // One occurrence is the DT_NEEDED string, which stays in the string table even after the entry is removed.
    const bool is_in_table = contains(library.linkage().needed, name) || contains(unlisted, name);
    if ((is_in_table && std::ranges::count(mentioned, name) == 1) || name == library.linkage().soname) continue;
    for (const InstalledFile* file : search.libraries_named(name))
      search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
  }
}

/// Calls `visit` with each C string that could be a name or a path.
void for_each_string(const Content& content, const std::function<void(const std::string&)>& visit) {
  constexpr std::size_t kShortest = 4;
  constexpr std::size_t kLongest = 256;
  std::string text;
  content.open()->stream({0, content.size()}, [&](ByteView piece) {
    for (const char letter : as_text(piece)) {
      if (letter > ' ' && letter <= '~' && text.size() < kLongest) {
        text += letter;
        continue;
      }
      if (letter == '\0' && text.size() >= kShortest) visit(text);
      text.clear();
    }
  });
}

/// Adds the references from a library's strings to modules, by dotted name, and to the executables and data files of
/// its own distribution.
void scan_other_names(ReferenceSearch& search, const Library& library) {
  // Source file names appear in assertions and tracebacks, so they do not count as references.
  static const Strings kSources{"*.h", "*.hpp", "*.cuh", "*.c", "*.cc", "*.cpp", "*.cu", "*.py", "*.pyx", "*.px[di]"};
  for_each_string(library.file->content(), [&](const std::string& text) {
    for (const InstalledFile* file : search.files_of_module(text))
      search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
    for (const InstalledFile* file : search.files_named(base_name(text))) {
      if (file->distribution->name == library.distribution && !is_library_name(text) && !matches_any(kSources, text))
        search.add(*file, {.how = ReferenceKind::elf_string, .by = library.name});
    }
  });
}

bool imports_modules(const Library& library) {
  return std::ranges::any_of(library.elf_info().imports,
                             [](const elf::Import& import) { return import.name.starts_with("PyImport_"); });
}

}  // namespace

void scan_elf_files(ReferenceSearch& search, Workers& workers) {
  // Larger files are mostly GPU code, and scanning all of their strings would take many seconds.
  constexpr std::uint64_t kLargestForStrings = 32 * kMiB;
  const std::vector<LibraryPtr>& libraries = search.installation.own();
  const bool has_other_files = search.libraries.size() < search.files.size();
  workers.for_each(libraries.size(), [&](std::size_t i) {
    const Library& library = *libraries[i];
    scan_needed(search, library);
    if (elf::is_stub(library.elf_info())) return;
    if (const gpu::VendorLibrary* vendor = search.catalogue.vendor(library.name))
      scan_vendor_library(search, library, *vendor);
    if (!search.libraries.empty()) scan_library_names(search, library);
    const bool is_related = search.concerns(search.installation.distribution_of(library));
    const bool may_name_file = has_other_files && is_related && library.file->size() <= kLargestForStrings;
    if (may_name_file || (search.has_modules && imports_modules(library))) scan_other_names(search, library);
  });
}

}  // namespace wheelfix::resolve

// The references that programs and libraries make.
#include "wheelfix/elf/stub.hpp"
#include "wheelfix/python/names.hpp"
#include "wheelfix/resolve/inquiry.hpp"
#include "wheelfix/resolve/loader.hpp"
#include "wheelfix/tree/mentions.hpp"

namespace wheelfix::resolve {
namespace {

void ask_needs(Inquiry& inquiry, const Library& library) {
  for (const std::string& entry : library.linkage().needed) {
    const std::string name = base_name(entry);
    // Which of several copies it loads is for the loader to say.
    if (inquiry.has_other_library(name)) continue;
    for (const InstalledFile* it : inquiry.libraries_called(name)) {
      if (base_name(it->name()) == name || it->file->facts()->linkage.soname == name)
        inquiry.add(*it, {.how = How::needed, .by = library.name, .is_sure = true, .detail = entry});
    }
  }
}

void ask_vendor(Inquiry& inquiry, const Library& library, const gpu::VendorLibrary& vendor) {
  for (const auto& [glob, need] : companion_patterns(library, inquiry.catalogue)) {
    for (const InstalledFile* it : inquiry.libraries) {
      const std::string name = base_name(it->name());
      const std::string soname = it->file->facts()->linkage.soname.value_or(name);
      if (!matches(glob, name) || inquiry.has_other_library(soname)) continue;
      inquiry.add(*it, {.how = How::companion, .by = library.name, .is_sure = need == Need::companion});
    }
  }
  for (const std::string& data : vendor.data) {
    const std::string top = join_path(library.directory(), data);
    for (const InstalledFile& it : inquiry.files) {
      if ((it.location() + "/").starts_with(top + "/")) inquiry.add(it, {.how = How::data, .by = library.name});
    }
  }
}

void ask_library_names(Inquiry& inquiry, const Library& library) {
  tree::MentionScanner scanner(tree::MentionScanner::Names::partial);
  const Content& content = library.file->content();
  content.open()->stream({0, content.size()}, [&](ByteView piece) { scanner.feed(piece); });
  const Strings mentioned = scanner.names();
  const Strings& unlisted = library.file->body().unlisted;
  for (const std::string& name : mentioned) {
    // The dynamic table accounts for one occurrence, and leaves it behind when the entry goes.
    const bool is_in_table = contains(library.linkage().needed, name) || contains(unlisted, name);
    if ((is_in_table && std::ranges::count(mentioned, name) == 1) || name == library.linkage().soname) continue;
    for (const InstalledFile* it : inquiry.libraries_called(name))
      inquiry.add(*it, {.how = How::elf_string, .by = library.name});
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

/// Modules by their dotted names, and the programs and data of its own distribution.
void ask_other_names(Inquiry& inquiry, const Library& library) {
  // Assertions and tracebacks name these.
  static const Strings kSources{"*.h", "*.hpp", "*.cuh", "*.c", "*.cc", "*.cpp", "*.cu", "*.py", "*.pyx", "*.px[di]"};
  for_each_string(library.file->content(), [&](const std::string& text) {
    for (const InstalledFile* it : inquiry.modules_called(text))
      inquiry.add(*it, {.how = How::elf_string, .by = library.name});
    for (const InstalledFile* it : inquiry.called(base_name(text))) {
      if (it->distribution->name == library.distribution && !has(text, ".so") && !matches_any(kSources, text))
        inquiry.add(*it, {.how = How::elf_string, .by = library.name});
    }
  });
}

bool imports_modules(const Library& library) {
  return std::ranges::any_of(library.facts().imports,
                             [](const elf::Import& it) { return it.name.starts_with("PyImport_"); });
}

}  // namespace

void ask_elf_files(Inquiry& inquiry, Workers& workers) {
  // Larger files are mostly device code, and looking at each of their strings would take many seconds.
  constexpr std::uint64_t kLargestForStrings = 32 * kMiB;
  const std::vector<LibraryPtr>& libraries = inquiry.installation.own();
  const bool has_other_files = inquiry.libraries.size() < inquiry.files.size();
  workers.for_each(libraries.size(), [&](std::size_t i) {
    const Library& library = *libraries[i];
    ask_needs(inquiry, library);
    if (elf::is_stub(library.facts())) return;
    if (const gpu::VendorLibrary* vendor = inquiry.catalogue.vendor(library.name))
      ask_vendor(inquiry, library, *vendor);
    if (!inquiry.libraries.empty()) ask_library_names(inquiry, library);
    const bool is_related = inquiry.concerns(*inquiry.installation.distribution(library.distribution));
    const bool may_name_file = has_other_files && is_related && library.file->size() <= kLargestForStrings;
    if (may_name_file || (inquiry.has_modules && imports_modules(library))) ask_other_names(inquiry, library);
  });
}

}  // namespace wheelfix::resolve

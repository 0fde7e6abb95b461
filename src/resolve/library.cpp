#include "wheelfix/resolve/library.hpp"
#include "wheelfix/python/names.hpp"

namespace wheelfix::resolve {

bool Library::is_extension_module() const {
  const std::string stem = python::init_name_of(location);
  const auto defined = [&](const char* prefix) { return facts().exports.provides(prefix + stem); };
  return std::ranges::any_of(std::initializer_list<const char*>{"PyInit_", "PyModExport_", "init", "_cffi_pypyinit_"},
                             defined);
}

tree::FilePtr stand_in(const std::string& name, const elf::Linkage& linkage) {
  const elf::Facts facts{.machine = {}, .dynamic = true, .linkage = linkage};
  return tree::make_file({name}, {{}, std::make_shared<elf::Facts>(facts)});
}

std::string expand_origin(const std::string& text, const std::string& directory) {
  return replace_all(replace_all(text, "${ORIGIN}", "$ORIGIN"), "$ORIGIN", directory);
}

bool is_origin_relative(std::string_view entry) {
  return entry.starts_with("$ORIGIN") || entry.starts_with("${ORIGIN}");
}

bool is_stub(const std::string& path) { return has("/" + path, "/stubs/"); }

}  // namespace wheelfix::resolve

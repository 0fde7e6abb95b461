#include "wheelfix/resolve/answer.hpp"

#include <fmt/format.h>
#include <array>

namespace wheelfix::resolve {

std::string_view name_of(DependencyKind kind) {
  constexpr std::array kNames{"driver",   "excluded", "interpreter", "linked", "in the wheel",
                              "platform", "host",     "vendor",      "other",  "missing"};
  return kNames.at(static_cast<std::size_t>(kind));
}

std::string Reason::text() const {
  switch (kind) {
    case Kind::none:
    case Kind::search_path:
    case Kind::environment:
      break;
    case Kind::named_by_path:
      return "named by its path";
    case Kind::loader_cache:
      return "the loader's cache";
    case Kind::system_directory:
      return "a system directory";
    case Kind::already_loaded:
      return "already loaded";
    case Kind::at_start:
      return "loaded from the start, by " + detail;
    case Kind::imported:
      return "loaded by importing " + detail;
    case Kind::preloaded:
      return "preloaded on import";
    case Kind::named_in_python:
      return fmt::format("named in the Python code of {}", detail);
    case Kind::declared_preloaded:
      return fmt::format("matches `--preloaded {}`", detail);
    case Kind::own_module:
      return "a module of the package, which is loaded by import";
    case Kind::no_default_lib:
      return "DF_1_NODEFLIB forbids a search of the system's directories";
    case Kind::origin_in_name:
      return "only glibc expands `$ORIGIN` in a needed name";
    case Kind::pinned:
      return "loaded by the wheel's own files";
    case Kind::not_a_library:
      return fmt::format("the loader stops at `{}`, which is not a sound library", detail);
    case Kind::driver:
      return "comes with the GPU driver";
    case Kind::excluded:
      return fmt::format("matches `--exclude {}`", detail);
    case Kind::interpreter:
      return "comes with Python";
    case Kind::platform:
      return "every system has it";
    case Kind::user_provided:
      return "must be the machine's own";
    case Kind::by_file_name:
      return "found by its file name";
    case Kind::by_soname:
      return "found by its SONAME";
    case Kind::from_option:
      return "--from " + detail;
    case Kind::beside_owner:
      return "beside " + detail;
    case Kind::supplied:
      return "supplied by " + detail;
    case Kind::left_to:
      return "left to " + detail;
    case Kind::not_linked:
      return "not among the wheels of `--link nvidia`";
  }
  return detail;
}

}  // namespace wheelfix::resolve

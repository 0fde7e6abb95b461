// The loaders' search rules, on wheels in memory. test/e2e/test_resolver.py compares the same model with the real ones.
#include "support/checks.hpp"
#include "support/trees.hpp"

namespace wheelfix::test {
namespace {

using policy::Libc;

/// ext depends on a, which depends on b. Only ext has an RPATH or RUNPATH.
tree::Tree chain(const elf::Linkage& path, const elf::Linkage& of_a = {}) {
  return wheel_of({library("p/ext.so", {.needed = {"liba.so"}, .rpath = path.rpath, .runpath = path.runpath}),
                   library("p/lib/liba.so", {.needed = {"libb.so"}, .runpath = of_a.runpath}),
                   library("p/lib/libb.so")});
}

Strings both() { return {"p/lib/liba.so", "p/lib/libb.so"}; }
Strings first_only() { return {"p/lib/liba.so", "?libb.so"}; }

TEST_CASE("on glibc, dependencies inherit DT_RPATH but not DT_RUNPATH") {
  CHECK(Installed(chain({.rpath = "$ORIGIN/lib"})).loaded_by("p/ext.so") == both());
  CHECK(Installed(chain({.runpath = "$ORIGIN/lib"})).loaded_by("p/ext.so") == first_only());
  CHECK(Installed(chain({.rpath = "$ORIGIN/lib"}, {.runpath = "/none"})).loaded_by("p/ext.so") == first_only());
}

TEST_CASE("on musl they inherit both, and Android reads only a file's own DT_RUNPATH") {
  CHECK(Installed(chain({.runpath = "$ORIGIN/lib"}), {}, Libc::musl).loaded_by("p/ext.so") == both());
  CHECK(Installed(chain({.runpath = "$ORIGIN/lib"}), {}, Libc::android).loaded_by("p/ext.so") == first_only());
  CHECK(Installed(chain({.rpath = "$ORIGIN/lib"}), {}, Libc::android).loaded_by("p/ext.so") == Strings{"?liba.so"});
}

TEST_CASE("a loaded library satisfies later dependencies on it") {
  const Installed wheel(wheel_of({library("p/ext.so", {.needed = {"liba.so", "libb.so"}, .runpath = "$ORIGIN/lib"}),
                                  library("p/lib/liba.so", {.needed = {"libb.so"}}), library("p/lib/libb.so")}));
  CHECK(wheel.loaded_by("p/ext.so") == both());
  const std::vector<resolve::Edge>& edges = wheel.graph.loads().at(0).edges;
  CHECK(edges.front().reason->kind == resolve::Reason::Kind::search_path);
  CHECK(edges.back().reason->kind == resolve::Reason::Kind::already_loaded);
}

TEST_CASE("each top-level binary gets the copy that its own RPATH resolves to") {
  const auto root = [](const std::string& at) {
    return library(at + "/ext.so", {.needed = {"libshared.so"}, .rpath = "$ORIGIN:$ORIGIN/.."});
  };
  const Installed wheel(wheel_of({root("p/cpu"), root("p/gpu"), library("p/libshared.so", {.needed = {"libback.so"}}),
                                  library("p/cpu/libback.so"), library("p/gpu/libback.so")}));
  CHECK(wheel.loaded_by("p/cpu/ext.so") == Strings{"p/libshared.so", "p/cpu/libback.so"});
  CHECK(wheel.loaded_by("p/gpu/ext.so") == Strings{"p/libshared.so", "p/gpu/libback.so"});
}

TEST_CASE("a path does not resolve through a directory that does not exist") {
  CHECK(Installed(chain({.rpath = "$ORIGIN/lib/../lib"})).loaded_by("p/ext.so") == both());
  CHECK(Installed(chain({.rpath = "$ORIGIN/none/../lib"})).loaded_by("p/ext.so") == Strings{"?liba.so"});
}

TEST_CASE("another package's library is found at its installed location") {
  const tree::Tree wheel = wheel_of({library("p/ext.so", {.needed = {"liba.so"}, .runpath = "$ORIGIN/../q"})});
  const tree::Tree other = wheel_of({library("other-1.0.data/platlib/q/liba.so")}, "", "other");
  CHECK(Installed(wheel).loaded_by("p/ext.so") == Strings{"?liba.so"});
  CHECK(Installed(wheel, {other}).loaded_by("p/ext.so") == Strings{"other-1.0.data/platlib/q/liba.so"});
}

TEST_CASE("libraries in a cycle that nothing else needs are checked anyway") {
  const Installed wheel(wheel_of({library("p/libb.so", {.needed = {"liba.so", "libgone.so"}, .runpath = "$ORIGIN"}),
                                  library("p/liba.so", {.needed = {"libb.so"}, .runpath = "$ORIGIN"})}));
  CHECK(wheel.loaded_by("p/liba.so") == Strings{"p/libb.so", "p/liba.so", "?libgone.so"});
}

}  // namespace
}  // namespace wheelfix::test

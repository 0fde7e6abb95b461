// The load rules, on wheels in memory.
#include "support/checks.hpp"
#include "support/trees.hpp"

namespace wheelfix::test {
namespace {

/// "SEVERITY RULE FILE" for each finding.
Strings verdict(std::vector<tree::FilePtr> files, const std::string& metadata = "") {
  Strings lines;
  for (const Finding& finding : Installed(wheel_of(std::move(files), metadata)).check())
    lines.push_back(fmt::format("{} {} {}", name_of(finding.severity), name_of(finding.rule), finding.file));
  return lines;
}

tree::FilePtr needing(const std::string& name, const Strings& needed) {
  return library(name, {.needed = needed, .rpath = "$ORIGIN"});
}

TEST_CASE("what the platform, the driver or the wheel has is not reported") {
  CHECK(verdict({needing("p/ext.so", {"libc.so.6", "libcuda.so.1", "liba.so"}), library("p/liba.so")}).empty());
}

TEST_CASE("a missing library is reported once, however many binaries load it") {
  CHECK(verdict({needing("p/one.so", {"liba.so"}), needing("p/two.so", {"liba.so"}),
                 needing("p/liba.so", {"libb.so"})}) == Strings{"error unresolved p/liba.so"});
}

TEST_CASE("a requirement provides a library if an RPATH resolves to it") {
  const tree::FilePtr ext =
      library("p/ext.so", {.needed = {"libcudart.so.12"}, .rpath = "$ORIGIN/../nvidia/cuda_runtime/lib"});
  CHECK(verdict({ext}, "Requires-Dist: nvidia-cuda-runtime-cu12\n").empty());
  CHECK(verdict({ext}) == Strings{"error unresolved p/ext.so"});
}

TEST_CASE("a symbol must be there for every top-level binary, in whichever order they come") {
  const tree::FilePtr middle = importing(needing("p/libmid.so", {"libv.so"}), {"g", "V1", "libv.so"});
  const tree::FilePtr unsupported = exporting(library("p/libv.so"), "other", "V1");
  const tree::FilePtr extra = exporting(library("p/libextra.so"), "g", "V1");
  const tree::FilePtr lucky = needing("p/m.so", {"libmid.so", "libextra.so"});
  CHECK(verdict({middle, unsupported, extra, lucky}).empty());
  for (const char* name : {"p/a.so", "p/z.so"})
    CHECK(verdict({middle, unsupported, extra, lucky, needing(name, {"libmid.so"})}) ==
          Strings{"error symbol p/libmid.so"});
}

TEST_CASE("a version requirement on a library that nothing loads is fatal") {
  CHECK(contains(verdict({importing(library("p/ext.so"), {"g", "V1", "libgone.so", true})}), "error elf p/ext.so"));
}

TEST_CASE("an executable stack, a driver and two CUDA versions are errors") {
  CHECK(verdict({library("p/ext.so", {.stack = elf::Stack::executable})}) == Strings{"error execstack p/ext.so"});
  CHECK(verdict({library("p/libcuda.so.1")}) == Strings{"error driver p/libcuda.so.1"});
  CHECK(verdict({needing("p/ext.so", {"libcudart.so.12", "libcublas.so.13"}), library("p/libcudart.so.12"),
                 library("p/libcublas.so.13")}) == Strings{"error cuda-version p/ext.so"});
}

}  // namespace
}  // namespace wheelfix::test

// Plans for `bundle` and `edit`, from wheels and build hosts in memory.
#include "support/checks.hpp"
#include "support/trees.hpp"
#include "wheelfix/bundle/bundle.hpp"
#include "wheelfix/plan/apply_edits.hpp"

namespace wheelfix::test {
namespace {

plan::Plan bundle(const tree::Tree& wheel, const std::vector<tree::FilePtr>& host,
                  const bundle::Options& options = {}) {
  return bundle::plan_bundle(wheel, {{}}, options, BuildMachine(host).context());
}

tree::Tree needing(const Strings& needed) { return wheel_of({library("p/ext.so", {.needed = needed})}); }

const elf::Linkage& linkage_of(const plan::Plan& plan, const std::string& name) {
  return plan.result().find(name)->elf_info()->linkage;
}

/// The changes to anything but the dist-info directory.
Strings changes_of(const plan::Plan& plan) {
  Strings lines;
  for (const plan::Change& change : plan.changes()) {
    if (!has(change.name, ".dist-info/"))
      lines.push_back(fmt::format("{} {}", name_of(change.action), gpu::unhashed(base_name(change.name))));
  }
  return lines;
}

TEST_CASE("a plan bundles the closure under hashed names, and leaves its input as it was") {
  const tree::Tree wheel = needing({"liba.so", "libc.so.6"});
  const plan::Plan plan = bundle(wheel, {library("/host/liba.so", {.needed = {"libb.so"}}), library("/host/libb.so")});
  CHECK(changes_of(plan) == Strings{"patch ext.so", "add liba.so", "add libb.so"});
  CHECK(linkage_of(plan, "p/ext.so").rpath == "$ORIGIN/../demo.libs");
  const Strings loaded = Installed(plan.result()).loaded_by("p/ext.so");
  REQUIRE(loaded.size() == 2);
  CHECK(matches("demo.libs/libb-????????.so", loaded[1]));
  CHECK(wheel.find("p/ext.so")->elf_info()->linkage.needed == Strings{"liba.so", "libc.so.6"});
  CHECK(bundle(plan.result(), {}).changes().empty());
}

TEST_CASE("a hashed name changes with the dependencies of the library") {
  const auto name_with = [](const Strings& needs_of_b) {
    const plan::Plan plan = bundle(needing({"liba.so"}), {library("/host/liba.so", {.needed = {"libb.so"}}),
                                                          library("/host/libb.so", {.needed = needs_of_b})});
    return linkage_of(plan, "p/ext.so").needed.at(0);
  };
  CHECK(name_with({}) == name_with({}));
  CHECK(name_with({}) != name_with({"libm.so.6"}));
}

TEST_CASE("a vendor file keeps its name and bytes, and its dependencies become direct ones") {
  const tree::FilePtr vendor =
      library("/host/libcusparse.so.12", {.needed = {"libnvJitLink.so.12"}, .runpath = "$ORIGIN"});
  const plan::Plan plan = bundle(needing({"libcusparse.so.12"}), {vendor, library("/host/libnvJitLink.so.12")});
  CHECK(plan.result().find("demo.libs/libcusparse.so.12")->content().is(vendor->content()));
  CHECK(linkage_of(plan, "p/ext.so").needed == Strings{"libcusparse.so.12", "libnvJitLink.so.12"});
}

TEST_CASE("linking adds a path and a requirement, and no file") {
  const plan::Plan plan = bundle(needing({"libcudart.so.12"}), {}, {.link = {"nvidia"}});
  CHECK(changes_of(plan) == Strings{"patch ext.so"});
  CHECK(linkage_of(plan, "p/ext.so").rpath == "$ORIGIN/../nvidia/cuda_runtime/lib");
  CHECK(plan.result().package().metadata.get("Requires-Dist").starts_with("nvidia-cuda-runtime-cu12"));
}

TEST_CASE("a plan is refused if a library is missing, or if its result fails the load rules of `check`") {
  CHECK_REFUSED(bundle(needing({"liba.so"}), {}), "`liba.so`");
  const tree::FilePtr crashing = with_elf_info(library("/host/libcudart.so.12"),
                                               [](elf::ElfInfo& info) { info.faults = {"a segment is misaligned"}; });
  CHECK_REFUSED(bundle(needing({"libcudart.so.12"}), {crashing}), "a segment is misaligned");
}

TEST_CASE("a file can be removed unless it is the copy that loads") {
  const tree::Tree wheel = wheel_of({library("p/ext.so", {.needed = {"libx.so"}, .rpath = "$ORIGIN/b"}),
                                     library("p/a/libx.so"), library("p/b/libx.so")});
  const auto remove = [&](const std::string& name) {
    plan::Edits edits;
    edits.remove_files = {name};
    return plan::plan_edit(wheel, {edits}, BuildMachine().context());
  };
  CHECK(changes_of(remove("p/a/libx.so")) == Strings{"drop libx.so"});
  CHECK_REFUSED(remove("p/b/libx.so"), "`p/ext.so`");
}

}  // namespace
}  // namespace wheelfix::test

#include "wheelfix/elf/image.hpp"
#include "wheelfix/io/scratch.hpp"
#include "wheelfix/plan/apply_edits.hpp"
#include "wheelfix/variants/variants.hpp"

namespace wheelfix::variants {
namespace {

bool has_device_sections(const tree::File& file) {
  const elf::Image image = elf::read_image(*file.content().open());
  return image.section_index(".nv_fatbin") || image.section_index("__nv_relfatbin");
}

/// The glob that matches just this name.
std::string as_glob(std::string name) {
  for (const std::string special : {"\\", "*", "?", "["}) name = replace_all(name, special, "\\" + special);
  return name;
}

/// It keeps its member as its original, so that what does not change is still copied as it was compressed.
tree::FilePtr inflated(const tree::FilePtr& file) {
  Scratch scratch;
  file->content().open()->stream({0, file->size()}, [&](ByteView piece) { scratch.append(piece); });
  tree::Body body = file->body();
  body.content = {file->size(), [copy = scratch.since(0)] { return copy.open(); }, file->content().original()};
  return file->with_body(std::move(body));
}

}  // namespace

tree::Tree with_device_files_at_hand(const tree::Tree& wheel, const plan::Context& context) {
  std::vector<tree::FilePtr> files = wheel.elf_files();
  context.workers.for_each(files.size(), [&](std::size_t i) {
    if (has_device_sections(*files[i])) files[i] = inflated(files[i]);
  });
  return wheel.with(files, {});
}

plan::Plan plan_variant(const tree::Tree& wheel, const Design& design, const Options& options,
                        const plan::Context& context) {
  plan::Edits edits;
  edits.keep_arch = {design.served};
  edits.modify_vendor = options.modify_vendor;
  for (const std::string& name : design.files) edits.only.push_back(as_glob(name));
  const plan::Plan pruned = plan::apply_edits(wheel, {edits}, context).plan;
  plan::Revision claims;
  claims.put_text(wheel, wheel.package().member(wheel::kVariantMember), wheel::with_variant("", design.variant));
  return plan::finished(pruned.revised(claims), {edits}, context);
}

}  // namespace wheelfix::variants

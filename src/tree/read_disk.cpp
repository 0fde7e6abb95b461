#include "wheelfix/tree/read_disk.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix::tree {

FilePtr file_on_disk(const std::string& path, const std::string& name) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0 && !means_absent(errno)) throw system_failure("read", path);
  if (!S_ISREG(status.st_mode)) return nullptr;
  const auto size = static_cast<std::uint64_t>(status.st_size);
  return make_lazy_file({name, status.st_mode, {}, size, size},
                        [path, status] { return examine(content_at(path, status)); });
}

bool is_elf(const OpenFile& file) { return file.size() >= SELFMAG && as_text(file.read({0, SELFMAG})) == ELFMAG; }

Tree read_bare_file(const OpenFilePtr& file) {
  const Content content = content_of(file);
  const elf::ElfInfoPtr elf_info = elf::read_elf_info(content);
  if (!elf_info) throw input_error("not an ELF executable or shared library");
  const Listing listing{file->path(), file->mode(), {}, file->size(), file->size()};
  return {Kind::file, file->path(), {make_file(listing, {content, elf_info})}, {}};
}

}  // namespace wheelfix::tree

// The "read" step: a wheel with every member checked and hashed, and with the facts of its ELF files.
#pragma once

#include <optional>
#include <vector>

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/io/error.hpp"
#include "wheelfix/io/workers.hpp"
#include "wheelfix/policy/platform.hpp"
#include "wheelfix/wheel/package.hpp"
#include "wheelfix/wheel/record.hpp"
#include "wheelfix/zip/item.hpp"

namespace wheelfix::resolve {

struct Member {
  zip::Item item;
  elf::FactsPtr facts{};  ///< of a program or library
  std::string damage{};   ///< why a program or library could not be read
  Strings mentioned{};    ///< the library names among its strings, if they were asked for

  [[nodiscard]] const std::string& name() const { return item.name; }
  /// Whether its name or mode says that it is meant to be loaded, and is not just a sample of an ELF file.
  [[nodiscard]] bool looks_loadable() const;
  /// Its size in the archive that it was read from.
  [[nodiscard]] std::uint64_t compressed_size() const { return zip::member_under(item.content)->entry.data.size; }
};

struct Contents {
  FilePtr file;
  wheel::Package package;
  std::vector<Member> members;  ///< of several with one name, the last
  std::vector<zip::Flaw> flaws;
  std::vector<zip::Flaw> incurable;  ///< flaws that writing the archive afresh would not cure
  std::vector<wheel::RecordFault> record_faults;
  zip::Time newest{};

  [[nodiscard]] const Member* find(const std::string& name) const;
  /// Replaces the member of that name, which keeps its time, or adds one, which takes the newest.
  void put(Member member);
  void put(const std::string& name, Content content);
  /// The members that take the most room in the archive, the largest first.
  [[nodiscard]] std::vector<const Member*> largest(std::size_t count) const;
  [[nodiscard]] bool has_elf() const;
  /// What the tags claim, and where they are silent, what the files show. A `plat` tag comes before both.
  [[nodiscard]] policy::Platform platform(const std::string& plat = "") const;
};

/// Refuses a wheel for macOS or Windows.
void require_linux(const Contents& contents);
Error pure_python();

enum class Mentions : bool { skip, collect };

Contents read_wheel(const FilePtr& file, Workers& workers, Mentions mentions = Mentions::skip);
Member read_member(const FilePtr& file, const zip::Entry& entry, std::uint64_t spacing, Mentions mentions,
                   Progress& progress);

}  // namespace wheelfix::resolve

// A file that is being written, and that a Transaction will put in its place. It has no name for as long as that is
// possible, so that even `kill -9` leaves nothing behind.
#pragma once

#include <memory>
#include <optional>

#include "wheelfix/io/attributes.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/temporary.hpp"

namespace wheelfix {

class Output {
 public:
  /// It takes the owner, mode and attributes of the file that it replaces. A new file gets what the umask leaves of the
  /// rights in `mode`. It goes on with the `nameless` file, if there is one.
  explicit Output(std::string target, std::uint32_t mode = 0666, Descriptor nameless = Descriptor());

  [[nodiscard]] const std::string& target() const { return target_; }
  /// For a file that takes the place of one with another name.
  void take_attributes_of(const std::string& path) { replaced_ = Attributes::of(path); }

  void write(ByteView bytes);
  /// For those who do their own writing instead.
  [[nodiscard]] const Descriptor& descriptor() const { return descriptor_; }
  /// What has been written so far. It stays readable after the commit.
  OpenFilePtr read_back();

  /// Gives it its attributes, and syncs it. Refuses if it cannot have them.
  void finish();
  /// Gives a finished file a temporary name beside its target, unless it has one, and closes it.
  const TemporaryName& name();

 private:
  void flush();

  std::string target_;
  std::uint32_t mode_;
  std::optional<Attributes> replaced_;
  std::unique_ptr<TemporaryName> temporary_;
  Descriptor descriptor_;
  Bytes buffer_;
  std::uint64_t written_ = 0;
};

/// None if the file system has no such files, or they could not be given a name later.
Descriptor nameless_file_in(const std::string& directory);

}  // namespace wheelfix

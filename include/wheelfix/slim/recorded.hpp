// A profile, held against the files that are to be slimmed.
#pragma once

#include "wheelfix/plan/edit_options.hpp"
#include "wheelfix/record/profile.hpp"
#include "wheelfix/resolve/installation.hpp"

namespace wheelfix::slim {

class Recorded {
 public:
  /// Refuses a profile that is of other files.
  Recorded(const record::Profile& profile, const resolve::Installation& installation, const plan::Edits& edits);

  /// Whether the runs could have loaded it: they did, or its distribution was installed for them.
  [[nodiscard]] bool covers(const resolve::Library& library) const;
  /// Null if no run loaded it.
  [[nodiscard]] const record::LibraryUse* use_of(const resolve::Library& library) const;
  /// Also if the machine's copy was called in its place.
  [[nodiscard]] bool is_called(const resolve::Library& library) const;
  [[nodiscard]] const Findings& findings() const { return findings_; }

 private:
  void require_same_releases(const resolve::Installation& installation);
  /// Returns the profile's names that the installation has.
  std::set<std::string> match_libraries(const resolve::Installation& installation);

  const record::Profile& profile_;
  std::map<std::string, const record::LibraryUse*> uses_;
  std::set<std::string> called_outside_;
  Findings findings_;
};

}  // namespace wheelfix::slim

// What `bundle` settles before it looks for any library.
#pragma once

#include "wheelfix/bundle/external_wheels.hpp"
#include "wheelfix/tree/preloader.hpp"

namespace wheelfix::bundle {

/// The location of the bundled libraries. Throws if the options put it outside site-packages.
std::string bundle_directory(const wheel::Package& package, const Options& options);

/// Refuses if no ELF file is for the platform, and tells of those that are for another.
Findings require_files_for(const policy::Platform& platform, const tree::Tree& wheel, Failure failure);

/// Some systems keep purelib apart from platlib, and then no search path leads from one to the other. So the wheel's
/// root becomes platlib, and whatever must stay with it moves there.
plan::Revision gather_in_platlib(const tree::Tree& wheel, const Options& options);

struct DroppedCopies {
  plan::Revision revision;
  Strings include;  ///< what `--include` names, and the dropped libraries that are opened by name
};

/// Drops the wheel's own copies of the libraries that another wheel is to supply.
DroppedCopies drop_linked_copies(const tree::Tree& wheel, const ExternalWheels& external,
                                 const tree::Preloader& preloader, const Options& options,
                                 const gpu::Catalogue& catalogue);

}  // namespace wheelfix::bundle

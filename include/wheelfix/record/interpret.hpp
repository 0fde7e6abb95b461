// From the paths and marks of a run to a profile.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/record/observe.hpp"
#include "wheelfix/record/profile.hpp"

namespace wheelfix::record {

Profile profile_of(const Observation& run, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::record

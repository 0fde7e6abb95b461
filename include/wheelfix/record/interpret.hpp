// Builds a profile from the library paths and symbol marks of a recorded run.
#pragma once

#include "wheelfix/gpu/catalogue.hpp"
#include "wheelfix/record/observe.hpp"
#include "wheelfix/record/profile.hpp"

namespace wheelfix::record {

Profile profile_of(const Observation& run, const gpu::Catalogue& catalogue);

}  // namespace wheelfix::record

// Precompiled, to shorten the build. Each file still includes what it uses.
#include "wheelfix/resolve/load_models.hpp"

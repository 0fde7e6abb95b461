#include "wheelfix/io/limits.hpp"

#include "wheelfix/io/error.hpp"

namespace wheelfix {

void Limit::enforce(std::uint64_t value) const {
  if (value > most) throw input_error("{} {} are over the limit of {}", value, what, most);
}

}  // namespace wheelfix

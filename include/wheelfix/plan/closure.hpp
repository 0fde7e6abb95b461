// All that a wheel's files reach, each file once, with the place that it will have when the wheel is installed.
#pragma once

#include <deque>

#include "wheelfix/plan/classify.hpp"

namespace wheelfix::plan {

struct Part;

struct Use {
  std::string name;
  resolve::Need need;
  resolve::Class kind;
  std::string reason;
  Part* part;  ///< null for what stays outside every wheel
};

struct Part {
  resolve::LibraryPtr library;
  resolve::Class kind;
  std::string location;  ///< for one to be bundled, just the name asked for, until it is placed
  bool vendor = false;
  bool keeps_name = false;
  bool for_program = false;
  bool only_as_plugin = true;  ///< nothing fails if it does not load
  std::vector<Use> uses{};

  [[nodiscard]] bool bundled() const { return kind == resolve::Class::vendor || kind == resolve::Class::other; }
  [[nodiscard]] std::string file_name() const { return base_name(location); }
};

struct Closure {
  std::deque<Part> parts;
  std::vector<Use> included;  ///< what nothing lists, and so is opened by name
};

/// Throws if a library or a required companion cannot be found.
Closure find_closure(const resolve::Site& site, const resolve::Outside& outside, const Strings& include,
                     Classifier& classifier, const Context& context);

/// Gives each part to be bundled its name and its place in `directory`.
void place_bundled(Closure& closure, const std::string& directory, const Strings& keep_name);

}  // namespace wheelfix::plan

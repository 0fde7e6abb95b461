// The environment that is being judged, and the steps that judge it.
#pragma once

#include "wheelfix/doctor/doctor.hpp"

namespace wheelfix::doctor {

/// By the name of the distribution that they are about.
using FindingsByName = std::map<std::string, Findings>;

struct Patient {
  Patient(const tree::Tree& tree, const gpu::Catalogue& known);

  resolve::Installation installation;
  const gpu::Catalogue& catalogue;
  std::map<std::string, const tree::Distribution*> distributions;
  /// The libraries that several distributions list, and the files that one lists and that are gone, with those.
  std::map<std::string, Strings> shared;
  std::map<std::string, Strings> gone;

  [[nodiscard]] const tree::Tree& tree() const { return installation.tree(); }
  /// "torch 2.11.0".
  [[nodiscard]] std::string describe(const std::string& distribution) const;
  /// The command that installs its files again.
  [[nodiscard]] std::string reinstall(const std::string& distribution) const;
};

// remedies.cpp

/// What an installer can do about a finding of the load rules.
struct Remedy {
  std::string cause;  ///< to add to the message; may be empty
  std::string command;
  /// Whether two things that are installed do not fit, rather than something optional being absent.
  bool is_mismatch = false;
};
Remedy find_remedy(const Patient& patient, const Finding& finding, const resolve::Load& load);
/// Whether LD_LIBRARY_PATH led to a library of the machine, though the environment has one of that name.
bool is_captured(const Patient& patient, const resolve::Edge& edge);

// weigh.cpp

/// Whether anything is known to load the roots of a graph.
enum class Use : bool { unknown, by_python };
/// Gives the findings of the load rules to the distributions that they concern, with their remedies.
void weigh(const Patient& patient, const resolve::Graph& graph, const Findings& findings, Use use,
           FindingsByName& into);

// installed_rules.cpp

void check_records(const Patient& patient, FindingsByName& into);
void check_captures(const Patient& patient, const resolve::Graph& graph, FindingsByName& into);
/// The driver's version and `--gpu-arch`, for the files that Python loads.
void check_gpus(const Patient& patient, const resolve::Graph& graph, const check::Options& options, Workers& workers,
                FindingsByName& into);

}  // namespace wheelfix::doctor

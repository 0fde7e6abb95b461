#include "wheelfix/plan/plan.hpp"

#include <array>

#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::plan {

std::string_view name_of(Transform transform) {
  constexpr std::array kNames{"bundle",     "move", "generate", "rewrite", "strip", "prune",
                              "recompress", "edit", "relink",   "stub",    "copy"};
  return kNames.at(static_cast<std::size_t>(transform));
}

std::string_view name_of(Change::Action action) {
  constexpr std::array kNames{"add", "patch", "drop"};
  return kNames.at(static_cast<std::size_t>(action));
}

void SlimmingOutputs::add(const SlimmingOutputs& more) {
  extend(debug_files, more.debug_files);
  archs.insert(more.archs.begin(), more.archs.end());
}

void Revision::put_text(const tree::Tree& tree, const std::string& name, const std::string& text) {
  const tree::FilePtr old = tree.find(name);
  if (!old) {
    put.push_back({tree::text_file(name, text), {Transform::generate}});
  } else if (old->size() != text.size() || text_of(old->content()) != text) {
    put.push_back({old->with_text(text), {Transform::rewrite}});
  }
}

Plan Plan::revised(const Revision& revision) const {
  Plan next = *this;
  for (const std::string& name : revision.dropped) next.touched_.erase(name);
  std::vector<tree::FilePtr> files;
  for (const PlannedFile& planned : revision.put) {
    const std::string& name = planned.file->name();
    if (!result_.find(name) && (wheel::is_unsafe(name) || printable(name) != name)) {
      throw refusal_error("invalid name for a file in a wheel: `{}`", name)
          .with_note("the name must be a printable relative path that stays inside the wheel");
    }
    files.push_back(planned.file);
    PlannedFile& record = next.touched_[name];
    record.file = planned.file;
    for (const Transform transform : planned.transforms) add_once(record.transforms, transform);
    if (planned.source.empty()) continue;
    // A file that moves keeps its history.
    const auto earlier = touched_.find(planned.source);
    const bool has_origin = earlier != touched_.end() && !earlier->second.source.empty();
    record.source = has_origin ? earlier->second.source : planned.source;
  }
  next.result_ = result_.with(files, revision.dropped);
  if (!revision.file_name.empty()) next.result_ = next.result_.with_file_name(revision.file_name);
  extend(next.findings_, revision.findings);
  extend(next.decisions_, revision.decisions);
  next.slimming_outputs_.add(revision.slimming_outputs);
  return next;
}

Plan Plan::followed_by(const Plan& next) const {
  Revision revision{
      .findings = next.findings_, .decisions = next.decisions_, .slimming_outputs = next.slimming_outputs_};
  if (next.result_.is_wheel()) revision.file_name = base_name(next.result_.package().path);
  std::erase_if(revision.findings, [&](const Finding& finding) { return contains(findings_, finding); });
  for (const Change& change : next.changes()) {
    if (change.action == Change::Action::drop) {
      revision.dropped.push_back(change.name);
    } else {
      revision.put.push_back(next.touched_.at(change.name));
    }
  }
  return revised(revision);
}

std::string Plan::name_in_input(const std::string& name) const {
  const auto touched = touched_.find(name);
  const bool has_moved = touched != touched_.end() && contains(touched->second.transforms, Transform::move);
  return has_moved && input_.find(touched->second.source) ? touched->second.source : name;
}

std::map<std::string, std::string> Plan::moves() const {
  std::map<std::string, std::string> moves;
  for (const auto& [name, planned] : touched_) {
    if (const std::string original = name_in_input(name); original != name) moves[original] = name;
  }
  return moves;
}

std::vector<Change> Plan::changes() const {
  std::vector<Change> changes;
  for (const tree::FilePtr& file : result_.files()) {
    const auto touched = touched_.find(file->name());
    if (touched == touched_.end()) continue;
    const Change::Action action = input_.find(file->name()) ? Change::Action::patch : Change::Action::add;
    changes.push_back({action, file->name(), touched->second.transforms, touched->second.source});
  }
  Strings dropped;
  for (const tree::FilePtr& file : input_.files()) {
    if (!result_.find(file->name())) dropped.push_back(file->name());
  }
  std::ranges::sort(dropped);
  for (const std::string& name : dropped) changes.push_back({Change::Action::drop, name});
  return changes;
}

}  // namespace wheelfix::plan

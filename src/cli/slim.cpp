// `slim`: `edit`, with a plan of its own, which tells what each step saves.
#include "wheelfix/slim/slim.hpp"

#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/editor.hpp"

namespace wheelfix::cli {
namespace {

std::string signed_size(std::int64_t bytes) { return (bytes < 0 ? "-" : "") + format_size(std::abs(bytes)); }

Strings savings_as_text(const slim::Slimmed& slimmed) {
  const tree::Tree& input = slimmed.plan.input();
  Strings lines;
  for (const auto& [step, bytes, files] : slimmed.savings) {
    lines.push_back(fmt::format("{:>10}  {:<12}{}", signed_size(bytes), step, counted(files.size(), "file")));
    if (step != "uncalled") continue;
    for (const std::string& name : files)
      lines.push_back(fmt::format("{:>22}  {}", format_size(input.find(name)->size()), base_name(name)));
  }
  const std::uint64_t before = input.size();
  const auto saved = static_cast<std::int64_t>(before - slimmed.plan.result().size());
  const double share = static_cast<double>(saved) / static_cast<double>(std::max<std::uint64_t>(before, 1));
  lines.push_back(
      fmt::format("{:>10}  {:<12}{:.0f}% of {}", signed_size(saved), "in all", share * 100, format_size(before)));
  return lines;
}

Json savings_as_json(const slim::Slimmed& slimmed) {
  Json steps = Json::array();
  for (const auto& [step, bytes, files] : slimmed.savings)
    steps.push_back({{"step", step}, {"bytes", bytes}, {"files", files}});
  return {{"savings", steps}, {"kept", slimmed.kept}};
}

}  // namespace

int run_slim(Session& session) {
  const Options& options = session.options;
  slim::Options asked{options.edits, options.drop};
  asked.edits.strip = true;
  if (!options.profile.empty()) asked.profile = record::read_profile(options.profile);
  const auto plan = [&](const tree::Tree& input, Outcome& outcome) {
    const slim::Slimmed slimmed = slim::plan_slim(input, asked, session.context());
    for (const auto& [name, why] : slimmed.kept)
      session.console.detail(fmt::format("kept {}, though it was not called: {}", name, why));
    outcome.report = savings_as_text(slimmed);
    outcome.more = savings_as_json(slimmed);
    return slimmed.plan;
  };
  const bool drops_bytecode = options.drop.contains(slim::Kind::bytecode);
  return edit_inputs(session, {{asked.edits}, plan, drops_bytecode ? tree::Bytecode::list : tree::Bytecode::skip});
}

}  // namespace wheelfix::cli

#include "wheelfix/io/finding.hpp"

#include <array>

namespace wheelfix {
namespace {

constexpr auto kRuleNames = std::to_array<std::string_view>(
    {"archive",     "record",     "metadata",     "tag",         "module",         "abi3",
     "symlink",     "unresolved", "symbol",       "elf",         "execstack",      "static-tls",
     "driver",      "companion",  "cuda-version", "gpu-arch",    "driver-version", "size",
     "requirement", "torch-abi",  "page-size",    "cxx-runtime", "fast-math",      "executable",
     "rpath",       "unused",     "host",         "duplicate",   "libpython",      "debug-info",
     "licence",     "dlopen",     "stub",         "variant",     "contents",       "interpreter",
     "numpy-abi",   "sanitizer",  "import-order", "compiler",    "import",         "supplier",
     "reference",   "unmatched",  "vendor",       "device-code", "layout",         "hard-link",
     "cache",       "dropped",    "caution",      "preload"});
static_assert(kRuleNames.size() == static_cast<std::size_t>(Rule::preload) + 1, "one name for each rule, in its order");

}  // namespace

std::string_view name_of(Rule rule) { return kRuleNames.at(static_cast<std::size_t>(rule)); }

std::optional<Rule> rule_named(std::string_view name) {
  const auto* const found = std::ranges::find(kRuleNames, name);
  if (found == kRuleNames.end()) return std::nullopt;
  return static_cast<Rule>(found - kRuleNames.begin());
}

Strings rule_names() { return {kRuleNames.begin(), kRuleNames.end()}; }

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"note", "warning", "error"};
  return kNames.at(static_cast<std::size_t>(severity));
}

Finding& Finding::with_note(std::string reason) {
  if (!reason.empty()) notes.push_back(std::move(reason));
  return *this;
}

Finding& Finding::only_if_verbose() {
  is_verbose = true;
  return *this;
}

Finding& Finding::about(const Strings& more) {
  extend(subjects, more);
  return *this;
}

Finding& Finding::of_kind(const std::string& word) {
  kind = word;
  return about({word});
}

Finding& Finding::about_symbols(const Strings& names) {
  symbols = names;
  return about(names);
}

Finding warning(Rule rule, std::string message, Hints hints) {
  return {rule, Severity::warning, "", std::move(message), std::move(hints)};
}

Finding note(Rule rule, std::string message, Hints hints) {
  return {rule, Severity::note, "", std::move(message), std::move(hints)};
}

void add_for_file(Findings& findings, const std::string& file, const Findings& more) {
  for (const Finding& finding : more) findings.emplace_back(finding).file = file;
}

}  // namespace wheelfix

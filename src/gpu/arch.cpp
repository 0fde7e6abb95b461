#include "wheelfix/gpu/arch.hpp"

#include <map>

#include "wheelfix/io/error.hpp"

namespace wheelfix::gpu {
namespace {

bool amd_serves(const std::string& code, const std::string& gpu) {
  static const std::map<std::string, std::string> kGeneric{{"gfx9-generic", "gfx90[02469c]"},
                                                           {"gfx9-4-generic", "gfx9[45]?"},
                                                           {"gfx10-1-generic", "gfx101?"},
                                                           {"gfx10-3-generic", "gfx103?"},
                                                           {"gfx11-generic", "gfx11??"},
                                                           {"gfx12-generic", "gfx120?"},
                                                           {"amdgcnspirv", "*"}};
  return code == gpu || (kGeneric.contains(code) && matches(kGeneric.at(code), gpu));
}

bool take_prefix(std::string& text, std::string_view prefix) {
  const bool there = text.starts_with(prefix);
  if (there) text.erase(0, prefix.size());
  return there;
}

bool take_suffix(std::string& text, std::string_view suffix) {
  const bool there = text.ends_with(suffix);
  if (there) text.resize(text.size() - suffix.size());
  return there;
}

void parse_one(const std::string& given, Archs& archs) {
  std::string text = lower(given);
  if (matches("gfx[0-9]??*", text)) {
    add_once(archs, Arch{Code::amd, 0, text.substr(0, text.find(':'))});
    return;
  }
  const bool also_ptx = take_suffix(text, "+ptx");
  const bool only_ptx = take_suffix(text, "-virtual") || take_prefix(text, "compute_");
  take_suffix(text, "-real");
  take_prefix(text, "sm_");
  const std::string suffix = text.ends_with('a') || text.ends_with('f') ? text.substr(text.size() - 1) : "";
  take_suffix(text, suffix);
  if (matches("*[0-9].[0-9]", text)) text.erase(text.size() - 2, 1);
  const auto number = static_cast<unsigned>(std::min<std::uint64_t>(parse_number(text).value_or(0), 1000));
  if (number < 20 || number > 999) {
    throw misused("`{}` is not a GPU architecture", given)
        .with_hint("write `sm_90`, `9.0+PTX`, `90-real`, `compute_90` or `gfx942`");
  }
  if (!only_ptx) add_once(archs, Arch{Code::cubin, number, suffix});
  if (only_ptx || also_ptx) add_once(archs, Arch{Code::ptx, number, suffix});
}

}  // namespace

std::string Arch::name() const {
  if (code == Code::amd) return suffix;
  if (code == Code::lto) return fmt::format("lto_{}{}", number, suffix);
  return fmt::format("{}_{}{}", code == Code::cubin ? "sm" : "compute", number, suffix);
}

bool Arch::serves(const Arch& gpu) const {
  if (code == Code::amd || gpu.code == Code::amd) return code == gpu.code && amd_serves(suffix, gpu.suffix);
  if (code == Code::lto || (gpu.code == Code::ptx && code != Code::ptx) || number > gpu.number) return false;
  if (suffix == "a") return number == gpu.number;
  return number / 10 == gpu.number / 10 || (code == Code::ptx && suffix.empty());
}

Archs parse_archs(const Strings& lists) {
  Archs archs;
  for (const std::string& word : words(join(lists, " "), ",; \t\n")) parse_one(word, archs);
  if (archs.empty() && !lists.empty()) throw misused("the list of GPU architectures is empty");
  return archs;
}

Strings names_of(const Archs& archs) {
  Strings names;
  for (const Arch& arch : archs) names.push_back(arch.name());
  return names;
}

bool data_serves(const std::string& path, const Archs& gpus) {
  bool specific = false;
  for (std::size_t at = path.find("gfx"); at != std::string::npos; at = path.find("gfx", at + 1)) {
    const std::string named = path.substr(at, path.find_first_not_of("0123456789abcdef", at + 3) - at);
    if (named.size() == 3) continue;
    specific = true;
    // MIOpen appends a count of compute units, and some files are for a family such as gfx11.
    const auto wanted = [&](const Arch& gpu) {
      return gpu.code == Code::amd && (named.starts_with(gpu.suffix) || gpu.suffix.starts_with(named));
    };
    if (std::ranges::any_of(gpus, wanted)) return true;
  }
  return !specific;
}

Archs served_by_data(const Strings& paths, const Archs& gpus) {
  Archs served;
  for (const Arch& gpu : gpus) {
    if (std::ranges::any_of(paths, [&](const auto& it) { return data_serves(it, {gpu}) && !data_serves(it, {}); }))
      served.push_back(gpu);
  }
  return served;
}

}  // namespace wheelfix::gpu

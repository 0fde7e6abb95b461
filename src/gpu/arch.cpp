#include "wheelfix/gpu/arch.hpp"

#include <map>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/toml.hpp"

namespace wheelfix::gpu {
namespace {

struct Exceptions {
  std::vector<unsigned> tegra;
  unsigned newest_gpu;
  std::map<std::string, Strings> generic_targets;
};

const Exceptions& exceptions() {
  static const Exceptions kExceptions = [] {
    const toml::table file = parse_embedded("gpus.toml");
    const toml::table& nvidia = toml_table(file, "nvidia");
    Exceptions read{toml_numbers(nvidia, "tegra"), toml_number(nvidia, "newest-gpu"), {}};
    const toml::table& generic = toml_table(toml_table(file, "amd"), "generic");
    for (const auto& [name, members] : generic) read.generic_targets[std::string(name)] = toml_strings(generic, name);
    return read;
  }();
  return kExceptions;
}

bool is_tegra(const Arch& arch) { return contains(exceptions().tegra, arch.number); }

bool same_major(const Arch& a, const Arch& b) { return a.number / 10 == b.number / 10; }

/// Returns `xnack-` for `xnack+`, and the reverse.
std::string opposite(std::string feature) {
  feature.back() = feature.back() == '+' ? '-' : '+';
  return feature;
}

bool amd_code_runs_on(const Arch& code, const Arch& gpu) {
  for (const std::string& feature : code.features) {
    if (contains(gpu.features, opposite(feature))) return false;
  }
  const auto generic = exceptions().generic_targets.find(code.suffix);
  if (generic != exceptions().generic_targets.end() && matches_any(generic->second, gpu.suffix)) return true;
  return code.suffix == gpu.suffix;
}

bool consume_prefix(std::string& text, std::string_view prefix) {
  const bool found = text.starts_with(prefix);
  if (found) text.erase(0, prefix.size());
  return found;
}

bool consume_suffix(std::string& text, std::string_view suffix) {
  const bool found = text.ends_with(suffix);
  if (found) text.resize(text.size() - suffix.size());
  return found;
}

Error invalid_architecture(const std::string& given) {
  return usage_error("invalid GPU architecture `{}`", given)
      .with_hint("use a name such as `sm_90`, `9.0+PTX`, `90-real`, `compute_90` or `gfx942`");
}

void parse_one(const std::string& given, ArchList& list) {
  std::string text = lower(given);
  if (matches("gfx[0-9]??*", text)) {
    const Arch target = amd_target(text);
    if (!std::ranges::all_of(target.features, [](const std::string& feature) { return matches("?*[-+]", feature); }))
      throw invalid_architecture(given);
    add_once(list.gpus, target);
    return;
  }
  const bool also_ptx = consume_suffix(text, "+ptx");
  const bool only_ptx = consume_suffix(text, "-virtual") || consume_prefix(text, "compute_");
  const bool only_cubin = consume_suffix(text, "-real") || consume_prefix(text, "sm_");
  consume_prefix(text, "sm_");
  const std::string suffix = text.ends_with('a') || text.ends_with('f') ? text.substr(text.size() - 1) : "";
  consume_suffix(text, suffix);
  const bool dotted = matches("*[0-9].[0-9]", text);
  if (dotted) text.erase(text.size() - 2, 1);
  const auto number = static_cast<unsigned>(std::min<std::uint64_t>(parse_number(text).value_or(0), 1000));
  if (number < 20 || number > 999) throw invalid_architecture(given);

  if (!only_ptx) add_once(list.gpus, Arch{Code::cubin, number, suffix});
  if (only_ptx || also_ptx) {
    add_once(list.gpus, Arch{Code::ptx, number, suffix});
  } else if (!only_cubin && !dotted) {
    add_once(list.implied_ptx, Arch{Code::ptx, number, suffix});
  }
}

}  // namespace

std::string Arch::name() const {
  if (code == Code::amd) return suffix;
  if (code == Code::lto) return fmt::format("lto_{}{}", number, suffix);
  return fmt::format("{}_{}{}", code == Code::cubin ? "sm" : "compute", number, suffix);
}

std::string Arch::full_name() const { return features.empty() ? name() : name() + ":" + join(features, ":"); }

bool Arch::supports(const Arch& gpu) const {
  if (code == Code::amd || gpu.code == Code::amd) return code == gpu.code && amd_code_runs_on(*this, gpu);
  if (code == Code::lto || number > gpu.number) return false;
  if (code == Code::ptx && suffix.empty()) return true;
  // PTX with a suffix does not run on all later GPUs, so it satisfies a request for PTX only if that has a suffix too.
  if (gpu.code == Code::ptx && (code != Code::ptx || gpu.suffix.empty())) return false;
  if (suffix == "a" || is_tegra(*this) || is_tegra(gpu)) return number == gpu.number;
  return same_major(*this, gpu);
}

bool Arch::may_run_on(const Arch& gpu) const {
  return code == Code::cubin && gpu.code == Code::cubin && suffix.empty() && is_tegra(gpu) && !is_tegra(*this) &&
         same_major(*this, gpu) && number < gpu.number;
}

bool Arch::is_unknown() const {
  if (code != Code::amd) return number > exceptions().newest_gpu;
  return suffix.ends_with("-generic") && !exceptions().generic_targets.contains(suffix);
}

Arch amd_target(std::string_view text) {
  const std::size_t colon = std::min(text.find(':'), text.size());
  return {Code::amd, 0, std::string(text.substr(0, colon)), split_nonempty(text.substr(colon), ":")};
}

ArchList parse_arch_list(const Strings& lists) {
  ArchList list;
  for (const std::string& word : split_nonempty(join(lists, " "), ",; \t\n")) parse_one(word, list);
  if (list.empty() && !lists.empty())
    throw usage_error("the list of GPU architectures is empty")
        .with_hint("name at least one architecture, such as `sm_90` or `gfx942`");
  return list;
}

Archs parse_archs(const Strings& lists) { return parse_arch_list(lists).gpus; }

Strings names_of(const Archs& archs) {
  Strings names;
  for (const Arch& arch : archs) names.push_back(arch.name());
  return names;
}

bool data_matches_gpus(const std::string& path, const Archs& gpus) {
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

Archs gpus_with_data(const Strings& paths, const Archs& gpus) {
  Archs matched;
  for (const Arch& gpu : gpus) {
    if (std::ranges::any_of(
            paths, [&](const auto& path) { return data_matches_gpus(path, {gpu}) && !data_matches_gpus(path, {}); }))
      matched.push_back(gpu);
  }
  return matched;
}

}  // namespace wheelfix::gpu

#include "wheelfix/wheel/pythons.hpp"

#include <fmt/format.h>

namespace wheelfix::wheel {
namespace {

constexpr unsigned kFirstFreeThreaded = 13;

/// 12 for "cp312" or "py312", and 0 for "py3". Nothing for Python 2.
std::optional<unsigned> minor_of(const std::string& tag) {
  if (tag.size() < 3 || tag[2] != '3') return std::nullopt;
  const std::optional<std::uint64_t> minor = tag.size() == 3 ? 0 : parse_number(tag.substr(3));
  return minor && *minor <= kFarthestPython ? std::optional(static_cast<unsigned>(*minor)) : std::nullopt;
}

bool takes(const Python& python, const std::string& tag, const std::string& abi) {
  const std::optional<unsigned> minor = minor_of(tag);
  if (!minor || *minor > python.minor) return false;
  if (tag.starts_with("py")) return abi == "none";
  if (tag.starts_with("cp") != python.foreign_abi.empty()) return false;
  if (abi == "abi3" || abi == "abi3t") return python.is_free_threaded == (abi == "abi3t");
  // Up to Python 3.7 the usual build's tag ended with `m`.
  return *minor == python.minor && (abi == "none" || abi == python.abi() || abi == python.abi() + "m");
}

bool is_admitted(const Python& python, const FileName& tags, const std::string& requires_python) {
  const bool is_tagged = std::ranges::any_of(tags.pythons, [&](const std::string& tag) {
    return std::ranges::any_of(tags.abis, [&](const std::string& abi) { return takes(python, tag, abi); });
  });
  if (!is_tagged) return false;
  // pip disregards a bound that it cannot read.
  if (requires_python.empty() || !parse_specifier(requires_python)) return true;
  return admits(requires_python, {.release = {3, python.minor, 0}}) ||
         admits(requires_python, {.release = {3, python.minor, 99}}) ||
         can_be_met(fmt::format("==3.{0}.*,>=3.{0},{1}", python.minor, requires_python));
}

std::string release_of(const Python& python) {
  if (!python.foreign_abi.empty()) return python.foreign_abi;
  return fmt::format("3.{}{}", python.minor, python.is_free_threaded ? "t" : "");
}

}  // namespace

std::string Python::abi() const {
  return foreign_abi.empty() ? fmt::format("cp3{}{}", minor, is_free_threaded ? "t" : "") : foreign_abi;
}

bool is_installable_for(const Package& package, const Python& python) {
  return is_admitted(python, package.claimed_name(), package.metadata.get("Requires-Python"));
}

std::vector<Python> pythons_of(const Package& package) {
  const FileName tags = package.claimed_name();
  std::vector<Python> pythons;
  for (unsigned minor = 0; minor <= kFarthestPython; ++minor) {
    pythons.push_back({minor});
    if (minor >= kFirstFreeThreaded) pythons.push_back({minor, true});
  }
  for (const std::string& tag : tags.pythons) {
    const std::optional<unsigned> minor = minor_of(tag);
    if (!minor || tag.starts_with("cp") || tag.starts_with("py")) continue;
    for (const std::string& abi : tags.abis) pythons.push_back({*minor, false, abi == "none" ? tag : abi});
  }
  const std::string requires_python = package.metadata.get("Requires-Python");
  std::erase_if(pythons, [&](const Python& it) { return !is_admitted(it, tags, requires_python); });
  return pythons;
}

Strings describe(std::vector<Python> pythons) {
  std::ranges::sort(pythons, {},
                    [](const Python& it) { return std::tie(it.foreign_abi, it.is_free_threaded, it.minor); });
  pythons.erase(std::ranges::unique(pythons).begin(), pythons.end());
  Strings runs;
  for (std::size_t first = 0, last = 0; first < pythons.size(); first = ++last) {
    const auto next_after = [](const Python& it) { return Python{it.minor + 1, it.is_free_threaded, it.foreign_abi}; };
    while (last + 1 < pythons.size() && pythons[last + 1] == next_after(pythons[last])) ++last;
    std::string run = release_of(pythons[first]);
    if (pythons[last].minor == kFarthestPython) {
      run += " and later";
    } else if (last != first) {
      run += " to " + release_of(pythons[last]);
    }
    runs.push_back(run);
  }
  return runs;
}

}  // namespace wheelfix::wheel

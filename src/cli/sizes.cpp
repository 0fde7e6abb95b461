#include "wheelfix/cli/sizes.hpp"
#include "wheelfix/check/toolkits.hpp"
#include "wheelfix/resolve/machines.hpp"
#include "wheelfix/resolve/platforms.hpp"

namespace wheelfix::cli {
namespace {

void print_shares(Console& console, const std::string& title, const check::Sizes& sizes, std::uint64_t total) {
  constexpr std::size_t kMostShares = 12;
  std::vector<std::pair<std::string, check::Size>> rows(sizes.begin(), sizes.end());
  std::ranges::stable_sort(rows, std::greater{}, [](const auto& it) { return it.second.installed; });
  if (!rows.empty()) console.print({{title, Colour::bold}});
  std::uint64_t rest = 0;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    if (i < kMostShares) print_share(console, rows[i].second.installed, total, rows[i].first);
    if (i >= kMostShares) rest += rows[i].second.installed;
  }
  if (rows.size() > kMostShares) print_share(console, rest, total, fmt::format("{} more", rows.size() - kMostShares));
}

void print_duplicates(Console& console, const std::vector<check::Duplicate>& duplicates) {
  constexpr std::size_t kMostDuplicates = 8;
  if (!duplicates.empty()) console.print({{"duplicate libraries", Colour::bold}});
  for (std::size_t i = 0; i < std::min(duplicates.size(), kMostDuplicates); ++i) {
    const check::Duplicate& it = duplicates[i];
    console.print(fmt::format("  {:>10}  {}{}", format_size(it.wasted), replace_all(listed(it.files, 3), "`", ""),
                              it.identical ? "" : " (other builds)"));
  }
  if (duplicates.size() > kMostDuplicates)
    console.print(fmt::format("  and {} more", duplicates.size() - kMostDuplicates));
}

/// Only an image is asked: on this machine, other programs may use the toolkit.
std::vector<check::IdleToolkit> idle_toolkits(Session& session, const tree::Tree& tree) {
  if (session.host.machine().root.is_ours()) return {};
  const resolve::Installation installation(tree);
  const resolve::Outside outside{session.catalogue, resolve::platform_of(tree)};
  std::vector<resolve::LibraryPtr> modules = installation.own();
  std::erase_if(modules, [](const resolve::LibraryPtr& it) { return !it->is_extension_module(); });
  return check::find_idle_toolkits(resolve::load_in_python(installation, modules, outside, session.host, ""),
                                   session.host.machine(), session.catalogue);
}

Json installed_sizes(const check::Sizes& sizes) {
  Json json = Json::object();
  for (const auto& [name, size] : sizes) json[name] = size.installed;
  return json;
}

}  // namespace

void print_share(Console& console, std::uint64_t size, std::uint64_t total, const std::string& name) {
  const double share = static_cast<double>(size) / static_cast<double>(std::max<std::uint64_t>(total, 1));
  console.print({{"  " + bar(share, 20), Colour::cyan},
                 {fmt::format(" {:3.0f}% {:>10}  {}", share * 100, format_size(size), name)}});
}

void print_savings(Console& console, const std::vector<check::Saving>& savings) {
  if (!savings.empty()) console.print({{"would save", Colour::bold}, {" about, each alone"}});
  for (const check::Saving& it : savings)
    console.print(fmt::format("  {:<21}{}", it.option, replace_all(check::describe(it), "`", "")));
}

Json savings_json(const std::vector<check::Saving>& savings) {
  Json list = Json::array();
  for (const check::Saving& it : savings) {
    list.push_back({{"option", it.option},
                    {"size", it.own.installed},
                    {"compressed_size", it.own.packed},
                    {"vendor_size", it.vendor.installed},
                    {"vendor_compressed_size", it.vendor.packed}});
  }
  return list;
}

void print_stubs(Console& console, const tree::Tree& tree) {
  Strings names = check::stubs_in(tree);
  std::ranges::transform(names, names.begin(), base_name);
  if (!names.empty()) console.print({{"stubs      ", Colour::bold}, {join(names, ", "), Colour::yellow}});
}

void show_sizes(Session& session, const tree::Tree& whole) {
  Console& console = session.console;
  const tree::Tree tree = check::without_second_links(whole, session.host.machine().root);
  const std::vector<resolve::DeviceFile> devices = resolve::read_device_files(tree.files(), session.workers);
  const check::Sizes distributions = check::sizes_by_distribution(tree);
  const check::Sizes archs = check::sizes_by_arch(tree, devices);
  const std::vector<check::Duplicate> duplicates = check::find_duplicates(tree);
  const std::vector<check::Saving> savings = check::estimate_savings(tree, devices, session.catalogue, session.workers);
  const std::string driver =
      resolve::oldest_driver(resolve::driver_needs(tree.files(), devices, {}, session.catalogue)).version;
  const std::vector<check::IdleToolkit> toolkits = idle_toolkits(session, tree);
  if (session.options.json()) {
    Json json{{"version", kJsonVersion},
              {"path", tree.path()},
              {"size", tree.size()},
              {"oldest_driver", or_null(driver)},
              {"distributions", installed_sizes(distributions)},
              {"architectures", installed_sizes(archs)},
              {"stubs", check::stubs_in(whole)},
              {"duplicates", Json::array()},
              {"savings", savings_json(savings)}};
    for (const check::Duplicate& it : duplicates)
      json["duplicates"].push_back({{"files", it.files}, {"identical", it.identical}, {"wasted", it.wasted}});
    for (const auto& [directory, size] : toolkits)
      json["idle_toolkits"].push_back({{"directory", directory}, {"size", size}});
    print_json(console, json);
    return;
  }
  console.print({{tree.path(), Colour::bold},
                 {fmt::format(": {} in {}", format_size(tree.size()), counted(tree.files().size(), "file"))}});
  if (!driver.empty()) console.print({{"driver     ", Colour::bold}, {driver + " or later", Colour::green}});
  print_shares(console, "distributions", distributions, tree.size());
  print_shares(console, "device code", archs, tree.size());
  print_stubs(console, whole);
  print_duplicates(console, duplicates);
  if (!toolkits.empty())
    console.print({{"a second CUDA", Colour::bold}, {", from which no module here loads anything"}});
  for (const auto& [directory, size] : toolkits)
    console.print(fmt::format("  {:>10}  {}", format_size(size), directory));
  print_savings(console, savings);
}

}  // namespace wheelfix::cli

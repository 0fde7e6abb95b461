// `diff`: why a wheel grew and what a release lost, as text, Markdown or JSON.
#include <charconv>
#include <cmath>

#include "wheelfix/cli/commands.hpp"
#include "wheelfix/cli/diff_reports.hpp"
#include "wheelfix/cli/session.hpp"

namespace wheelfix::cli {
namespace {

using check::WheelSummary;

/// The bytes that a wheel of this size may grow by.
std::uint64_t allowed_growth(const std::string& limit, std::uint64_t size) {
  if (!limit.ends_with('%')) return parse_size(limit);
  double percent = -1;
  const char* end = &limit.back();
  if (std::from_chars(limit.data(), end, percent, std::chars_format::fixed).ptr != end || !std::isfinite(percent) ||
      percent < 0 || percent > 1e6) {
    throw misused("`--max-growth {}` is not a percentage", limit).with_hint("write it as `5%` or `20MiB`");
  }
  return static_cast<std::uint64_t>(static_cast<double>(size) * percent / 100);
}

/// Two wheels of which the second takes the place of the first.
struct Comparison {
  Strings paths;
  Difference difference;
  bool is_within_growth;
};

/// The wheels of a file or a directory by their distribution, of each only the newest version.
std::map<std::string, std::vector<wheel::Package>> releases_in(const std::string& input) {
  const auto public_version = [](const wheel::Package& it) {
    const std::string text = it.metadata.get("Version");
    return wheel::Version::parse(text.substr(0, text.find('+')));
  };
  std::map<std::string, std::vector<wheel::Package>> releases;
  for (const std::string& path : wheels_in({input})) {
    const OpenFilePtr file = OpenFile::open(path);
    const wheel::Package package = within(path, [&] { return wheel::read_package(zip::read_archive(file)); });
    std::vector<wheel::Package>& release = releases[package.name()];
    if (!release.empty() && public_version(package) > public_version(release.front())) release.clear();
    if (release.empty() || public_version(package) == public_version(release.front())) release.push_back(package);
  }
  return releases;
}

class Comparer {
 public:
  explicit Comparer(Session& session) : session_(session), options_(session.options) {}

  void run() {
    const auto olds = releases_in(options_.inputs[0]);
    const auto news = releases_in(options_.inputs[1]);
    if (!has_directories()) {
      // Two wheels are compared whatever their names and tags.
      extend(losses, check::find_succession(olds.begin()->second, news.begin()->second).losses);
      return compare(options_.inputs[0], options_.inputs[1]);
    }
    for (const auto& [name, before] : olds) {
      const auto after = news.find(name);
      if (after == news.end()) {
        losses.push_back({"distribution", name, "", base_name(before.front().path)});
        continue;
      }
      const check::Succession succession = check::find_succession(before, after->second);
      extend(losses, succession.losses);
      for (const auto& [old, next] : succession.pairs) compare(before[old].path, after->second[next].path);
      read_.clear();
    }
  }

  [[nodiscard]] bool has_directories() const { return std::ranges::any_of(options_.inputs, is_directory); }

  std::vector<Comparison> comparisons;
  check::Losses losses;

 private:
  struct Read {
    WheelSummary summary;
    std::optional<check::Offer> offer;
  };

  const Read& read(const std::string& path) {
    if (const auto known = read_.find(path); known != read_.end()) return known->second;
    const OpenFilePtr file = OpenFile::open(path);
    const auto summarise = [&] {
      const tree::PackedTree wheel = tree::read_wheel(file, session_.workers);
      const auto devices = resolve::read_device_files(wheel.tree.files(), session_.workers);
      Read result{WheelSummary(wheel, devices, session_.catalogue, session_.workers), std::nullopt};
      if (options_.fail_on_loss) result.offer.emplace(wheel.tree, devices, session_.catalogue, session_.workers);
      return result;
    };
    return read_.emplace(path, within(path, summarise)).first->second;
  }

  void compare(const std::string& old_path, const std::string& new_path) {
    std::optional<std::uint64_t> allowed;
    if (!options_.max_growth.empty()) allowed = allowed_growth(options_.max_growth, OpenFile::open(old_path)->size());
    const Read& before = read(old_path);
    const Read& after = read(new_path);
    Difference difference(before.summary, after.summary);
    const bool is_within_growth = !allowed || std::cmp_less_equal(difference.total.growth(), *allowed);
    comparisons.push_back({{old_path, new_path}, std::move(difference), is_within_growth});
    if (before.offer && after.offer) extend(losses, check::find_losses(*before.offer, *after.offer));
  }

  Session& session_;
  const Options& options_;
  std::map<std::string, Read> read_;
};

void validate_allowances(const Strings& allowances) {
  for (const std::string& entry : allowances) {
    if (contains(check::loss_kinds(), entry.substr(0, entry.find(':')))) continue;
    throw misused("`--allow-loss {}`: there is no such kind of loss", entry)
        .with_hint("the kinds are " + join(check::loss_kinds(), ", "));
  }
}

bool is_allowed(const check::Loss& loss, const Strings& allowances) {
  return std::ranges::any_of(allowances, [&](const std::string& entry) {
    if (!entry.starts_with(loss.kind + ":")) return entry == loss.kind;
    const std::string glob = entry.substr(loss.kind.size() + 1);
    return matches(glob, loss.name) || matches(glob, shown_name(loss));
  });
}

/// A release may have dozens of wheels, so each pair gets one line unless `all` is asked for.
void print_pairs(Console& console, const std::vector<Comparison>& comparisons, bool as_markdown, bool all) {
  for (const Comparison& it : comparisons) {
    const std::string name = base_name(it.paths[1]);
    if (!all) {
      const std::string size = headline(it.difference.total);
      console.print(as_markdown ? fmt::format("- {}: {}", code_span(name), size) : fmt::format("{}: {}", name, size));
    } else if (as_markdown) {
      console.print("");
      console.print("### " + code_span(name));
      print_markdown(console, it.difference, true);
    } else {
      console.print({{name, Colour::bold}});
      print_text(console, it.difference, true);
    }
  }
}

Json report_as_json(const Comparer& comparer, const Strings& inputs, bool ok) {
  if (!comparer.has_directories()) return to_json(comparer.comparisons.front().difference, inputs, ok);
  Json json{{"version", kJsonVersion}, {"ok", ok}, {"pairs", Json::array()}};
  for (const Comparison& it : comparer.comparisons)
    json["pairs"].push_back(to_json(it.difference, it.paths, it.is_within_growth));
  return json;
}

void print_report(Console& console, const Options& options, const Comparer& comparer, const check::Losses& losses) {
  const bool all = options.verbosity > 0;
  const bool as_markdown = options.format == "markdown";
  if (comparer.has_directories()) {
    print_pairs(console, comparer.comparisons, as_markdown, all);
  } else {
    (as_markdown ? print_markdown : print_text)(console, comparer.comparisons.front().difference, all);
  }
  if (!options.fail_on_loss) return;
  if (as_markdown) return print_losses_as_markdown(console, losses, all);
  print_losses(console, losses, all, comparer.has_directories());
}

}  // namespace

int run_diff(Session& session) {
  const Options& options = session.options;
  validate_allowances(options.allow_loss);
  if (!options.max_growth.empty()) allowed_growth(options.max_growth, 0);
  Comparer comparer(session);
  comparer.run();
  session.workers.progress().finish();

  check::Losses losses;
  check::Losses allowed;
  if (options.fail_on_loss) {
    for (const check::Loss& it : std::set(comparer.losses.begin(), comparer.losses.end()))
      (is_allowed(it, options.allow_loss) ? allowed : losses).push_back(it);
  }
  const auto grown = std::ranges::find(comparer.comparisons, false, &Comparison::is_within_growth);
  if (options.json()) {
    Json json = report_as_json(comparer, options.inputs, losses.empty() && grown == comparer.comparisons.end());
    if (options.fail_on_loss) json.update({{"losses", to_json(losses)}, {"allowed_losses", to_json(allowed)}});
    print_json(session.console, json);
  } else {
    print_report(session.console, options, comparer, losses);
  }
  if (!allowed.empty())
    session.console.summary(fmt::format("`--allow-loss` excuses {}", counted(allowed.size(), "loss", "losses")));
  if (!losses.empty()) {
    throw refused("`{}` serves less than `{}`", options.inputs[1], options.inputs[0])
        .with_hint(fmt::format("a loss that is meant passes with `--allow-loss {}`",
                               shell_word(losses[0].kind + ":" + losses[0].name)));
  }
  if (grown != comparer.comparisons.end()) {
    throw refused("{} grew by {}, and `--max-growth` allows {}",
                  comparer.has_directories() ? "`" + grown->paths[1] + "`" : "the wheel",
                  format_size(static_cast<std::uint64_t>(grown->difference.total.growth())), options.max_growth);
  }
  return 0;
}

}  // namespace wheelfix::cli

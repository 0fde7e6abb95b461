#include "wheelfix/record/profile.hpp"

#include <nlohmann/json.hpp>

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"
#include "wheelfix/io/json.hpp"

namespace wheelfix::record {
namespace {

using Json = nlohmann::json;
using Builds = std::map<std::string, std::string>;

constexpr int kFormatVersion = 1;

Error profile_mismatch(const std::string& message) {
  return refusal_error("{}", message)
      .with_hint({"delete the profile, and record again", "to write a separate profile, pass `--profile FILE`"});
}

Profile from_json(const Json& json) {
  Profile profile{json.at("distributions").get<Builds>()};
  for (const auto& [name, build] : json.at("loaded").get<Builds>()) profile.libraries[name] = {build};
  for (const auto& [name, calls] : json.at("shared_calls").items())
    profile.libraries[name].shared_calls = calls.get<std::set<std::string>>();
  for (const auto& [name, build] : json.at("called").get<Builds>()) profile.libraries[name] = {build, true};
  profile.missing_driver = json.value("missing_driver", "");
  return profile;
}

}  // namespace

void Profile::add(const std::string& name, const LibraryUse& use) {
  LibraryUse& known = libraries[name];
  const bool differs = !known.build.empty() && !use.build.empty() && known.build != use.build;
  // System libraries may differ from run to run.
  if (differs && !is_external(name))
    throw profile_mismatch(fmt::format("the profile and this run have different builds of `{}`", name));
  known.build = std::max(known.build, use.build);
  known.is_called = known.is_called || use.is_called;
  known.shared_calls.insert(use.shared_calls.begin(), use.shared_calls.end());
}

void Profile::add(const Profile& more) {
  for (const auto& [name, version] : more.distributions) {
    const std::string& known = distributions.emplace(name, version).first->second;
    if (known != version)
      throw profile_mismatch(
          fmt::format("the profile was recorded with {0} {1}, but this run used {0} {2}", name, known, version));
  }
  for (const auto& [name, use] : more.libraries) add(name, use);
  if (missing_driver.empty()) missing_driver = more.missing_driver;
}

std::string external_name(const std::string& path) { return "*/" + base_name(path); }

bool is_external(const std::string& name) { return name.starts_with("*/"); }

Profile read_profile(const std::string& path) {
  if (!is_file(path))
    throw input_error("profile `{}` not found", path).with_hint("create it with `wheelfix record -- COMMAND`");
  try {
    const Json json = Json::parse(read_text(path));
    if (json.at("version").get<int>() > kFormatVersion) {
      throw usage_error("cannot read the profile `{}`: its format is newer than version {}", path, kFormatVersion)
          .with_hint("upgrade wheelfix");
    }
    return from_json(json);
  } catch (const Json::exception& error) {
    throw input_error("`{}` is not a valid wheelfix profile", path)
        .with_note(without_exception_id(error.what()))
        .with_hint("check the path, or record a new profile under another name with `--profile FILE`");
  }
}

std::string to_text(const Profile& profile) {
  Json json{{"version", kFormatVersion},
            {"distributions", profile.distributions},
            {"called", Json::object()},
            {"loaded", Json::object()},
            {"shared_calls", Json::object()}};
  for (const auto& [name, use] : profile.libraries) {
    json[use.is_called ? "called" : "loaded"][name] = use.build;
    if (!use.is_called && !use.shared_calls.empty()) json["shared_calls"][name] = use.shared_calls;
  }
  if (!profile.missing_driver.empty()) json["missing_driver"] = profile.missing_driver;
  return json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace wheelfix::record

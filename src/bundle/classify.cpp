// The loader asks where a name leads, and for `bundle` the answer is a decision: whose library is this? A name may fit
// several classes, so their order matters, and each comes before the next for a reason.
//
//     driver, excluded   must never be in a wheel, whatever else is said
//     interpreter        libpython comes with Python, unless the wheel brings its own
//     linked             `--link` replaces even a copy that the wheel holds
//     in the wheel       the author packed it, and so meant that copy and not the system's
//     platform, host     every machine has it, or each must have its own
//     preloaded          Python loads it first
//     left to the user   the group that is linked has no wheel for it
//     renamed            a wheel that `--link` names has it, with a repair tool's hash in its name
//     required           a distribution that the wheel requires has the very file that was found
//     to be bundled      the rest: from `--from`, or wherever this machine's loader would find it
//
// `--include` overrides all that would leave a library outside, but for the first line.
//
// Take `ext.so` under `--link nvidia --from /opt/lib`:
//
//     libcuda.so.1       driver
//     libcublas.so.13    linked: the catalogue names its wheel, so no file need be at hand
//     libhelper.so       in the wheel, though no search path leads there yet
//     libstdc++.so.6     platform
//     libnvinfer.so.10   left to the user: TensorRT is not among NVIDIA's CUDA wheels
//     libyaml.so.2       to be bundled, from /opt/lib
//
// Each library that is found is loaded in its turn, so its own needs come here too. Those of a linked library are its
// wheel's concern, and are never bundled.
#include "wheelfix/bundle/classify.hpp"

#include "wheelfix/elf/facts.hpp"
#include "wheelfix/resolve/platforms.hpp"
#include "wheelfix/wheel/layout.hpp"

namespace wheelfix::bundle {

using resolve::Answer;
using resolve::DependencyKind;
using resolve::LibraryPtr;
using resolve::Need;
using resolve::Reason;
using resolve::Request;

Classifier::Classifier(const resolve::Installation& wheel, const resolve::Outside& outside,
                       const ExternalWheels& external, BundledEdits& edits, const Options& options,
                       const plan::Context& context)
    : wheel_(wheel), outside_(outside), external_(external), edits_(edits), options_(options), context_(context) {
  for (const std::string& path : options.from) {
    Place& place = from_.emplace_back(Place{path, nullptr, {Reason::Kind::from_option, path}});
    if (!path.ends_with(".whl") && !is_file(path)) continue;
    place.directory.clear();
    place.wheel = std::make_shared<resolve::Installation>(tree::Tree(), std::vector{context.open_wheel(path)});
  }
}

Answer Classifier::find(const Request& request) {
  const bool included =
      matches_any(options_.include, request.name) || contains(options_.include, base_name(request.name));
  const std::optional<Answer> before = outside_.before_wheel(request.name);
  if (before && before->kind != DependencyKind::interpreter) return *before;

  const std::optional<Answer> in_wheel = find_in_wheel(request);
  if (before && !included && !in_wheel) return *before;
  if (const LibraryPtr library = external_.find(base_name(request.name), in_wheel.has_value())) return link(library);
  const std::optional<Answer> after = outside_.after_wheel(request.name);
  if (is_linked(request.by))
    return after.value_or(Answer{DependencyKind::excluded, nullptr, {Reason::Kind::left_to, request.by.distribution}});
  if (in_wheel) return *in_wheel;
  if (after && !included) return *after;
  if (matches_any(options_.preloaded, request.name) && !included)
    return {DependencyKind::excluded, nullptr, {Reason::Kind::declared_preloaded, request.name}};
  if (external_.leaves_to_user(request.name) && !included)
    return {DependencyKind::user_provided, nullptr, {Reason::Kind::not_linked}};
  Answer found = find_to_bundle(request);
  if (included || found.kind == DependencyKind::excluded) return found;
  // Only an entry of a file that may be edited can be made to ask for another name.
  const bool may_rename = request.need == Need::needed && outside_.catalogue.vendor(request.by.file_name()) == nullptr;
  if (const LibraryPtr renamed = may_rename ? external_.find_renamed(request.name) : nullptr) return link(renamed);
  if (outside_.to_bundle(request.name) != DependencyKind::other) return found;
  const LibraryPtr required = external_.find_among_required(request.name, found.library);
  return required ? link(required) : found;
}

Answer Classifier::link(const LibraryPtr& library) {
  linked_.insert(library.get());
  return {DependencyKind::linked, library, {Reason::Kind::supplied, library->distribution}};
}

std::optional<Answer> Classifier::find_in_wheel(const Request& request) const {
  std::optional<Answer> reached = wheel_.search(request, outside_.platform.arch);
  if (reached && reached->library) return reached;
  std::optional<Answer> named = resolve::find_by_name(wheel_, request, outside_.platform);
  if (!named || request.need != Need::needed) return named;

  // A path into the build directory mostly leads to the file that was packed. If it leads to another, that one works.
  Strings ignored;
  for (const resolve::SearchDirectory* directory : request.directories) {
    if (directory->reason.kind != Reason::Kind::search_path || wheel::is_installed(directory->path)) continue;
    const LibraryPtr loaded = context_.host.usable(directory->path + "/" + request.name, outside_.platform, ignored);
    if (!loaded) continue;
    const auto is_copy = [&](const LibraryPtr& it) {
      return elf::may_be_same_build(it->file->content(), loaded->file->content());
    };
    return std::ranges::any_of(wheel_.own_named(request.name), is_copy) ? named : std::nullopt;
  }
  return named;
}

std::vector<Classifier::Place> Classifier::places_for(const Request& request) const {
  if (request.need == Need::needed) return from_;
  std::vector<Place> places;
  const resolve::Library& owner = request.by;
  const Reason beside{Reason::Kind::beside_owner, owner.file_name()};
  if (owner.origin == resolve::Origin::build_machine)
    places = {{owner.directory(), nullptr, beside}, {directory_of(real_path(owner.location)), nullptr, beside}};
  for (const Place& place : from_) {
    if (place.wheel && owner.home && place.wheel->neighbours().front().path() == owner.home->path())
      places.push_back({owner.directory(), place.wheel, beside});
  }
  // What is beside a library that the wheel came with is unknown, so `--from` speaks for it.
  if (request.need == Need::optional || (owner.is_own() && request.need == Need::companion)) extend(places, from_);
  return places;
}

Strings Classifier::paths_matching(const Place& place, const std::string& glob) {
  if (place.wheel) {
    Strings paths = place.wheel->locate(glob);
    std::erase_if(paths,
                  [&](const auto& it) { return !place.directory.empty() && directory_of(it) != place.directory; });
    return paths;
  }
  if (!is_glob(glob)) return {place.directory + "/" + glob};
  Strings paths;
  for (const std::string& name : list_directory(place.directory)) {
    if (matches(glob, name)) paths.push_back(place.directory + "/" + name);
  }
  return paths;
}

LibraryPtr Classifier::open(const Place& place, const std::string& path, Strings& tried) {
  if (!place.wheel) return context_.host.usable(path, outside_.platform, tried);
  LibraryPtr library = resolve::is_stub(path) ? nullptr : place.wheel->at(path);
  return library && library->is_sound() && resolve::belongs(*library->file, outside_.platform) ? library : nullptr;
}

LibraryPtr Classifier::find_at(const Place& place, const std::string& name, Strings& tried) {
  if (is_glob(name)) return nullptr;  // the pattern of a companion that is absent
  for (const std::string& path : paths_matching(place, name)) {
    if (LibraryPtr library = open(place, path, tried)) return library;
  }
  if (!place.wheel) return nullptr;
  // A wheel has no symbolic links, so it may hold a library only under its full version.
  for (const std::string& path : paths_matching(place, name + ".*")) {
    if (LibraryPtr library = open(place, path, tried); library && library->linkage().soname == name) return library;
  }
  return nullptr;
}

Answer Classifier::find_to_bundle(const Request& request) {
  Answer answer;
  Strings tried;
  for (const Place& place : places_for(request)) {
    add_once(tried, place.wheel ? place.wheel->neighbours().front().path() : place.directory);
    answer.library = find_at(place, base_name(request.name), tried);
    answer.reason = place.reason;
    if (answer.library) break;
  }
  if (!answer.library && request.need == Need::needed) {
    answer = context_.host.find(request, outside_.platform);
    extend(tried, answer.tried);
  }
  if (!answer.library) return {.tried = tried};
  for (const std::string& glob : options_.exclude) {
    const std::string& path = answer.library->location;
    if (has(glob, "/") && (matches(glob, path) || matches(glob, real_path(path)))) return resolve::excluded_by(glob);
  }
  return {outside_.to_bundle(request.name), edits_.with_scoped_edits(answer.library, base_name(request.name)),
          answer.reason};
}

Strings Classifier::candidates(const Request& pattern) {
  if (is_linked(pattern.by)) return {};
  // A directory may hold several toolkits' versions.
  const auto unsuited = [&](const std::string& name) {
    const auto common = context_.catalogue.common_cuda_majors({pattern.by.linkage().soname.value_or(""), name});
    return skipped_.contains(name) || (common && common->empty());
  };
  const auto names_of = [&](std::vector<LibraryPtr> files) {
    std::erase_if(files, [&](const LibraryPtr& it) {
      return !it || !it->is_sound() || unsuited(it->linkage().soname.value_or(""));
    });
    Strings names = resolve::names_to_open(files);
    std::erase_if(names, unsuited);
    return names;
  };

  std::vector<LibraryPtr> held;
  for (const std::string& location : wheel_.locate(pattern.name)) held.push_back(wheel_.at(location));
  Strings names = names_of(held);
  Strings ignored;
  for (const Place& place : places_for(pattern)) {
    if (!names.empty()) break;
    std::vector<LibraryPtr> files;
    for (const std::string& path : paths_matching(place, pattern.name)) {
      if (!outside_.before_wheel(base_name(path))) {
        files.push_back(open(place, path, ignored));
      } else if (place.wheel || is_file(path)) {
        add_once(names, base_name(path));  // excluded, so it is not read
      }
    }
    extend(names, names_of(files));
  }
  return names;
}

void Classifier::expect(const Strings& names) {
  const auto take = [this](const std::string& glob) {
    for (const Place& place : from_) {
      if (!place.wheel || place.wheel->locate(glob).empty() || outside_.before_wheel(glob)) continue;
      return place.wheel->take_for_prefetch(glob);
    }
    return std::vector<LibraryPtr>{};
  };
  for (const LibraryPtr& library : resolve::prefetch(names, take, context_.catalogue, context_.workers)) {
    // A vendor's library is bundled as it is, and reading it takes long enough to write it meanwhile.
    if (!context_.expect_copy || context_.catalogue.vendor(library->file_name()) == nullptr) continue;
    tree::Listing listing = library->file->listing();
    listing.name = edits_.member_name(library->file_name());
    context_.expect_copy(listing);
  }
}

Strings Classifier::names_matching(const std::string& glob) const {
  std::vector<Place> places = from_;
  for (const resolve::SearchDirectory* directory : environment_path()) places.push_back({directory->path, nullptr, {}});
  Strings names;
  for (const Place& place : places) {
    for (const std::string& path : paths_matching(place, glob)) add_once(names, base_name(path));
  }
  if (!names.empty()) return names;
  for (const std::string& location : wheel_.locate(glob)) add_once(names, base_name(location));
  for (const std::string& name : external_.names_matching(glob)) add_once(names, name);
  return names;
}

}  // namespace wheelfix::bundle

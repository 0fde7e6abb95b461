#include "wheelfix/plan/classify.hpp"

namespace wheelfix::plan {

using resolve::Answer;
using resolve::Class;
using resolve::LibraryPtr;
using resolve::Need;
using resolve::Request;

Strings Classifier::Place::paths_matching(const std::string& glob) const {
  Strings paths;
  if (wheel) {
    for (const auto& [location, name] : wheel->files) {
      if ((directory.empty() || directory_of(location) == directory) && matches(glob, base_name(location)))
        paths.push_back(location);
    }
    return paths;
  }
  for (const std::string& name : is_glob(glob) ? list_directory(directory) : Strings{glob}) {
    if (matches(glob, name) && is_file(directory + "/" + name)) paths.push_back(directory + "/" + name);
  }
  return paths;
}

Classifier::Classifier(const resolve::Site& site, const resolve::Outside& outside, Linker& linker,
                       const BundleOptions& options, const Context& context)
    : site_(site), outside_(outside), linker_(linker), options_(options), context_(context) {
  for (const std::string& path : options.from) {
    const std::string reason = "--from " + path;
    if (is_directory(path)) {
      from_.push_back({path, nullptr, reason});
    } else {
      from_.push_back({"", resolve::open_wheel(path, context.catalogue, context.workers), reason});
    }
  }
}

Answer Classifier::find(const Request& request) {
  const bool included =
      matches_any(options_.include, request.name) || contains(options_.include, base_name(request.name));
  if (auto outside = outside_.first(request.name); outside && (!included || outside->kind != Class::interpreter))
    return *outside;
  Answer in_wheel = find_in_wheel(request);
  if (const LibraryPtr library = linker_.find(base_name(request.name), in_wheel.library != nullptr)) {
    linked_.insert(library.get());
    return {Class::linked, library, "supplied by " + library->distribution};
  }
  if (linked_.contains(&request.by))
    return outside_.last(request.name).value_or(Answer{Class::excluded, nullptr, "left to " + request.by.distribution});
  if (in_wheel.library) return in_wheel;
  if (auto outside = outside_.last(request.name); outside && !included) return *outside;
  if (linker_.leaves_to_host(request.name) && !included)
    return {Class::host, nullptr, "not among the wheels of `--link nvidia`"};
  return find_to_bundle(request);
}

Answer Classifier::find_in_wheel(const Request& request) const {
  if (Answer reached = resolve::search_site(site_, request, outside_.platform); reached.library) return reached;
  // A file name before a SONAME, and of equals the nearest.
  const std::string name = base_name(request.name);
  std::vector<LibraryPtr> found;
  std::ranges::copy_if(site_.own(), std::back_inserter(found), [&](const LibraryPtr& it) {
    return (it->linkage().soname == name || (it->location.ends_with(name) && it->file_name() == name)) &&
           it->facts().dynamic && !resolve::is_stub(it->name()) && policy::belongs(it->facts(), outside_.platform);
  });
  if (found.empty()) return {};
  const LibraryPtr& best = *std::ranges::max_element(found, {}, [&](const LibraryPtr& it) {
    return std::pair(it->file_name() == name,
                     std::ranges::mismatch(it->location, request.by.location).in1 - it->location.begin());
  });
  return {Class::wheel, best, best->file_name() == name ? "found by its file name" : "found by its SONAME"};
}

std::vector<Classifier::Place> Classifier::places_for(const Request& request) const {
  if (request.need == Need::needed) return from_;
  std::vector<Place> places;
  const resolve::Library& owner = request.by;
  const std::string reason = "beside " + owner.file_name();
  if (owner.origin == resolve::Origin::host) {
    places = {{owner.directory(), nullptr, reason}, {directory_of(real_path(owner.location)), nullptr, reason}};
  } else if (wheels_.contains(&owner)) {
    places = {{owner.directory(), wheels_.at(&owner), reason}};
  }
  // What is beside a library that the wheel came with is unknown, so `--from` speaks for it.
  if (request.need == Need::optional || (owner.origin == resolve::Origin::wheel && request.need == Need::companion))
    extend(places, from_);
  return places;
}

LibraryPtr Classifier::open(const Place& place, const std::string& path, Strings& tried) {
  if (!place.wheel) return context_.host.usable(path, outside_.platform, tried);
  LibraryPtr library = resolve::is_stub(path) ? nullptr : place.wheel->open(path);
  if (!library || !library->member.facts || !policy::belongs(library->facts(), outside_.platform)) return nullptr;
  wheels_[library.get()] = place.wheel;
  return library;
}

LibraryPtr Classifier::find_at(const Place& place, const std::string& name, Strings& tried) {
  if (is_glob(name)) return nullptr;  // the pattern of a companion that is absent
  for (const std::string& path : place.paths_matching(name)) {
    if (LibraryPtr library = open(place, path, tried)) return library;
  }
  // A wheel has no symbolic links, so it may hold a library only under its full version.
  for (const std::string& path : place.wheel ? place.paths_matching(name + ".*") : Strings{}) {
    if (LibraryPtr library = open(place, path, tried); library && library->linkage().soname == name) return library;
  }
  return nullptr;
}

Answer Classifier::find_to_bundle(const Request& request) {
  Answer answer;
  for (const Place& place : places_for(request)) {
    add_once(answer.tried, place.wheel ? place.wheel->package.path : place.directory);
    answer.library = find_at(place, base_name(request.name), answer.tried);
    answer.reason = place.reason;
    if (answer.library) break;
  }
  if (!answer.library && request.need == Need::needed) {
    Strings tried = answer.tried;
    answer = context_.host.find(request, outside_.platform);
    extend(tried, answer.tried);
    answer.tried = tried;
  }
  if (!answer.library) return {Class::missing, nullptr, "", answer.tried};
  for (const std::string& glob : options_.exclude) {
    if (has(glob, "/") &&
        (matches(glob, answer.library->location) || matches(glob, real_path(answer.library->location))))
      return resolve::excluded_by(glob);
  }
  answer.kind = outside_.to_bundle(request.name);
  return answer;
}

Strings Classifier::candidates(const Request& pattern) {
  if (linked_.contains(&pattern.by)) return {};
  // A directory may hold several toolkits' versions.
  const gpu::Catalogue& catalogue = context_.catalogue;
  const auto suits = [&](const std::string& name) {
    const auto common = catalogue.common_cuda_majors({pattern.by.linkage().soname.value_or(""), name});
    return !skipped_.contains(name) && (!common || !common->empty());
  };
  const auto names_of = [&](std::vector<LibraryPtr> files) {
    std::erase_if(files, [&](const LibraryPtr& it) {
      return !it || !it->member.facts || !suits(it->linkage().soname.value_or(""));
    });
    Strings names = resolve::names_to_open(files);
    std::erase_if(names, [&](const std::string& name) { return !suits(name); });
    return names;
  };
  std::vector<LibraryPtr> held;
  for (const std::string& location : site_.locate(pattern.name)) held.push_back(site_.at(location));
  Strings names = names_of(held);
  Strings ignored;
  for (const Place& place : places_for(pattern)) {
    if (!names.empty()) break;
    std::vector<LibraryPtr> files;
    for (const std::string& path : place.paths_matching(pattern.name)) {
      if (const auto outside = outside_.first(base_name(path)); !outside)
        files.push_back(open(place, path, ignored));
      else if (!contains(names, base_name(path)))
        names.push_back(base_name(path));
    }
    extend(names, names_of(files));
  }
  return names;
}

void Classifier::expect(const Strings& names) {
  for (const std::string& name : names) {
    if (outside_.first(name)) continue;
    for (const Place& place : from_) {
      for (const std::string& path : place.wheel ? place.paths_matching(name) : Strings{}) place.wheel->prefetch(path);
    }
  }
}

Strings Classifier::names_matching(const std::string& glob) const {
  std::vector<Place> places = from_;
  for (const resolve::Directory& directory : environment_path()) places.push_back({directory.path, nullptr, ""});
  Strings names;
  for (const Place& place : places) {
    for (const std::string& path : place.paths_matching(glob)) add_once(names, base_name(path));
  }
  return names;
}

resolve::Provider* Classifier::wheel_of(const resolve::Library& library) const {
  return wheels_.contains(&library) ? wheels_.at(&library).get() : nullptr;
}

}  // namespace wheelfix::plan

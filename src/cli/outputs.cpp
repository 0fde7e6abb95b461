#include "wheelfix/cli/outputs.hpp"

#include "wheelfix/io/error.hpp"
#include "wheelfix/io/file.hpp"

namespace wheelfix::cli {

Outputs::Outputs(const Strings& inputs, const Options& options) {
  for (const std::string& input : inputs) {
    if (read_.emplace(destination_of(input), input).second) inputs_.push_back(input);
  }
  for (const Strings& paths :
       {options.bundle.from, options.bundle.link, options.with, options.catalogues, {options.config}}) {
    for (const std::string& path : paths) {
      if (is_file(path)) read_.emplace(destination_of(path), path);
    }
  }
}

void Outputs::claim(const std::string& output, const std::string& input) {
  const std::string path = destination_of(output);
  if (const auto other = read_.find(path); other != read_.end() && other->second != input) {
    throw refused("the result of `{}` would replace `{}`, which is an input too", input, other->second)
        .with_hint("write to a directory that holds no input");
  }
  const std::string& first = claimed_.emplace(path, input).first->second;
  if (first != input)
    throw refused("the results of `{}` and `{}` would both be `{}`", first, input, output)
        .with_hint("give each its own `-w`");
}

std::string Outputs::prepare(const std::string& output, const std::string& input) {
  claim(output, input);
  make_directories(directory_of(output));
  return destination_of(output);
}

}  // namespace wheelfix::cli

// What a step of edits asks of one file's dynamic table and program headers, with patchelf's meaning.
#pragma once

#include "wheelfix/elf/edit.hpp"
#include "wheelfix/plan/context.hpp"
#include "wheelfix/plan/edit_options.hpp"

namespace wheelfix::plan {

/// In a wheel or a directory, an edit passes over the files that it does not suit. Of a bare file it is demanded.
enum class Demand : bool { where_it_suits, always };

/// `home` is where the file will be installed.
elf::Changes linkage_changes(const Edits& edits, const tree::FilePtr& file, const resolve::Installation& home,
                             Demand demand, const Context& context, Findings& findings);

}  // namespace wheelfix::plan

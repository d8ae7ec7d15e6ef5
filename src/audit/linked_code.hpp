#pragma once

#include "audit/combine.hpp"

namespace tfhpc {

/// Revises what each file seemed to need alone, by what the others do with it. A library runs only
/// the code that its users import, and the question to the CPU may be in another file than the code
/// that it guards. `files` has the largest first.
void follow_links(std::vector<FileFindings>& files);

}  // namespace tfhpc

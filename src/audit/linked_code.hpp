#pragma once

#include "audit/combine.hpp"

namespace tfhpc {

/// Revises the per-file verdicts using calls between files: a library runs only what its users
/// import, and a dispatcher may guard code in another file. `files` must have the largest first.
void follow_links(std::vector<FileFindings>& files, FindingsCache& cache);

}  // namespace tfhpc

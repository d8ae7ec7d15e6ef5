#pragma once

#include "audit/audit.hpp"
#include "audit/findings_cache.hpp"
#include "audit/linkage.hpp"

namespace tfhpc {

struct FileFindings {
    LinkedFile* file = nullptr;
    std::uint64_t code_size = 0;
    bool is_input = false;  ///< it was submitted for the audit, not merely linked by such a file
    Requirements needs{};
    IsaFindings isa{};
};

/// The directory of the Python package that a file belongs to.
fs::path package_of(const fs::path& name);

/// Merges the findings on files that run in one process. A CPU check in one file can make a feature
/// of another file dispatched.
Audit combine(std::vector<FileFindings> files, FindingsCache& cache);

}  // namespace tfhpc

#pragma once

#include "audit/audit.hpp"
#include "audit/linkage.hpp"

namespace tfhpc {

struct FileFindings {
    fs::path name;
    Requirements needs;
    IsaFindings isa;
    Strings libraries;
    std::uint64_t code_size = 0;
    LinkedFile* file = nullptr;
    bool is_given = false;  ///< it is part of what is checked, and not merely linked by that
};

/// The directory of the Python package that a file belongs to.
fs::path package_of(const fs::path& name);

/// What files need that run together. One can excuse another, by choosing whether to use it.
Audit combine(std::vector<FileFindings> files);

}  // namespace tfhpc

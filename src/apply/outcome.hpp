#pragma once

#include "pipeline/record.hpp"

namespace tfhpc {

struct ApplyOptions {
    bool is_dry_run = false;
    bool prunes = false;   ///< removes what is served but not declared
    bool updates = false;  ///< asks the channel again, whatever is locked
    bool no_wait = false;
};

/// One thing that `apply` did, or would do.
struct Change {
    std::string action;
    std::string module;
    std::string detail;
};

struct ApplyFailure {
    std::string module;  ///< empty if it failed before that was known
    Error error;
    std::optional<BuildRecord> attempt{};  ///< whose log tells more
};

struct ApplyOutcome {
    std::vector<Change> changes{};
    std::vector<ApplyFailure> failures{};
    std::vector<BuildRecord> under_way{};
    Strings undeclared{};  ///< versions, or builds of a declared version
    std::size_t tables = 0;
};

}  // namespace tfhpc

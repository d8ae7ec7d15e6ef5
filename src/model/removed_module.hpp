#pragma once

#include "model/catalog.hpp"

namespace tfhpc {

/// What a job that loads a removed module gets as TFHPC_AS_OF: the moment before the removal that
/// took `last`, the module's last build. So the job gets those builds, and none that went earlier.
inline std::int64_t before_removal(const Catalog& catalog, const std::string& module,
                                   const RetiredBuild& last) {
    auto first = last.since;
    for (const auto& one : catalog.retired) {
        if (one.build.name.has_module(module) && !one.removed_as.empty() &&
            one.removed_as == last.removed_as)
            first = std::min(first, one.since);
    }
    return first - 1;
}

}  // namespace tfhpc

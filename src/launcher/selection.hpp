#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/choice.hpp"
#include "model/site_layout.hpp"

namespace tfhpc {

/// What one loaded module means on this node.
struct Selection {
    SiteLayout site;
    std::string module;
    PublishedBuild build;            ///< the best that runs here; if none does, the most modest
    std::optional<Error> refusal{};  ///< set if none runs here
    Strings other_site_packages{};   ///< of the package's other bases with the same Python

    /// Where Python imports the build from.
    [[nodiscard]] SiteLayout::Path library() const {
        return build.directory ? site.root / *build.directory
                               : SiteLayout::Path(build.base.site_packages);
    }
};

struct Selections {
    std::vector<Selection> chosen;       ///< the latest loaded first
    std::optional<ThreadPolicy> policy;  ///< of that one's site
    Strings warnings;
};

/// A build for each loaded module. `python_abi` is that of a Python that is running already.
Selections select_builds(const Environment& environment, const std::string& python_abi = {});

}  // namespace tfhpc

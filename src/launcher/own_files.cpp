#include "launcher/own_files.hpp"

#include "model/site_layout.hpp"
#include "support/process.hpp"

namespace tfhpc {

const OwnFiles& own_files() {
    static const auto files = []() -> OwnFiles {
        const auto top = this_program().parent_path().parent_path();
        if (const auto site = SiteLayout::around_runtime(top))
            return {top / "libexec", site->runtime_python()};
        // tfhpc-full lies in libexec/tfhpc, one level deeper than the launcher.
        const auto prefix = top.filename() == "libexec" ? top.parent_path() : top;
        return {prefix / "libexec/tfhpc", prefix / "share/tfhpc/python"};
    }();
    return files;
}

}  // namespace tfhpc

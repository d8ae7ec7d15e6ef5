#pragma once

#include "support/files.hpp"

namespace tfhpc {

/// Where the running launcher's own files lie: in a site's runtime/, or where tfhpc is installed.
struct OwnFiles {
    fs::path helpers;
    fs::path python;
};

const OwnFiles& own_files();

}  // namespace tfhpc

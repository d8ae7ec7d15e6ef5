#include <unistd.h>

#include <fstream>

#include "site/site.hpp"
#include "support/dates.hpp"

namespace tfhpc {

void Site::log_change(const std::string& what) const {
    has_changed = true;
    std::ofstream(layout.root / "changes.log", std::ios::app)
        << format_time(std::time(nullptr)) << ' ' << ::getuid() << ' ' << what << '\n';
}

}  // namespace tfhpc

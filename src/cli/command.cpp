#include "cli/command.hpp"

#include <sys/stat.h>

#include "site/sharing.hpp"

namespace tfhpc {

Site Context::site_to_write() const {
    undo_umask(layout(), ::umask(022));
    return site();
}

Site Context::site_to_follow() const {
    ::umask(022);
    return site();
}

}  // namespace tfhpc

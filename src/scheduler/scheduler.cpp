#include "scheduler/scheduler.hpp"

namespace tfhpc {

Environment job_environment(const Environment& submitter) {
    Environment clean(
        {{"PATH", "/usr/local/bin:/usr/bin:/bin"}, {"LANG", "C"}, {"TFHPC_OWN_JOB", "1"}});
    for (const char* name : {"HOME", "USER", "LOGNAME", "SUDO_USER"}) {
        if (const auto value = submitter.get(name)) clean.set(name, *value);
    }
    return clean;
}

std::chrono::milliseconds polling_interval(std::chrono::steady_clock::duration waited) {
    using std::chrono::milliseconds;
    return std::clamp(std::chrono::duration_cast<milliseconds>(waited / 30), milliseconds(250),
                      milliseconds(30'000));
}

}  // namespace tfhpc

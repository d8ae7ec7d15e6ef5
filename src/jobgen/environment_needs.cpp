#include "jobgen/environment_needs.hpp"

#include "audit/python_base.hpp"
#include "pipeline/base.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

Requirements read_environment(const Site& site, const JobSoftware& software, const Base& own) {
    // The module's base is another on each kind of node, so only what the user added counts there.
    auto setting = setting_on(site, software.base_of_venv);
    setting.library_path = site.environment.text("LD_LIBRARY_PATH");
    setting.before_decoding = [&] { report_progress("Reading the machine code in " + own.prefix); };
    return audit_path(software.base_of_venv ? own.site_packages : own.prefix, setting).needs;
}

}  // namespace

std::optional<OwnCode> needs_of_environment(const Site& site, const JobSoftware& software) {
    const auto environment = software.python_environment();
    if (!environment) return std::nullopt;
    OwnCode code{environment->title()};
    try {
        code.needs = read_environment(site, software, describe_base(environment->prefix));
    } catch (const std::exception& error) {
        report_warning(code.title + " cannot be checked, so the job may land where it does not " +
                       "run: " + error.what());
        return std::nullopt;
    }
    // These are the same on every node, and may lie in a package that the job never imports.
    if (!code.needs.faults.empty()) {
        report_warning("in " + code.title + ", " + code.needs.faults[0] + ". `tfhpc check " +
                       environment->prefix.string() + "` tells more");
    }
    code.needs.faults.clear();
    code.needs.doubts.clear();
    return code;
}

}  // namespace tfhpc

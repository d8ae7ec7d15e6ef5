#include "jobgen/environment_needs.hpp"

#include <fmt/format.h>

#include "audit/python_path.hpp"
#include "model/json.hpp"
#include "pipeline/base.hpp"
#include "pipeline/checksum.hpp"
#include "support/console.hpp"
#include "support/process.hpp"

namespace tfhpc {
namespace {

/// Changes when a package is installed or a library is replaced, and with tfhpc itself.
std::string fingerprint_of(const Strings& directories, const std::string& library_path) {
    const auto stamp = [](const fs::path& path) {
        std::error_code unknown;
        return fmt::format("{} {}", path.string(),
                           fs::last_write_time(path, unknown).time_since_epoch().count());
    };
    std::set<std::string> lines{library_path, stamp(this_program())};
    for (const auto& directory : directories) {
        lines.insert(stamp(directory));
        for (const auto& entry : fs::recursive_directory_iterator(
                 directory, fs::directory_options::skip_permission_denied)) {
            if (has_substring(entry.path().filename().string(), ".so"))
                lines.insert(stamp(entry.path()));
        }
    }
    return checksum_of_texts({lines.begin(), lines.end()});
}

Requirements read_environment(const Site& site, const JobSoftware& software, const Base& own) {
    // The module's base is another on each kind of node, so only what the user added counts there.
    auto setting = setting_on(site, software.base_of_venv);
    setting.library_path = site.environment.text("LD_LIBRARY_PATH");
    const auto& path = software.base_of_venv ? own.site_packages : own.prefix;
    auto directories = software.base_of_venv ? Strings{} : inherited_directories(own);
    directories.push_back(path);

    const auto& shell = site.environment;
    // cron and Ansible may set neither.
    const bool has_cache = shell.has_any({"XDG_CACHE_HOME", "HOME"});
    const auto kept =
        fs::path(shell.get("XDG_CACHE_HOME").value_or(shell.text("HOME") + "/.cache")) /
        "tfhpc/environments" / (abbreviated(checksum_of_texts({path})) + ".json");
    const auto fingerprint = fingerprint_of(directories, setting.library_path);
    const auto record = Json::parse(read_start(kept, mebibyte).value_or(""), nullptr, false);
    if (record.is_object() && record.value("fingerprint", "") == fingerprint)
        return record.at("needs").get<Requirements>();

    report_progress("Reading the machine code in " + own.prefix);
    auto needs = audit_path(path, setting).needs;
    try {
        if (has_cache) write_record(kept, {{"fingerprint", fingerprint}, {"needs", needs}});
    } catch (const std::exception& error) {
        report_warning(error.what());
    }
    return needs;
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

// changes.log has a line for each change to the site: its time, its account, and what it was.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "site/site.hpp"
#include "support/console.hpp"
#include "support/dates.hpp"
#include "support/file_lock.hpp"
#include "support/process.hpp"
#include "support/quote.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

// A static program cannot ask LDAP or SSSD itself, so getent does. $USER is not asked, since cron
// does not set it and `su` leaves it as it was.
std::string name_of_account(std::int64_t uid) {
    auto number = std::to_string(uid);
    try {
        const auto said =
            run_program({{"getent", "passwd", number}, {}}, {}, std::chrono::seconds(10));
        return said.status == 0 ? said.output.substr(0, said.output.find(':')) : number;
    } catch (const Error&) {
        return number;
    }
}

/// Who has become this account. `su` leaves no variable, but the kernel knows who logged in.
std::optional<std::string> person_behind(const Environment& environment) {
    if (auto name = environment.get("SUDO_USER")) return name;
    // A job inherits the login of whoever started the scheduler.
    if (environment.has_any({"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "JOB_ID"})) return {};
    const auto login = parse_count(read_start("/proc/self/loginuid", 16).value_or("")).value_or(0);
    if (login == 0 || login == ::geteuid() || login == static_cast<uid_t>(-1)) return {};
    return name_of_account(login);
}

/// One word: `alice`, or `alice(root)` under sudo.
std::string account_in_log(const Environment& environment) {
    static const auto account = name_of_account(::geteuid());
    const auto person = person_behind(environment).value_or(account);
    return join(words(one_line(person == account ? account : person + '(' + account + ')')), "_");
}

/// Adds the whole line, or nothing.
void add_to_log(const fs::path& log, std::string line) {
    const Descriptor file(::open(log.c_str(), O_RDWR | O_APPEND | O_CLOEXEC));
    if (!file && (errno == ENOENT || errno == EACCES)) {
        // The log is new, or belongs to another account that may write in the site, such as root.
        return write_atomically(log,
                                (fs::exists(log) ? read_file(log, 256 * mebibyte) : "") + line);
    }
    struct stat status {};
    if (!file || ::fstat(file.get(), &status) != 0) throw_system_error("write", log);
    // A node may have crashed in the middle of a line.
    if (char last = '\n'; ::pread(file.get(), &last, 1, status.st_size - 1) == 1 && last != '\n')
        line.insert(0, "\n");
    // NFS tells of a full disk only when the data is flushed.
    if (write_all(file.get(), line) && (::fsync(file.get()) == 0 || errno == EINVAL)) return;
    const int cause = errno;
    if (::ftruncate(file.get(), status.st_size) == 0) errno = cause;
    throw_system_error("write", log);
}

/// Two nodes that append to a file on NFS can overwrite each other's lines. But a full disk has no
/// room for a lock, and may have room for the line.
std::optional<FileLock> lock_log_if_possible(const SiteLayout& site) {
    try {
        return FileLock(site.root / ".changes.lock");
    } catch (const Error&) {
        return std::nullopt;
    }
}

}  // namespace

void Site::log_change(const std::string& what) const {
    has_changed = true;
    const auto entry = account_in_log(environment) + ' ' + one_line(without_credentials(what));
    try {
        const auto lock = lock_log_if_possible(layout);
        add_to_log(layout.root / "changes.log",
                   format_time(std::time(nullptr)) + ' ' + entry + '\n');
    } catch (const std::exception& error) {
        report_warning(std::string(error.what()) + ", so this is not logged: " + entry);
    }
}

}  // namespace tfhpc

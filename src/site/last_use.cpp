#include "site/last_use.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "model/use_record.hpp"
#include "site/sharing.hpp"
#include "support/console.hpp"
#include "support/process.hpp"

namespace tfhpc {
namespace {

/// The directory of the records, and then any that served before slurm.work was set.
std::vector<fs::path> use_directories(const Site& site) {
    const auto own = site.layout.root / ".usage";
    if (const auto work = site.work_for(own)) return {*work, own};
    return {own};
}

struct UseRecord {
    fs::path path;
    std::int64_t time = 0;
};

/// The latest record of each build and user.
using UseRecords = std::map<std::pair<std::string, uid_t>, UseRecord>;

/// Adds a directory's records, and gives each other entry to `pass_over`. Users can put anything
/// there, so nothing is opened or followed. False if the directory cannot be listed.
bool read_use_records(const fs::path& directory, const Catalog& catalog, UseRecords& records,
                      const std::function<void(const fs::path&)>& pass_over) {
    std::map<std::string, std::string> modules;
    for (const auto* build : catalog.all_builds())
        modules.emplace(use_record_target(build->name), build->name.module());
    std::error_code error;
    for (fs::directory_iterator entry(directory, error); entry != end(entry);
         entry.increment(error)) {
        // The entry is looked at twice, in case its maker swaps it between its target and its
        // owner.
        struct stat before {};
        struct stat status {};
        std::error_code not_a_link;
        const auto& path = entry->path();
        if (::lstat(path.c_str(), &before) != 0) continue;
        const auto module = modules.find(fs::read_symlink(path, not_a_link));
        if (module == modules.end()) {
            pass_over(path);
        } else if (::lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode) &&
                   status.st_ino == before.st_ino && status.st_uid == before.st_uid) {
            // An owner can set any mtime, but the ctime is never in the future.
            UseRecord found{path, std::min(status.st_mtime, status.st_ctime)};
            auto& latest = records[{module->second, status.st_uid}];
            if (latest.path.empty() || latest.time < found.time) std::swap(latest, found);
            if (!found.path.empty()) pass_over(found.path);
        }
    }
    return !error;
}

// A static program cannot ask LDAP or SSSD itself, so getent does.
std::map<std::string, std::string> accounts_by_number(const Site& site, const UseRecords& records) {
    std::set<std::string> numbers;
    for (const auto& [key, record] : records) numbers.insert(std::to_string(key.second));
    if (numbers.empty()) return {};
    Invocation getent{{"getent", "passwd"}, job_environment(site.environment)};
    append(getent.arguments, {numbers.begin(), numbers.end()});
    std::map<std::string, std::string> names;
    try {
        for (const auto& line :
             split(run_program(getent, {}, std::chrono::seconds(30)).output, '\n')) {
            if (const auto fields = split(line, ':'); fields.size() > 2)
                names.emplace(fields[2], fields[0]);
        }
    } catch (const Error&) {
        return {};
    }
    return names;
}

/// Lets the admins list the directory, and users add to it if `is_open`.
void set_use_access(const Site& site, const fs::path& directory, bool is_open) {
    struct stat top {};
    struct stat status {};
    if (::stat(site.layout.root.c_str(), &top) != 0 || ::stat(directory.c_str(), &status) != 0)
        throw_system_error("read", directory);
    const bool is_groups = is_group_directory(site.layout.root);
    // It is not setgid, so that what users put there counts against their own group's quota.
    const mode_t mode = S_ISVTX | S_IRWXU | (is_groups ? S_IRWXG : 0U) | (is_open ? 0033U : 0U);
    const auto owner = ::geteuid() == 0 ? top.st_uid : status.st_uid;
    const auto group = is_groups ? top.st_gid : status.st_gid;
    if (((owner != status.st_uid || group != status.st_gid) &&
         ::chown(directory.c_str(), owner, group) != 0) ||
        ((status.st_mode & 07777U) != mode && ::chmod(directory.c_str(), mode) != 0)) {
        throw Error("cannot " + std::string(is_open ? "open " : "close ") + directory.string() +
                        " to users' records",
                    "Its owner, user " + std::to_string(status.st_uid) + ", must run `" +
                        site.command({"modules"}) + "`.");
    }
}

}  // namespace

std::optional<LastUses> last_uses(const Site& site) {
    const auto catalog = site.catalog();
    UseRecords records;
    const auto read = [&](const fs::path& directory) {
        return read_use_records(directory, catalog, records, [](const fs::path&) {});
    };
    if (!catalog.records_use || !read(site.layout.use_records())) return std::nullopt;
    for (const auto& directory : use_directories(site)) {
        if (!is_same_file(directory, site.layout.use_records())) read(directory);
    }
    const auto names = accounts_by_number(site, records);
    LastUses uses;
    for (const auto& [key, record] : records) {
        const auto number = std::to_string(key.second);
        uses[key.first].push_back(
            {record.time, key.second, names.contains(number) ? names.at(number) : number});
    }
    for (auto& [module, list] : uses)
        std::ranges::stable_sort(list, std::greater(), &LastUse::time);
    return uses;
}

void keep_use_records(const Site& site, const Catalog& catalog) {
    const auto link = site.layout.use_records();
    const auto directories = use_directories(site);
    const auto& current = directories[0];
    try {
        if (catalog.records_use) {
            if (directories.size() > 1) make_shared_directory(site, current.parent_path());
            if (::mkdir(current.c_str(), S_IRWXU) != 0 && errno != EEXIST)
                throw_system_error("create", current);
            link_atomically(directories.size() > 1 ? current : ".." / current.filename(), link);
        } else {
            ::unlink(link.c_str());
        }
        for (const auto& directory : directories) {
            if (::access(directory.c_str(), F_OK) != 0) continue;
            set_use_access(site, directory, catalog.records_use && directory == current);
            UseRecords kept;
            read_use_records(directory, catalog, kept,
                             [](const fs::path& other) { ::unlink(other.c_str()); });
        }
    } catch (const Error& error) {
        // The modules serve all the same.
        report_warning(error.full_text());
    }
}

}  // namespace tfhpc

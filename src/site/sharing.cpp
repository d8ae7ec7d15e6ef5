#include "site/sharing.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "support/console.hpp"
#include "support/process.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

bool is_entered(const struct stat& status) {
    return S_ISDIR(status.st_mode) || (status.st_mode & S_IXUSR) != 0;
}

mode_t shared_mode(const struct stat& status) {
    return (status.st_mode & (S_ISGID | S_IWUSR)) | (is_entered(status) ? 0555U : 0444U);
}

/// The directory of the records of use, which others may add to and cannot list.
bool is_drop_box(const struct stat& status) {
    return S_ISDIR(status.st_mode) && (status.st_mode & (S_ISVTX | S_IROTH)) == S_ISVTX;
}

/// Lets a group do with one of this user's files all that its owner may, and others at most read
/// it. False if the file is another's, or stays with another group.
bool give_to_group(const fs::path& path, gid_t group, bool opens_to_all = false) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || S_ISLNK(status.st_mode)) return false;
    if (is_drop_box(status)) {
        return ::lchown(path.c_str(), static_cast<uid_t>(-1), group) == 0 &&
               ::chmod(path.c_str(), (status.st_mode & 07777U) | S_IRWXG) == 0;
    }
    auto mode = opens_to_all ? shared_mode(status) : status.st_mode & 0777U & ~mode_t{S_IWOTH};
    // conda links files from the admin's own cache, which is not the group's to change.
    const bool may_regroup = S_ISDIR(status.st_mode) || status.st_nlink == 1;
    const bool has_group =
        status.st_gid == group ||
        (may_regroup && ::lchown(path.c_str(), static_cast<uid_t>(-1), group) == 0);
    if (has_group && S_ISDIR(status.st_mode)) mode |= S_ISGID | S_IRWXU;
    if (has_group) mode |= (mode & S_IRWXU) >> 3U;
    return (mode == (status.st_mode & 07777U) || ::chmod(path.c_str(), mode) == 0) && has_group;
}

std::pair<mode_t, gid_t> mode_and_group(const fs::path& path) {
    struct stat status {};
    ::lstat(path.c_str(), &status);
    return {status.st_mode, status.st_gid};
}

/// Returns how many files that changed.
std::size_t give_contents_to_group(const fs::path& top, gid_t group) {
    std::size_t changed = 0;
    std::error_code gone;
    for (fs::recursive_directory_iterator entry(top, fs::directory_options::skip_permission_denied,
                                                gone);
         entry != end(entry); entry.increment(gone)) {
        const auto before = mode_and_group(entry->path());
        give_to_group(entry->path(), group);
        if (mode_and_group(entry->path()) != before) ++changed;
        if (struct stat status{};
            ::lstat(entry->path().c_str(), &status) == 0 && is_drop_box(status))
            entry.disable_recursion_pending();
    }
    return changed;
}

gid_t group_of(const fs::path& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0) throw_system_error("read", path);
    return status.st_gid;
}

/// Makes a directory that only this user may change, even within a group's.
void make_own_directory(const fs::path& directory) {
    std::error_code error;
    fs::create_directories(directory, error);
    errno = error.value();
    if (error) throw_system_error("create", directory);
}

/// The top's mode says that the work is done, so it is changed last.
void hand_over(const fs::path& directory, gid_t group, const std::string& name) {
    if (is_shared_with(directory, group)) return;
    make_own_directory(directory);
    const auto top = fs::canonical(directory);
    const auto refusal = "cannot give " + directory.string() + " to the group " + name;
    const auto* const remedy = "Its owner must run `tfhpc init`, as a member of that group.";
    if (::chown(top.c_str(), static_cast<uid_t>(-1), group) != 0 ||
        ::chmod(top.c_str(), static_cast<mode_t>(fs::status(top).permissions()) & 0755U) != 0)
        throw Error(refusal, remedy);
    give_contents_to_group(top, group);
    if (!give_to_group(top, group) || !is_shared_with(top, group)) throw Error(refusal, remedy);
    report_progress("Gave " + directory.string() + " to the group " + name);
}

/// A failure is left to the command that needs the directory, which may only read it.
void try_to_share(const Site& site, const std::optional<fs::path>& directory) {
    try {
        if (directory) make_shared_directory(site, *directory);
    } catch (const Error&) {
        return;
    }
}

/// The files in a site that admins write with tools of their own.
std::vector<fs::path> written_by_admins(const SiteLayout& site) {
    std::vector<fs::path> paths;
    for (const auto& entry : list_directory(site.root)) {
        const bool is_tree =
            contains(Strings{"packages", "recipes", "templates"}, entry.filename().string());
        if (is_tree || entry.extension() == ".toml") paths.push_back(entry);
        if (!is_tree) continue;
        std::error_code unreadable;
        for (const auto& part : fs::recursive_directory_iterator(
                 entry, fs::directory_options::skip_permission_denied, unreadable))
            paths.push_back(part);
    }
    return paths;
}

void undo_umask_of(const fs::path& path, mode_t umask) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || status.st_uid != ::geteuid()) return;
    // A setgid directory is one that a group of admins shares on purpose.
    if (S_ISLNK(status.st_mode) || ((status.st_mode & S_ISGID) != 0 && (umask & S_IWGRP) == 0) ||
        (status.st_mode & 0777U) != ((is_entered(status) ? 0777U : 0666U) & ~umask))
        return;
    if (const auto text = S_ISREG(status.st_mode) ? read_start(path, mebibyte) : std::nullopt;
        text && without_credentials(*text) != *text) {
        ::chmod(path.c_str(), status.st_mode & 0755U);
        return;
    }
    const bool is_groups = is_group_directory(path.parent_path());
    if (is_groups && (status.st_mode & S_IRWXO) == (shared_mode(status) & S_IRWXO)) return;
    if (::chmod(path.c_str(), shared_mode(status)) == 0) {
        report_progress("Made " + path.string() + " readable by all" +
                        (is_groups ? "" : ", and writable by you alone"));
    }
}

}  // namespace

void share_tree(const fs::path& top) {
    if (is_group_directory(top.parent_path())) {
        const auto group = group_of(top.parent_path());
        give_to_group(top, group, true);
        for (const auto& entry : fs::recursive_directory_iterator(top))
            give_to_group(entry, group, true);
        return;
    }
    for (const auto& entry : fs::recursive_directory_iterator(top)) {
        struct stat status {};
        if (::lstat(entry.path().c_str(), &status) == 0 && !S_ISLNK(status.st_mode) &&
            (status.st_mode & 07777U) != shared_mode(status))
            ::chmod(entry.path().c_str(), shared_mode(status));
    }
}

void undo_umask(const SiteLayout& site, mode_t umask) {
    std::error_code unreadable;
    if ((umask & 077U) == 022U || !fs::is_directory(site.root, unreadable) ||
        ::access(site.root.c_str(), W_OK) != 0)
        return;
    // In a site that is in use already, a closed top directory means that the site is private.
    if (!fs::exists(site.nodes()) && !fs::exists(site.index_file()))
        undo_umask_of(site.root, umask);
    for (const auto& path : written_by_admins(site)) undo_umask_of(path, umask);
}

void make_shared_directory(const Site& site, const fs::path& directory) {
    if (!is_group_directory(site.layout.root)) return make_own_directory(directory);
    const auto group = group_of(site.layout.root);
    hand_over(directory, group, site.config.admins.value_or(std::to_string(group)));
}

// A static program cannot ask LDAP or SSSD itself, so getent does.
std::optional<gid_t> admins_group(const Site& site) {
    if (!site.config.admins) return std::nullopt;
    auto id = parse_count(*site.config.admins);
    if (!id) {
        const auto said = run_program(
            {{"getent", "group", "--", *site.config.admins}, job_environment(site.environment)});
        const auto fields = split(said.output, ':');
        if (said.status == 0 && fields.size() > 2) id = parse_count(fields[2]);
    }
    if (!id || *id >= static_cast<gid_t>(-1)) return std::nullopt;
    return static_cast<gid_t>(*id);
}

bool is_shared_with(const fs::path& directory, gid_t group) {
    return is_group_directory(directory) && group_of(directory) == group;
}

void share_with_admins(const Site& site) {
    const auto& root = site.layout.root;
    if (!site.config.admins) {
        // A new site does not become a group's just because it lies in that group's directory.
        auto above = root;
        while (!fs::exists(above) && above.has_relative_path()) above = above.parent_path();
        if (above != root && is_group_directory(above)) make_own_directory(root);
        if (::access(root.c_str(), W_OK) == 0) try_to_share(site, site.work_for(root / ""));
        return;
    }
    if (::access(root.c_str(), W_OK) != 0) return;
    // A compute node may not know the group's name, and need not once the site is the group's.
    if (const auto group = admins_group(site)) {
        const bool was_shared = is_shared_with(root, *group);
        hand_over(root, *group, *site.config.admins);
        if (!was_shared) site.log_change("gave the site to the group " + *site.config.admins);
    } else if (!is_group_directory(root)) {
        Settings::load(site.layout.config_file())
            .refuse("admins", "names no group that this machine knows",
                    "`id -Gn` lists the groups that you are in.");
    }
    const auto group = group_of(root);
    for (const auto& path : written_by_admins(site.layout)) give_to_group(path, group);
    try_to_share(site, site.config.build.downloads);
    try_to_share(site, site.work_for(root / ""));
}

void share_own_files(const Site& site) {
    if (!is_group_directory(site.layout.root)) return;
    const auto group = group_of(site.layout.root);
    auto changed = give_contents_to_group(site.layout.root, group);
    if (is_shared_with(site.downloads(), group))
        changed += give_contents_to_group(site.downloads(), group);
    if (changed > 0) site.log_change("gave " + counted(changed, "file") + " to the site's group");
}

}  // namespace tfhpc

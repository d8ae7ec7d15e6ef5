#include <sys/stat.h>
#include <unistd.h>

#include "doctor/checks.hpp"
#include "pipeline/imported_base.hpp"
#include "site/proxy.hpp"
#include "site/sharing.hpp"
#include "support/file_lock.hpp"
#include "support/lock_claim.hpp"
#include "support/quote.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

mode_t mode_of(const fs::path& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 ? status.st_mode : 0755;
}

/// The directories on the way to `path`, and itself, that others cannot enter.
Strings closed_above(fs::path path) {
    Strings closed;
    for (; path.has_relative_path(); path = path.parent_path()) {
        if ((mode_of(path) & S_IXOTH) == 0) closed.insert(closed.begin(), path);
    }
    return closed;
}

struct WrongModes {
    std::optional<gid_t> admins;
    Strings unreadable{};
    Strings writable{};
    Strings unshared{};
    Strings locks{};  ///< those that someone has claimed

    void judge(const fs::path& path) {
        const auto mode = mode_of(path);
        const mode_t needed = S_IROTH | ((mode & S_IXUSR) != 0 ? S_IXOTH : 0);
        if ((mode & needed) != needed) unreadable.push_back(path);
        // A setgid directory is shared by a group of admins, so that group may write in it.
        const bool is_admins = (mode_of(S_ISDIR(mode) ? path : path.parent_path()) & S_ISGID) != 0;
        if ((mode & S_IWOTH) != 0 || ((mode & S_IWGRP) != 0 && !is_admins))
            writable.push_back(path);
        // Python makes __pycache__ for whoever runs it, and nothing waits for its deletion.
        if (admins && S_ISDIR(mode) && !is_shared_with(path, *admins) &&
            path.filename() != "__pycache__")
            unshared.push_back(path);
    }
};

/// Locks and scratch are private on purpose, and their names start with a dot.
WrongModes wrong_modes_in(const fs::path& root, std::optional<gid_t> admins) {
    WrongModes wrong{admins};
    wrong.judge(root);
    for (auto entry =
             fs::recursive_directory_iterator(root, fs::directory_options::skip_permission_denied);
         entry != end(entry); ++entry) {
        const auto& path = entry->path();
        if (path.filename().string().starts_with('.') && path.stem() != ".modulerc") {
            entry.disable_recursion_pending();
            if (path.extension() == claims_suffix)
                wrong.locks.push_back(path.parent_path() / path.stem());
        } else if (!entry->is_symlink()) {
            wrong.judge(entry->path());
        }
    }
    return wrong;
}

std::string first_and_count(const Strings& paths) {
    return paths[0] +
           (paths.size() > 1 ? " and " + std::to_string(paths.size() - 1) + " more" : "");
}

void check_admins(const Site& site, const WrongModes& wrong, Diagnoses& found) {
    const auto& root = site.layout.root;
    if (site.config.admins && !wrong.admins) {
        found.push_back({"admins", "this machine knows no group " + *site.config.admins,
                         command_to_edit_settings(site)});
    } else if (!wrong.unshared.empty()) {
        struct stat status {};
        ::stat(wrong.unshared[0].c_str(), &status);
        const auto owner = "user " + std::to_string(status.st_uid);
        found.push_back(
            {"admins",
             "the group " + *site.config.admins + " cannot change " +
                 first_and_count(wrong.unshared) +
                 (status.st_uid == ::geteuid() ? "" : ". Only " + owner + " can mend that"),
             site.command({"init"})});
    } else if (!site.config.admins && is_group_directory(root)) {
        found.push_back({"admins", "a group can change the site, though site.toml names no admins",
                         "chmod -R g-w " + shell_word(root.string()), false});
    }
}

void check_locks(const Strings& locks, Diagnoses& found) {
    for (const auto& lock : locks) {
        const auto holder = silent_holder_of(lock);
        if (!holder) continue;
        const auto cause = holder->who + " holds " + lock + " and gives no sign of life. ";
        if (holder->is_alive) {
            found.push_back({"lock", cause + "Commands wait until it goes on or is ended there",
                             "ps -f " + shell_word(words(holder->who).at(1))});
        } else {
            found.push_back({"lock", cause + "The next command will wait, and then take it over",
                             "rm -r " + shell_word(lock + std::string(claims_suffix)), false});
        }
    }
}

bool has_password(const fs::path& file) {
    const auto text = read_start(file, mebibyte).value_or("");
    return without_credentials(text) != text;
}

/// Those outside site.toml, whose files may be closed to users.
void check_passwords(const Site& site, Diagnoses& found) {
    const auto login = proxy_login_file(site.layout);
    const bool is_admins = is_group_directory(site.layout.root);
    if (fs::exists(login) && (mode_of(login) & (is_admins ? S_IROTH : S_IROTH | S_IRGRP)) != 0) {
        found.push_back({"credentials", "users can read the proxy's password, so change it too",
                         (is_admins ? "chmod 660 " : "chmod 600 ") + shell_word(login.string())});
    }
    for (const char* folder : {"", "recipes", "packages"}) {
        for (const auto& file : list_directory(site.layout.root / folder)) {
            if (file.extension() == ".toml" && file != site.layout.config_file() &&
                (mode_of(file) & S_IROTH) != 0 && has_password(file))
                found.push_back({"credentials", "users can read a password in " + file.string(),
                                 "chmod o-r " + shell_word(file.string())});
        }
    }
}

}  // namespace

Diagnoses check_permissions(const Site& site, const Catalog& catalog) {
    const auto& root = site.layout.root;
    Diagnoses found;
    auto wrong = wrong_modes_in(root, admins_group(site));
    std::erase_if(wrong.unreadable, [&](const fs::path& file) {
        // A bundle holds its environment's code, so it is closed for as long as that is.
        if (file.extension() == ".bundle") return true;
        return file.extension() == ".toml" && file != site.layout.config_file() &&
               has_password(file);
    });
    check_admins(site, wrong, found);
    check_locks(wrong.locks, found);
    environment_with_proxy(site);  // throws if the settings are at fault
    const auto change = [&](const std::string& mode, const Strings& paths) {
        constexpr std::size_t most_named = 5;
        return paths.size() <= most_named
                   ? "chmod " + mode + ' ' + shell_words(paths)
                   : "find " + shell_word(root.string()) +
                         " -mindepth 1 -name '.*' ! -name '.modulerc*' -prune -o ! -type l -exec "
                         "chmod " +
                         mode + " {} + && chmod " + mode + ' ' + shell_word(root.string());
    };
    if (!wrong.writable.empty()) {
        found.push_back({"writable", "others can change " + first_and_count(wrong.writable),
                         change(wrong.admins ? "o-w" : "go-w", wrong.writable)});
    }
    const auto closed = closed_above(root);
    const auto home = site.environment.get("HOME").value_or("/nonexistent") + '/';
    if (!closed.empty()) {
        const bool is_private = root.string().starts_with(home);
        found.push_back({"unreadable",
                         "other users cannot reach the site" +
                             std::string(is_private ? ", which suits a private one" : ""),
                         "chmod go+rx " + shell_words(closed), !is_private});
        return found;
    }
    check_passwords(site, found);
    if (has_login_in_site_toml(site)) {
        found.push_back({"credentials",
                         "build.proxy has a password, and users must read site.toml. Move the "
                         "login to " +
                             proxy_login_file(site.layout).string(),
                         command_to_edit_settings(site)});
    } else if (has_password(site.layout.config_file())) {
        found.push_back({"credentials",
                         "site.toml has a password, and users must read that file. `tfhpc fetch "
                         "-o` from a private site needs none there",
                         command_to_edit_settings(site)});
    } else if (!wrong.unreadable.empty()) {
        found.push_back({"unreadable", "others cannot read " + first_and_count(wrong.unreadable),
                         change("go+rX", wrong.unreadable)});
    }
    std::set<std::string> seen;
    for (const auto& build : catalog.builds) {
        const auto& base = build.base;
        if (base.prefix.starts_with(root.string() + '/') || !seen.insert(base.prefix).second)
            continue;
        if (const auto shut = closed_on_the_way(site.layout, base); !shut.empty()) {
            found.push_back({"unreadable",
                             "others cannot reach the base of " + build.name.version_module(),
                             "chmod go+x " + shell_words(shut) + " && chmod -R go+rX " +
                                 shell_word(base.prefix),
                             true, build.name.version_module()});
        }
    }
    return found;
}

}  // namespace tfhpc

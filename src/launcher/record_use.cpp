#include "launcher/record_use.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <ctime>
#include <random>

#include "model/use_record.hpp"
#include "support/files.hpp"

namespace tfhpc {
namespace {

/// A record this recent is left alone, so the tasks of a job only read it.
constexpr std::time_t seconds_between_records = 60;

std::string new_use_key() {
    std::random_device source("/dev/urandom");
    return fmt::format("{:08x}{:08x}{:08x}{:08x}", source(), source(), source(), source());
}

bool is_private_directory(const fs::path& path) {
    struct stat status {};
    return ::lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == ::geteuid() && (status.st_mode & (S_IRWXG | S_IRWXO)) == 0;
}

/// Empty if the directory has none, or others can look in it.
std::string use_key_in(const fs::path& directory) {
    std::error_code missing;
    if (!is_private_directory(directory)) return {};
    const std::string key = fs::read_symlink(directory / "key", missing);
    return is_plain_name(key) ? key : "";
}

/// Makes nothing in another user's home, which is what HOME may be under sudo.
bool make_private_directory(const fs::path& path) {
    struct stat above {};
    if (::stat(path.parent_path().c_str(), &above) == 0) {
        if (above.st_uid != ::geteuid() && (above.st_mode & S_ISVTX) == 0) return false;
    } else if (errno != ENOENT || !path.has_relative_path() ||
               !make_private_directory(path.parent_path())) {
        return false;
    }
    return ::mkdir(path.c_str(), S_IRWXU) == 0 || errno == EEXIST;
}

/// The secret in the names of this user's records. A home that all nodes share gives them one key,
/// and so one record of each build. Without one, each node has its own.
std::string use_key(const Environment& environment) {
    std::vector<fs::path> places;
    if (const auto state = environment.text("XDG_STATE_HOME"); state.starts_with('/')) {
        places.emplace_back(state + "/tfhpc/usage");
    } else if (const auto home = environment.text("HOME"); home.starts_with('/')) {
        places.emplace_back(home + "/.local/state/tfhpc/usage");
    }
    places.emplace_back("/tmp/.tfhpc-usage-" + std::to_string(::geteuid()));
    for (const auto& place : places) {
        if (auto key = use_key_in(place); !key.empty()) return key;
    }
    auto fresh = new_use_key();
    for (const auto& place : places) {
        if (!make_private_directory(place) || !is_private_directory(place)) continue;
        // Of the tasks that start at once, one makes the link, and the others read it.
        if (::symlink(fresh.c_str(), (place / "key").c_str()) == 0) break;
        if (auto key = use_key_in(place); !key.empty()) return key;
    }
    return fresh;
}

/// False if another user has taken the name.
bool renew_use_record(const Selection& selection, const std::string& key) {
    const auto& build = selection.build.name;
    const auto record = selection.site.use_records() / use_record_name(key, build);
    struct stat status {};
    if (::lstat(record.c_str(), &status) != 0) {
        [[maybe_unused]] const int failed =
            ::symlink(use_record_target(build).c_str(), record.c_str());
        return true;
    }
    if (status.st_uid != ::geteuid()) return false;
    if (std::abs(std::time(nullptr) - status.st_mtime) >= seconds_between_records)
        ::utimensat(AT_FDCWD, record.c_str(), nullptr, AT_SYMLINK_NOFOLLOW);
    return true;
}

}  // namespace

void record_use(const Selections& builds, const Environment& environment,
                const std::string& python_abi) {
    if (environment.has_any({"TFHPC_OWN_JOB", unrecorded_variable})) return;
    try {
        std::string key;
        for (const auto& one : builds.chosen) {
            if (!one.records_use || one.refusal || one.is_hidden ||
                (!python_abi.empty() && one.build.base.abi != python_abi))
                continue;
            if (key.empty()) key = use_key(environment);
            if (!renew_use_record(one, key)) renew_use_record(one, new_use_key());
        }
    } catch (const std::exception&) {
        return;
    }
}

}  // namespace tfhpc

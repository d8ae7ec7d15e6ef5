#include "support/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "support/error.hpp"
#include "support/file_lock.hpp"
#include "support/group_umask.hpp"
#include "support/text.hpp"

namespace tfhpc {
namespace {

/// Reads until the end of the file or `size` bytes. Files in /proc do not know their size.
std::optional<std::string> read_up_to(const Descriptor& file, std::size_t size) {
    constexpr std::size_t first_block = 16384;
    if (!file) return std::nullopt;
    std::string bytes;
    std::size_t filled = 0;
    while (filled < size) {
        if (filled == bytes.size()) bytes.resize(std::min(size, std::max(first_block, 4 * filled)));
        const auto got = ::read(file.get(), bytes.data() + filled, bytes.size() - filled);
        if (got == 0) break;
        if (got < 0 && errno != EINTR) return std::nullopt;
        if (got > 0) filled += static_cast<std::size_t>(got);
    }
    bytes.resize(filled);
    return bytes;
}

Descriptor open_to_read(const fs::path& path) {
    // Under `sudo -u`, the pipe is another account's, and cannot be opened again by name.
    if (path.native() == "/dev/stdin") return Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
    return Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
}

std::string remedy_for(int error) {
    switch (error) {
        case EACCES:
        case EPERM:
        case EROFS:
            return "Run this as a user who may write there, or choose another directory.";
        case ENOSPC:
        case EDQUOT:
            return "Free some space there and run the command again.";
        default:
            return "";
    }
}

mode_t mode_in(const fs::path& directory, Access access) {
    return (access == Access::execute ? 0755U : 0644U) |
           (is_group_directory(directory) ? 0020U : 0U);
}

void rename_under_locks(const fs::path& temporary, const fs::path& path) {
    confirm_locks(temporary);
    if (::rename(temporary.c_str(), path.c_str()) == 0) return;
    const int error = errno;
    confirm_locks();  // a lost lock is the better explanation
    errno = error;
    throw_system_error("write", path);
}

}  // namespace

void throw_system_error(std::string_view action, const fs::path& path) {
    const int error = errno;
    throw Error("cannot " + std::string(action) + " " + path.string() + ": " + std::strerror(error),
                remedy_for(error));
}

Descriptor::~Descriptor() {
    if (number_ >= 0) ::close(number_);
}

std::string read_file(const fs::path& path, std::size_t limit) {
    auto bytes = read_start(path, limit + 1);
    if (!bytes) {
        const std::string why = std::strerror(errno);
        throw InputError("cannot read " + path.string() + ": " + why, "", path);
    }
    if (bytes->size() > limit) {
        throw InputError(path.string() + " is larger than the limit of " +
                             std::to_string(limit / mebibyte) + " MiB for such a file",
                         "Check that it is the file you meant.", path);
    }
    return std::move(*bytes);
}

std::optional<std::string> read_start(const fs::path& path, std::size_t size) {
    return read_up_to(open_to_read(path), size);
}

std::string last_lines(const fs::path& path, std::size_t count) {
    constexpr off_t window = 32768;
    const auto file = open_to_read(path);
    ::lseek(file.get(), std::max<off_t>(0, ::lseek(file.get(), 0, SEEK_END) - window), SEEK_SET);
    auto lines = split(trim(normalise_text(read_up_to(file, window).value_or(""))), '\n');
    if (lines.size() > count) {
        lines.erase(lines.begin(), lines.end() - static_cast<std::ptrdiff_t>(count));
    }
    return join(lines, "\n");
}

bool write_all(int descriptor, std::string_view bytes) {
    while (!bytes.empty()) {
        const auto written = ::write(descriptor, bytes.data(), bytes.size());
        if (written < 0 && errno != EINTR) return false;
        if (written > 0) bytes.remove_prefix(static_cast<std::size_t>(written));
    }
    return true;
}

bool is_group_directory(const fs::path& path) {
    constexpr mode_t shared = S_ISGID | S_IWGRP;
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 && (status.st_mode & shared) == shared;
}

void write_atomically(const fs::path& path, std::string_view bytes, Access access) {
    if (read_start(path, bytes.size() + 1) == bytes) return;
    const auto directory = absolute_path(path).parent_path();
    make_directories(directory);
    std::string temporary = directory / ".new-XXXXXX";
    const Descriptor file(::mkostemp(temporary.data(), O_CLOEXEC));
    if (!file) throw_system_error("write", path);
    const auto mode = mode_in(directory, access);
    try {
        if (!write_all(file.get(), bytes) || ::fchmod(file.get(), mode) != 0 ||
            ::fsync(file.get()) != 0)
            throw_system_error("write", path);
        rename_under_locks(temporary, path);
    } catch (const Error&) {
        ::unlink(temporary.c_str());
        throw;
    }
    ::fsync(open_to_read(directory).get());  // makes the rename durable, where the file system can
}

void install_file(const fs::path& original, const fs::path& copy) {
    const auto bytes = read_file(original, 256 * mebibyte);
    const bool is_program =
        (fs::status(original).permissions() & fs::perms::owner_exec) != fs::perms::none;
    write_atomically(copy, bytes, is_program ? Access::execute : Access::read);
}

void link_atomically(const fs::path& target, const fs::path& link) {
    std::error_code missing;
    if (fs::read_symlink(link, missing) == target) return;
    make_directories(link.parent_path());
    const auto temporary = link.parent_path() / ".new-link";
    ::unlink(temporary.c_str());
    confirm_locks();
    if (::symlink(target.c_str(), temporary.c_str()) != 0 ||
        ::rename(temporary.c_str(), link.c_str()) != 0)
        throw_system_error("write", link);
}

void remove_atomically(const fs::path& tree) {
    const auto directory = tree.parent_path();
    std::error_code error;
    // Some may be left by a run that was killed.
    const auto empty_trash = [&] {
        std::vector<fs::path> found;
        for (const auto& entry : fs::directory_iterator(directory, error)) {
            if (entry.path().filename().string().starts_with(".trash")) found.push_back(entry);
        }
        for (const auto& trash : found) {
            fs::remove_all(trash, error);
            errno = error.value();
            if (error && errno != EACCES) throw_system_error("delete", trash);
        }
    };
    empty_trash();
    auto trash = directory / ".trash";
    for (int number = 2; fs::exists(fs::symlink_status(trash)); ++number)
        trash = directory / (".trash-" + std::to_string(number));
    confirm_locks();
    if (::rename(tree.c_str(), trash.c_str()) != 0 && errno != ENOENT)
        throw_system_error("delete", tree);
    empty_trash();
}

void make_directories(const fs::path& path) {
    std::error_code error;
    auto existing = path;
    while (existing.has_relative_path() && !fs::exists(existing, error))
        existing = existing.parent_path();
    const GroupUmask umask(existing.empty() ? "." : existing);
    fs::create_directories(path, error);
    if (!error) return;
    errno = error.value();
    throw_system_error("create", path);
}

void copy_readable(const fs::path& from, const fs::path& to, Access access) {
    const auto directory = absolute_path(to).parent_path();
    make_directories(directory);
    const auto fail = [&] { throw_system_error("copy " + from.string() + " to", to); };
    const auto source = open_to_read(from);
    if (!source) fail();
    // Only its owner could set the mode of a file that is there.
    if (!is_same_file(from, to)) ::unlink(to.c_str());
    const Descriptor copy(::open(to.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!copy) fail();
    // libstdc++'s copy_file calls a full disk an input/output error.
    for (bool has_ended = false; !has_ended;) {
        const auto block = read_up_to(source, mebibyte);
        if (!block || !write_all(copy.get(), *block)) fail();
        has_ended = block->empty();
    }
    fs::permissions(to, static_cast<fs::perms>(mode_in(directory, access)));
}

std::vector<fs::path> list_directory(const fs::path& path) {
    Strings names;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(path, error)) {
        auto name = entry.path().filename().string();
        if (!name.starts_with('.')) names.push_back(std::move(name));
    }
    if (error && error != std::errc::no_such_file_or_directory &&
        error != std::errc::not_a_directory) {
        throw Error("cannot list " + path.string() + ": " + error.message());
    }
    std::ranges::sort(names, natural_less);
    std::vector<fs::path> entries;
    for (const auto& name : names) entries.push_back(path / name);
    return entries;
}

bool is_same_file(const fs::path& first, const fs::path& second) {
    std::error_code missing;
    return fs::equivalent(first, second, missing);
}

fs::path absolute_path(const fs::path& path) {
    const auto whole = fs::absolute(path.empty() ? "." : path).lexically_normal();
    return whole.has_filename() ? whole : whole.parent_path();
}

TemporaryDirectory::TemporaryDirectory(const fs::path& parent) {
    make_directories(parent);
    std::string name = parent / ".tmp-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw_system_error("create a directory in", parent);
    path_ = name;
    // What is made in it may be moved out, and must then be the group's like all else there.
    if (is_group_directory(parent)) ::chmod(name.c_str(), S_ISGID | S_IRWXU | S_IRWXG);
}

TemporaryDirectory::~TemporaryDirectory() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

}  // namespace tfhpc

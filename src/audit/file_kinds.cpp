#include "audit/file_kinds.hpp"

#include <dirent.h>
#include <elf.h>

#include "support/parallel.hpp"

namespace tfhpc {
namespace {

struct Listing {
    Strings files;
    Strings folders;  ///< each with a final slash
};

/// An environment has 10,000s of headers, and std::filesystem would split the path of each.
Listing listing_of(const std::string& directory) {
    const auto fail = [&] {
        throw fs::filesystem_error("cannot list", directory, {errno, std::generic_category()});
    };
    const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(directory.c_str()), ::closedir);
    if (!stream) fail();
    Listing listing;
    for (const dirent* entry = nullptr; errno = 0, (entry = ::readdir(stream.get())) != nullptr;) {
        const std::string_view name = entry->d_name;
        const bool is_wanted = name.ends_with(".py") || may_be_code(name);
        if (name == "." || name == ".." || (entry->d_type == DT_REG && !is_wanted)) continue;
        auto path = directory + entry->d_name;
        std::error_code dangling;
        if (entry->d_type == DT_DIR ||
            (entry->d_type == DT_UNKNOWN && fs::is_directory(fs::symlink_status(path)))) {
            // A compiler's sysroot is linked against, never loaded, and byte code is not read.
            if (name != "sysroot" && name != "__pycache__") listing.folders.push_back(path + '/');
        } else if (is_wanted && (entry->d_type == DT_REG || fs::is_regular_file(path, dangling) ||
                                 (dangling == std::errc::no_such_file_or_directory &&
                                  is_named_as_a_library(path)))) {
            listing.files.push_back(std::move(path));
        }
    }
    if (errno != 0) fail();
    return listing;
}

}  // namespace

bool may_be_code(std::string_view name) {
    static const auto others =
        words(".py .pyc .pyi .h .hpp .inc .c .cc .cpp .txt .json .md .proto .html .js .a .o");
    return !contains(others, name.substr(std::min(name.rfind('.'), name.size())));
}

bool is_named_as_a_library(const fs::path& path) {
    const auto name = path.filename().string();
    return !name.starts_with('.') &&
           name.substr(0, name.find_last_not_of(".0123456789") + 1).ends_with(".so");
}

std::optional<std::string> damage_of(const fs::path& path) {
    if (!fs::exists(path)) return "is a link to a file that is gone";
    const auto start = read_start(path, 4096).value_or("");
    if (start.empty()) return "is empty";
    if (start.starts_with(ELFMAG)) return std::nullopt;
    if (start.starts_with("version https://git-lfs")) return "is only a pointer of Git LFS";
    if (starts_with_any(trim(start), {"/*", "INPUT", "GROUP", "OUTPUT_FORMAT"}))
        return std::nullopt;
    return "is damaged, or is not a library for Linux";
}

Strings files_in(const fs::path& root) {
    Strings files;
    // The folders of one depth are listed at once, since each may wait for a file server.
    for (Strings folders{root / ""}; !folders.empty();) {
        std::vector<Listing> listings(folders.size());
        for_each_in_parallel(folders.size(),
                             [&](std::size_t i) { listings[i] = listing_of(folders[i]); });
        folders.clear();
        for (auto& listing : listings) {
            std::ranges::move(listing.files, std::back_inserter(files));
            std::ranges::move(listing.folders, std::back_inserter(folders));
        }
    }
    std::ranges::sort(files);
    return files;
}

}  // namespace tfhpc

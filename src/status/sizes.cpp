#include "status/sizes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <unistd.h>

#include <charconv>
#include <ctime>
#include <map>
#include <set>

#include "pipeline/checksum.hpp"
#include "support/error.hpp"
#include "support/parallel.hpp"

namespace tfhpc {
namespace {

using NumberRows = std::vector<std::vector<std::uint64_t>>;

/// Rows of numbers under a name. They can all be worked out again, so one that is lost, damaged or
/// cannot be written, as on a full disk, costs only time.
class SizeMemory {
public:
    explicit SizeMemory(const SiteLayout& site) : directory_(site.root / "sizes") {
        // What root left in another admin's site, that admin could not replace.
        struct stat top {};
        is_ours_ = ::stat(site.root.c_str(), &top) == 0 && ::access(site.root.c_str(), W_OK) == 0 &&
                   (top.st_uid == ::geteuid() || is_group_directory(site.root));
    }

    [[nodiscard]] std::optional<NumberRows> recall(const std::string& name) const {
        const auto text = read_start(directory_ / name, 256 * mebibyte);
        if (!text || !text->ends_with(ending)) return std::nullopt;
        NumberRows rows;
        const char* const end = text->data() + text->size() - ending.size();
        for (const char* at = text->data(); at < end; ++at) {
            if (rows.empty() || at[-1] == '\n') rows.emplace_back();
            const auto read = std::from_chars(at, end, rows.back().emplace_back());
            if (read.ec != std::errc()) return std::nullopt;
            at = read.ptr;
        }
        return rows;
    }

    void keep(const std::string& name, const NumberRows& rows) const {
        if (!is_ours_) return;
        std::string text;
        for (const auto& row : rows) text += fmt::format("{}\n", fmt::join(row, " "));
        try {
            write_atomically(directory_ / name, text.append(ending));
        } catch (const Error&) {
            return;
        }
    }

    void forget_all_but(const std::set<std::string>& names) const {
        if (!is_ours_) return;
        std::error_code ignored;
        for (const auto& file : list_directory(directory_)) {
            if (!names.contains(file.filename())) fs::remove(file, ignored);
        }
    }

private:
    static constexpr std::string_view ending = "end\n";
    fs::path directory_;
    bool is_ours_;
};

/// The inode and the size of each file. Devices' numbers are left out, since they differ between
/// the clients of a network file system.
NumberRows walk_files(const fs::path& tree) {
    NumberRows files;
    std::error_code error;
    fs::recursive_directory_iterator entry(tree, fs::directory_options::skip_permission_denied,
                                           error);
    for (; !error && entry != fs::recursive_directory_iterator(); entry.increment(error)) {
        struct stat file {};
        if (::lstat(entry->path().c_str(), &file) == 0 && S_ISREG(file.st_mode))
            files.push_back({file.st_ino, static_cast<std::uint64_t>(file.st_size)});
    }
    return files;
}

/// Finds which trees hold each file, in one pass over each tree's list.
class SharingTally {
public:
    /// All of one tree's files must come in one call.
    void add(std::size_t tree, const NumberRows& files) {
        std::map<std::size_t, std::size_t> with_this_tree;
        for (const auto& file : files) {
            auto& set = set_of_[{file.front(), file.back()}];
            if (set != 0 && rows_[set].back() == tree) continue;
            const auto [next, is_new] = with_this_tree.try_emplace(set, rows_.size());
            if (is_new) {
                auto row = rows_[set];
                row[0] = 0;
                row.push_back(tree);
                rows_.push_back(std::move(row));
            }
            if (set != 0) rows_[set][0] -= file.back();
            set = next->second;
            rows_[set][0] += file.back();
        }
    }

    /// Each row has a number of bytes, and then the trees that share them.
    [[nodiscard]] NumberRows rows() const {
        return filtered(rows_, [](const auto& row) { return row[0] > 0; });
    }

private:
    NumberRows rows_{{0}};
    std::map<std::pair<std::uint64_t, std::uint64_t>, std::size_t> set_of_;
};

NumberRows tally_sharing(const SizeMemory& memory, const std::vector<Tree>& trees,
                         const Strings& names, const std::string& summary) {
    // Several walks at once hide the file server's latency. A few at a time bound the memory.
    constexpr std::size_t at_once = 8;
    // A site of a few small wheels is walked faster than it is remembered.
    constexpr std::size_t worth_keeping = 1000;
    std::size_t files = 0;
    SharingTally tally;
    for (std::size_t first = 0; first < trees.size(); first += at_once) {
        std::vector<std::optional<NumberRows>> lists(std::min(at_once, trees.size() - first));
        for (std::size_t i = 0; i < lists.size(); ++i) lists[i] = memory.recall(names[first + i]);
        std::vector<NumberRows> walked(lists.size());
        for_each_in_parallel(lists.size(), [&](std::size_t i) {
            if (!lists[i]) walked[i] = walk_files(trees[first + i].path);
        });
        for (std::size_t i = 0; i < lists.size(); ++i) {
            if (walked[i].size() >= worth_keeping) memory.keep(names[first + i], walked[i]);
            const auto& list = lists[i] ? *lists[i] : walked[i];
            files += list.size();
            tally.add(first + i, list);
        }
    }
    if (files >= worth_keeping) memory.keep(summary, tally.rows());
    return tally.rows();
}

}  // namespace

std::string stamp_of(const fs::path& directory) {
    struct stat status {};
    ::stat(directory.c_str(), &status);
    return fmt::format("{} {} {}", status.st_ino, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

std::string stamp_of_unfinished(const fs::path& directory) {
    constexpr std::time_t longest_copy = 3600;
    struct stat status {};
    ::stat(directory.c_str(), &status);
    return stamp_of(directory) + ' ' +
           std::to_string(std::min(std::time(nullptr), status.st_mtime + longest_copy));
}

std::vector<SharedFiles> measure_trees(const SiteLayout& site, const std::vector<Tree>& trees) {
    if (trees.empty()) return {};
    const SizeMemory memory(site);
    auto names = mapped(trees, [&](const Tree& tree) {
        return checksum_of_texts({tree.path.lexically_relative(site.root), tree.stamp});
    });
    const auto summary = "all-" + checksum_of_texts(names);
    const auto is_sound = [&](const std::vector<std::uint64_t>& row) {
        return std::all_of(row.begin() + 1, row.end(), [&](auto i) { return i < trees.size(); });
    };
    auto rows = memory.recall(summary);
    if (!rows || !std::ranges::all_of(*rows, is_sound)) {
        memory.forget_all_but({names.begin(), names.end()});
        rows = tally_sharing(memory, trees, names, summary);
    }
    return mapped(*rows, [](const std::vector<std::uint64_t>& row) {
        return SharedFiles{{row.begin() + 1, row.end()}, static_cast<std::int64_t>(row[0])};
    });
}

}  // namespace tfhpc

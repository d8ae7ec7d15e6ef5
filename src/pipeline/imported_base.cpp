#include "pipeline/imported_base.hpp"

#include <sys/stat.h>

#include <set>

#include "pipeline/checksum.hpp"
#include "support/console.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

using FileStatus = struct stat;
using FileVisitor =
    std::function<void(const std::string& part, const fs::path&, const FileStatus&)>;

bool is_left_out(const fs::path& path) {
    const auto name = path.filename().string();
    return name.starts_with('.') || name == "__pycache__" || name == "include" ||
           name.ends_with(".pyc") || name.ends_with(".pyo");
}

std::vector<fs::path> entries_that_count(const fs::path& directory) {
    std::vector<fs::path> entries;
    std::error_code error;
    for (fs::directory_iterator entry(directory, error); !error && entry != end(entry);
         entry.increment(error)) {
        if (!is_left_out(entry->path())) entries.push_back(entry->path());
    }
    return entries;
}

/// Only a link at the top is followed, so that a loop of links ends.
void visit_tree(const std::string& part, const fs::path& path, const FileVisitor& visit,
                bool follows_link = true) {
    FileStatus status{};
    if ((follows_link ? ::stat : ::lstat)(path.c_str(), &status) != 0) return;
    visit(part, path, status);
    if (!S_ISDIR(status.st_mode)) return;
    for (const auto& entry : entries_that_count(path)) visit_tree(part, entry, visit, false);
}

void visit_packages(const Base& base, const FileVisitor& visit) {
    for (const auto& entry : entries_that_count(base.site_packages))
        visit_tree(entry.filename(), entry, visit);
}

void visit_base(const Base& base, const FileVisitor& visit) {
    visit_packages(base, visit);
    // A virtual environment links to a Python of the system's, which is each node's own affair.
    visit_tree("Python", base.python, visit, false);
    for (const auto& entry : entries_that_count(fs::path(base.site_packages).parent_path())) {
        if (entry != base.site_packages) visit_tree("Python", entry, visit, false);
    }
    for (const auto& entry : entries_that_count(fs::path(base.prefix) / "lib")) {
        if (has_substring(entry.filename().string(), ".so"))
            visit_tree("the libraries in lib", entry, visit, false);
    }
}

std::string first_few(Strings names) {
    constexpr std::size_t most_named = 3;
    if (const auto count = names.size(); count > most_named + 1) {
        names.resize(most_named);
        names.push_back(std::to_string(count - most_named) + " more");
    }
    return in_words(names);
}

}  // namespace

BaseContents contents_of(const Base& base) {
    std::map<std::string, Strings> files;
    visit_base(base, [&](const auto& part, const fs::path& path, const FileStatus& status) {
        // A directory's time changes with the byte code in it.
        if (S_ISDIR(status.st_mode)) return;
        files[part].push_back(path.string() + ' ' + std::to_string(status.st_size) + ' ' +
                              std::to_string(status.st_mtim.tv_sec) + '.' +
                              std::to_string(status.st_mtim.tv_nsec));
    });
    BaseContents contents;
    for (auto& [part, lines] : files) {
        std::ranges::sort(lines);
        // A name that is not UTF-8 would not come back from JSON as it went in.
        auto name = part;
        std::ranges::replace_if(
            name, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
        contents[name] += abbreviated(checksum_of_texts(lines));
    }
    return contents;
}

std::string difference_between(const BaseContents& before, const BaseContents& now) {
    Strings added;
    Strings gone;
    Strings changed;
    for (const auto& [part, checksum] : now) {
        const auto old = before.find(part);
        if (old == before.end()) added.push_back(part);
        if (old != before.end() && old->second != checksum) changed.push_back(part);
    }
    for (const auto& entry : before) {
        if (!now.contains(entry.first)) gone.push_back(entry.first);
    }
    Strings lists;
    if (!added.empty()) lists.push_back("new: " + first_few(added));
    if (!gone.empty()) lists.push_back("gone: " + first_few(gone));
    if (!changed.empty()) lists.push_back("changed: " + first_few(changed));
    return join(lists, "; ");
}

std::string parts_newer_than(const Base& base, std::int64_t time) {
    std::set<std::string> newer;
    visit_packages(base, [&](const auto& part, const fs::path& path, const FileStatus& status) {
        // conda's files keep the times that they had in their package, but its directories are new.
        if (status.st_mtime > time &&
            (!S_ISDIR(status.st_mode) || path.string().ends_with("-info")))
            newer.insert(part);
    });
    return newer.empty() ? "" : "changed: " + first_few({newer.begin(), newer.end()});
}

std::optional<std::int64_t> modified_at(const fs::path& path) {
    FileStatus status{};
    if (::stat(path.c_str(), &status) != 0) return std::nullopt;
    return status.st_mtime;
}

void require_plain_prefix(const Base& base) {
    if (std::ranges::none_of(base.prefix, [](unsigned char c) { return c == ':' || c < ' '; }))
        return;
    throw InputError("the environment '" + base.prefix + "' has a colon or a control character",
                     "PATH cannot hold those. Name it by a symbolic link whose path has none.");
}

Strings closed_on_the_way(const SiteLayout& site, const Base& base) {
    std::set<fs::path> ways{base.site_packages};
    std::error_code unknown;
    for (const fs::path start : {base.site_packages, base.python}) {
        for (auto path : {start, fs::weakly_canonical(start, unknown)}) {
            while ((path = path.parent_path()).has_relative_path()) ways.insert(path);
        }
    }
    // Whoever can use the site gets through the directories above it.
    for (auto path : {site.root, fs::weakly_canonical(site.root, unknown)}) {
        for (; path.has_relative_path(); path = path.parent_path()) ways.erase(path);
    }
    Strings closed;
    for (const auto& path : ways) {
        if ((fs::status(path, unknown).permissions() & fs::perms::others_exec) == fs::perms::none)
            closed.push_back(path);
    }
    return closed;
}

void warn_if_closed(const SiteLayout& site, const Base& base) {
    const auto closed = closed_on_the_way(site, base);
    std::error_code unknown;
    std::optional<std::string> unreadable;
    visit_base(base, [&](const auto&, const fs::path& path, const FileStatus& status) {
        const mode_t needed = S_IROTH | ((status.st_mode & S_IXUSR) != 0 ? S_IXOTH : 0);
        if (!unreadable && (status.st_mode & needed) != needed) unreadable = path;
    });
    if ((fs::status(base.site_packages, unknown).permissions() & fs::perms::others_all) <
        (fs::perms::others_read | fs::perms::others_exec))
        unreadable = base.site_packages;
    Strings remedies;
    if (!closed.empty()) remedies.push_back("chmod go+x " + shell_words(closed));
    if (unreadable) remedies.push_back("chmod -R go+rX " + shell_word(base.prefix));
    if (remedies.empty()) return;
    report_warning("other users cannot read " + (closed.empty() ? *unreadable : closed[0]) +
                   ", so their jobs will fail. To let them: " + join(remedies, " && "));
}

}  // namespace tfhpc

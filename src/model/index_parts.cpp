#include "model/index_parts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/json.hpp"

// The file is text:
//
//     tfhpc-parts-1 FORMAT SIZE INODE MTIME CTIME   which index.json it was made from
//     CHECKSUM LENGTH                               that file's checksum, and the keys' length
//     KEY<tab>OFFSET LENGTH CHECKSUM                for each key; the offset counts from their end
//     PART...                                       a catalog in JSON, a number, or a list of paths
namespace tfhpc {
namespace {

// No module or prefix starts with a blank.
constexpr const char* settings_key = " settings";
constexpr const char* retirement_key = " last retirement";

std::string bases_key(const PublishedBuild& build) {
    return " bases " + build.name.package + ' ' + build.base.abi;
}

std::string checksum_of_part(std::string_view bytes) {
    return std::to_string(std::hash<std::string_view>()(bytes));
}

std::string parts_format() {
    return fmt::format("tfhpc-parts-1 {} ", record_format);
}

/// Opening a file makes NFS ask the server, where `stat` would answer from its cache.
Descriptor open_with_status(const fs::path& path, struct stat& status) {
    Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    return file && ::fstat(file.get(), &status) == 0 ? std::move(file) : Descriptor();
}

/// Empty if the index cannot be read.
std::string stamp_of_index(const SiteLayout& site) {
    struct stat status {};
    if (!open_with_status(site.index_file(), status)) return {};
    return parts_format() + fmt::format("{} {} {}.{} {}.{}", status.st_size, status.st_ino,
                                        status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                        status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

std::string checksum_of_index(const SiteLayout& site) {
    return checksum_of_part(read_start(site.index_file(), 64 * mebibyte).value_or(""));
}

std::string_view take_until(char end, std::string_view& text) {
    const auto taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

std::size_t take_count(char end, std::string_view& text) {
    return static_cast<std::size_t>(parse_count(take_until(end, text)).value_or(0));
}

std::optional<Catalog> catalog_in(const std::optional<std::string>& part) {
    try {
        if (part) return Json::parse(*part).get<Catalog>();
    } catch (const std::exception&) {
        return std::nullopt;
    }
    return std::nullopt;
}

/// The version that each name belongs to. One that two versions have had is left out.
std::map<std::string, std::string> versions_by_name(const Catalog& catalog) {
    std::map<std::string, std::string> versions;
    for (const auto* build : catalog.all_builds()) {
        const auto version = build->name.version_module();
        for (const auto& module : build->name.modules()) {
            if (const auto known = versions.emplace(module, version).first;
                known->second != version)
                known->second.clear();
        }
        if (build->origin == Origin::installed) versions.emplace(build->base.prefix, version);
    }
    for (const auto& [alias, module] : catalog.aliases()) versions.emplace(alias, versions[module]);
    std::erase_if(versions, [](const auto& one) {
        return one.second.empty() || one.first.find_first_of("\t\n") != std::string::npos;
    });
    return versions;
}

}  // namespace

void IndexParts::save(const SiteLayout& site, const Catalog& catalog) {
    std::string keys;
    std::string parts;
    const auto add = [&](const Strings& names, const std::string& part) {
        // The checksum covers the key, so a line that is damaged cannot lead to another's part.
        for (const auto& name : names) {
            keys += fmt::format("\n{}\t{} {} {}", name, parts.size(), part.size(),
                                checksum_of_part(name + checksum_of_part(part)));
        }
        parts += part;
    };
    const auto text_of = [](const Catalog& some) {
        return Json(some).dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
    };
    auto settings = catalog;
    settings.builds.clear();
    settings.retired.clear();
    settings.series.clear();
    add({settings_key}, text_of(settings));
    add({retirement_key}, std::to_string(catalog.last_retirement()) + '\n');
    std::map<std::string, const PublishedBuild*> kinds;
    for (const auto* build : catalog.all_builds()) kinds.emplace(bases_key(*build), build);
    for (const auto& [key, build] : kinds)
        add({key}, join(tfhpc::site_packages_beside(catalog, *build), {"\0", 1}));

    std::map<std::string, Strings> names;
    for (const auto& [name, version] : versions_by_name(catalog)) names[version].push_back(name);
    std::map<std::string, Catalog> versions;
    const auto part_for = [&](const std::string& version) -> Catalog& {
        return versions.try_emplace(version, settings).first->second;
    };
    for (const auto& one : catalog.builds)
        part_for(one.name.version_module()).builds.push_back(one);
    for (const auto& one : catalog.retired)
        part_for(one.build.name.version_module()).retired.push_back(one);
    for (const auto& one : catalog.series) part_for(one.module()).series.push_back(one);
    for (const auto& [version, own] : names) add(own, text_of(part_for(version)));

    keys += '\n';
    write_atomically(site.index_parts_file(), fmt::format("{}\n{} {}\n", stamp_of_index(site),
                                                          checksum_of_index(site), keys.size()) +
                                                  keys + parts);
}

IndexParts::IndexParts(const SiteLayout& site) {
    constexpr std::size_t longest_header = 256;
    struct stat status {};
    file_ = open_with_status(site.index_parts_file(), status);
    if (!file_) return;
    size_ = static_cast<std::size_t>(status.st_size);
    const auto header = read(0, longest_header);
    std::string_view rest = header;
    const auto stamp = take_until('\n', rest);
    const auto checksum = take_until(' ', rest);
    const auto length = take_count('\n', rest);
    if (!stamp.starts_with(parts_format())) return;
    // A chmod, or a copy of the site, changes the stamp and leaves the content.
    if (stamp != stamp_of_index(site) && checksum != checksum_of_index(site)) return;
    keys_ = read(header.size() - rest.size(), length);
    first_part_ = header.size() - rest.size() + keys_.size();
}

// The file is not mapped, since on NFS that would kill the job if an admin replaced it just then.
std::string IndexParts::read(std::size_t offset, std::size_t length) const {
    std::string bytes(std::min(length, size_ - std::min(offset, size_)), '\0');
    const auto got = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    bytes.resize(got < 0 ? 0 : static_cast<std::size_t>(got));
    return bytes;
}

std::optional<std::string> IndexParts::part(const std::string& key) const {
    const auto at = keys_.find('\n' + key + '\t');
    if (at == std::string::npos) return std::nullopt;
    auto line = std::string_view(keys_).substr(at + key.size() + 2);
    const auto offset = first_part_ + take_count(' ', line);
    auto bytes = read(offset, take_count(' ', line));
    if (take_until('\n', line) != checksum_of_part(key + checksum_of_part(bytes)))
        return std::nullopt;
    return bytes;
}

std::optional<Catalog> IndexParts::settings() const {
    return catalog_in(part(settings_key));
}

std::optional<Catalog> IndexParts::version_of(const std::string& name) const {
    return name.starts_with(' ') ? std::nullopt : catalog_in(part(name));
}

std::optional<std::int64_t> IndexParts::last_retirement() const {
    return parse_count(trim(part(retirement_key).value_or("")));
}

std::optional<Strings> IndexParts::site_packages_beside(const PublishedBuild& build) const {
    if (const auto list = part(bases_key(build))) return split(*list, '\0');
    return std::nullopt;
}

Strings site_packages_beside(const Catalog& catalog, const PublishedBuild& build) {
    Strings found;
    for (const auto* other : catalog.all_builds()) {
        if (other->name.package == build.name.package && other->base.abi == build.base.abi)
            add_once(found, other->base.site_packages);
    }
    return found;
}

}  // namespace tfhpc

#include "pipeline/solution.hpp"

#include "pipeline/checksum.hpp"
#include "support/json.hpp"
#include "support/secrets.hpp"

namespace tfhpc {
namespace {

std::optional<Version> highest_wanted(const Solution& solution, const std::string& name) {
    std::optional<Version> highest;
    for (const auto& package : solution.packages) highest = std::max(highest, package.wants(name));
    return highest;
}

}  // namespace

void to_json(Json& json, const CondaPackage& package) {
    json = {{"name", package.name},
            {"version", package.version},
            {"build", package.build},
            {"url", without_credentials(package.url)},
            {"sha256", package.sha256},
            {"size", package.size},
            {"depends", package.depends},
            {"subdir", package.subdir},
            {"build_number", package.build_number},
            {"constrains", package.constrains},
            {"track_features", package.track_features}};
    if (!package.noarch.empty()) json["noarch"] = package.noarch;
}

void from_json(const Json& json, CondaPackage& package) {
    package = {json.at("name"), json.at("version"), json.at("build"), "", ""};
    read_field(json, "url", package.url);
    read_field(json, "sha256", package.sha256);
    read_field(json, "size", package.size);
    read_field(json, "depends", package.depends);
    read_field(json, "subdir", package.subdir);
    read_field(json, "build_number", package.build_number);
    read_field(json, "constrains", package.constrains);
    // Some versions of conda write these as a list or a boolean in an environment's records.
    if (json.value("track_features", Json()).is_string())
        package.track_features = json.at("track_features");
    if (json.value("noarch", Json()).is_string()) package.noarch = json.at("noarch");
}

void from_json(const Json& json, Solution& solution) {
    json.at("packages").get_to(solution.packages);
}

std::optional<Version> CondaPackage::wants(const std::string& other) const {
    for (const auto& spec : depends) {
        if (!spec.starts_with(other) || spec.find_first_of(" <>=") != other.size()) continue;
        const auto range = words(spec.substr(other.size()));
        if (!range.empty() && !range[0].starts_with('<')) return Version::find_in(range[0]);
    }
    return std::nullopt;
}

const CondaPackage* Solution::find(const std::string& name) const {
    const auto found = std::ranges::find(packages, name, &CondaPackage::name);
    return found == packages.end() ? nullptr : &*found;
}

std::string Solution::platform() const {
    for (const auto& package : packages) {
        if (package.subdir != "noarch") return package.subdir;
    }
    return "";
}

std::int64_t Solution::download_size() const {
    std::int64_t size = 0;
    for (const auto& package : packages) size += package.size;
    return size;
}

std::string Solution::checksum() const {
    Strings parts;
    for (const auto& package : packages) parts.push_back(package.file_name() + package.sha256);
    std::ranges::sort(parts);
    return checksum_of_texts(parts);
}

std::string Solution::explicit_list() const {
    std::string text = "@EXPLICIT\n";
    for (const auto& package : packages)
        text += package.url + (package.sha256.empty() ? "" : '#' + package.sha256) + '\n';
    return text;
}

const Level& Solution::level(const CondaTable& table, const IsaTable& isa,
                             const std::string& arch) const {
    const auto wanted = highest_wanted(*this, table.level_package);
    const Level* found = nullptr;
    for (const auto& entry : table.levels) {
        const auto& level = isa.named(entry.name);
        if (level.arch == arch && (found == nullptr || entry.version <= wanted)) found = &level;
    }
    Requirements any;
    any.arch = arch;
    return found != nullptr ? *found : *isa.lowest_for(any);
}

Requirements Solution::needs(const CondaTable& table, const IsaTable& isa,
                             const std::string& arch) const {
    auto found = level(table, isa, arch).requirements();
    found.glibc = glibc();
    for (const auto& [name, from, needed] : table.undeclared) {
        const auto* package = find(name);
        if (package != nullptr && isa.named(needed).arch == arch &&
            Version::find_in(package->version) >= from)
            found.merge(isa.named(needed).requirements());
    }
    return found;
}

std::optional<Version> Solution::glibc() const {
    return highest_wanted(*this, "__glibc");
}

std::optional<Version> Solution::cuda(const CondaTable& table) const {
    for (const auto& name : table.cuda_packages) {
        if (const auto* package = find(name))
            return Version::find_in(package->version).value_or(Version()).first(2);
    }
    return std::nullopt;
}

Solution Solution::of_prefix(const fs::path& prefix) {
    Solution solution;
    auto& packages = solution.packages;
    for (const auto& file : list_directory(prefix / "conda-meta")) {
        if (file.extension() != ".json") continue;
        auto package = parse_json(read_file(file, 256 * mebibyte), file).get<CondaPackage>();
        package.url = without_credentials(package.url);
        // Python comes first, since conda installs noarch packages into the Python that is there.
        const auto place = package.name == "python" ? packages.begin() : packages.end();
        packages.insert(place, std::move(package));
    }
    return solution;
}

Solution Solution::load(const fs::path& file) {
    return read_record<Solution>(file);
}

void Solution::save(const fs::path& file) const {
    write_record(file, {{"packages", packages}});
}

}  // namespace tfhpc

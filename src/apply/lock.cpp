#include "apply/lock.hpp"

#include "support/json.hpp"

namespace tfhpc {
namespace {

constexpr std::size_t largest_lock = 64 * mebibyte;

/// Of a package's dependencies, only those that tell which nodes run it are kept.
Json packages_json(const Solution& solution, const CondaTable& conda) {
    auto list = Json::array();
    for (const auto& package : solution.packages) {
        Json json{{"file", package.subdir + '/' + package.file_name()},
                  {"sha256", package.sha256},
                  {"size", package.size}};
        for (const auto& spec : package.depends) {
            if (contains(Strings{"__glibc", conda.level_package}, name_in_spec(spec)))
                json["needs"].push_back(spec);
        }
        list.push_back(json);
    }
    return list;
}

/// A file is named NAME-VERSION-BUILD, and only the name may hold a dash.
CondaPackage read_locked_package(const Json& json) {
    const auto file = json.at("file").get<std::string>();
    const auto path = split(file, '/');
    auto stem = path.size() == 2 ? path[1] : "";
    std::erase_if(stem, [](char c) { return c == '!' || c == '%'; });
    const bool is_plain = path.size() == 2 && is_plain_name(path[0]) && is_plain_name('x' + stem);
    const std::string ending = file.ends_with(".conda") ? ".conda" : ".tar.bz2";
    auto parts = is_plain && file.ends_with(ending)
                     ? split(path[1].substr(0, path[1].size() - ending.size()), '-')
                     : Strings{};
    if (parts.size() < 3) throw InputError(Json(file).dump() + " is not a package's file");
    const auto version = parts.end() - 2;
    CondaPackage package{join(Strings(parts.begin(), version), "-"), *version, parts.back(), file,
                         json.at("sha256")};
    constexpr std::size_t checksum_size = 64;
    if (package.sha256.size() != checksum_size ||
        package.sha256.find_first_not_of("0123456789abcdef") != std::string::npos)
        throw InputError("the sha256 of " + file + " is not a checksum");
    package.subdir = path[0];
    read_field(json, "size", package.size);
    read_field(json, "needs", package.depends);
    return package;
}

Solution read_locked_packages(const Json& list) {
    return {mapped(list.get<std::vector<Json>>(), read_locked_package)};
}

LockedInstall read_locked_install(const Json& json) {
    LockedInstall locked{json.at("install"), json.at("with"), json.at("groups"), json.at("module"),
                         json.at("python")};
    const auto parts = split(locked.module, '/');
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_plain_name))
        throw InputError(Json(locked.module).dump() + " is not a module's name");
    locked.environments =
        mapped(json.at("environments").get<std::vector<Json>>(), read_locked_packages);
    return locked;
}

/// A package takes one line, so that a diff of the file shows what has changed.
std::string laid_out(const Json& json, const std::string& indent) {
    if (!json.is_structured() || json.empty() || json.contains("file") ||
        (json.is_array() && json[0].is_string()))
        return json.dump();
    Strings lines;
    for (const auto& item : json.items()) {
        const auto key = json.is_object() ? Json(item.key()).dump() + ": " : "";
        lines.push_back(indent + "  " + key + laid_out(item.value(), indent + "  "));
    }
    return (json.is_object() ? "{\n" : "[\n") + join(lines, ",\n") + '\n' + indent +
           (json.is_object() ? '}' : ']');
}

}  // namespace

std::string asked_by(const InstallRequest& request) {
    return request.package.name + (request.version.empty() ? "" : '/' + request.version);
}

std::string LockedInstall::version() const {
    const auto whole = module.substr(module.find('/') + 1);
    return whole.substr(0, whole.find('-'));
}

bool LockedInstall::has_version_for(const InstallRequest& request) const {
    return module == request.package.name + '/' + version() + request.suffix &&
           request.takes(version()) && (asked == asked_by(request) || version() == request.version);
}

bool LockedInstall::has_packages_for(const InstallRequest& request) const {
    return has_version_for(request) && with == request.with &&
           request.python.value_or(python) == python;
}

void LockedInstall::add(const std::vector<Solution>& solutions) {
    const auto known = mapped(environments, &Solution::checksum);
    const auto more =
        filtered(solutions, [&](const Solution& one) { return !contains(known, one.checksum()); });
    environments.insert(environments.begin(), more.begin(), more.end());
}

fs::path lock_path(const SiteLayout& site) {
    auto own = site.root / "site.lock";
    if (fs::is_symlink(own)) return fs::weakly_canonical(site.root / fs::read_symlink(own));
    if (fs::exists(own) || !fs::is_symlink(site.config_file())) return own;
    return fs::weakly_canonical(site.config_file()).parent_path() / own.filename();
}

SiteLock SiteLock::load(const Site& site) {
    const auto file = lock_path(site.layout);
    SiteLock lock;
    if (!fs::exists(file)) return lock;
    const auto text = normalise_text(read_file(file, largest_lock));
    const auto refusal = [&](std::string_view cause) {
        if (cause.starts_with("[json")) cause.remove_prefix(cause.find(']') + 2);
        return InputError(file.string() + " is damaged: " + std::string(cause),
                          "Take it from git again. Or delete it, and `tfhpc apply` chooses "
                          "packages anew.",
                          file);
    };
    try {
        const auto json = parse_json(text, "it is not JSON");
        if (json.at("format").get<int>() > record_format) {
            throw NewerFormatError(file.string() + " is of a format that this tfhpc cannot read",
                                   "Use the newer tfhpc that wrote it.");
        }
        for (const auto& one : json.at("installs"))
            lock.installs.push_back(read_locked_install(one));
        for (const auto& one : json.at("recipes")) {
            lock.inputs.push_back({one.at("module"), one.at("part"),
                                   CondaSpecs{one.at("specs"), one.at("arch")},
                                   read_locked_packages(one.at("packages"))});
        }
    } catch (const Json::exception& error) {
        throw refusal(error.what());
    } catch (const InputError& error) {
        throw refusal(error.what());
    }
    return lock;
}

std::string SiteLock::text(const Site& site) const {
    const auto conda = CondaTable::load(site.resources, site.isa());
    // In an order that does not depend on that of the tables.
    std::map<Strings, Json> own_installs;
    for (const auto& one : installs) {
        auto environments = Json::array();
        for (const auto& solution : one.environments)
            environments.push_back(packages_json(solution, conda));
        own_installs[{one.module, one.asked, join(one.groups, " "), join(one.with, " ")}] = {
            {"install", one.asked}, {"with", one.with},     {"groups", one.groups},
            {"module", one.module}, {"python", one.python}, {"environments", environments}};
    }
    std::map<Strings, Json> own_inputs;
    for (const auto& one : inputs) {
        own_inputs[{one.module, one.part, one.wanted.arch}] = {
            {"module", one.module},
            {"part", one.part},
            {"arch", one.wanted.arch},
            {"specs", one.wanted.specs},
            {"packages", packages_json(one.solution, conda)}};
    }
    Json json{{"format", record_format},
              {"about", "Written by `tfhpc apply`. Keep it in git with site.toml."},
              {"installs", Json::array()},
              {"recipes", Json::array()}};
    for (const auto& entry : own_installs) json["installs"].push_back(entry.second);
    for (const auto& entry : own_inputs) json["recipes"].push_back(entry.second);
    return laid_out(json, "") + '\n';
}

Solution in_channel(Solution solution, const std::string& channel_url) {
    for (auto& package : solution.packages)
        package.url = channel_url + '/' + package.subdir + '/' + package.file_name();
    return solution;
}

}  // namespace tfhpc

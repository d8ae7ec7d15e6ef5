#include "model/catalog.hpp"

#include <tuple>

namespace tfhpc {

Version Base::python_version() const {
    if (abi.size() < 4) return {};
    return Version::find_in(abi.substr(2, 1) + '.' + abi.substr(3)).value_or(Version());
}

std::string distribution_name(const std::string& name) {
    auto plain = lower(name);
    std::ranges::replace(plain, '_', '-');
    return plain;
}

Strings BuildName::modules() const {
    Strings names{version_module(), version_module() + '-' + level};
    if (target != TargetName{level}) names.push_back(version_module() + '-' + target.text());
    if (!system.empty()) names.push_back(module());
    return names;
}

bool BuildName::has_module(const std::string& name) const {
    // Most builds are ruled out before their names are put together.
    return name.starts_with(package) && name.size() > package.size() &&
           std::string_view(name).substr(package.size() + 1).starts_with(version) &&
           contains(modules(), name);
}

std::string BuildName::series() const {
    return version.substr(0, version.find_first_of(".-")) + ".x";
}

void Catalog::publish(PublishedBuild build, std::int64_t now) {
    const auto& name = build.name;
    if (const auto siblings = builds_of(name.version_module()); !siblings.empty()) {
        build.is_hidden = siblings[0]->is_hidden;
        build.ends_on = find(name) != nullptr ? find(name)->ends_on : end_of(name.version_module());
    }
    if (!build.is_hidden) {
        if (auto& own = series_of(name); !is_released(own.module())) own.version = name.version;
        if (std::ranges::none_of(builds, [&](const PublishedBuild& other) {
                return other.name.package == name.package && !other.is_hidden;
            }))
            set_default(name);
    }
    retire(build.name.module(), now);
    std::erase_if(retired, [&](const RetiredBuild& other) {
        return other.build.name.module() == build.name.module() &&
               other.build.has_the_files_of(build);
    });
    builds.push_back(std::move(build));
}

bool Catalog::retire(const std::string& module, std::int64_t now,
                     std::optional<std::int64_t> next_job) {
    const auto found = std::ranges::find_if(
        builds, [&](const auto& build) { return build.name.module() == module; });
    if (found == builds.end()) return false;
    retired.push_back({*found, std::max(now, last_retirement() + 1), next_job});
    builds.erase(found);
    return true;
}

std::int64_t Catalog::last_retirement() const {
    return retired.empty() ? 0 : retired.back().since;
}

Series& Catalog::series_of(const BuildName& name) {
    const auto label = name.series();
    for (auto& one : series) {
        if (one.package == name.package && one.name == label) return one;
    }
    return series.emplace_back(Series{name.package, label, name.version});
}

void Catalog::set_default(const BuildName& name) {
    for (auto& one : series) one.is_default = one.is_default && one.package != name.package;
    auto& own = series_of(name);
    own.is_default = true;
    const auto at = series.begin() + (&own - series.data());
    std::rotate(std::ranges::find(series, name.package, &Series::package), at, at + 1);
}

const Series* Catalog::default_of(const std::string& package) const {
    for (const auto& one : series) {
        if (one.package == package && one.is_default) return &one;
    }
    return nullptr;
}

bool Catalog::is_released(const std::string& module) const {
    return std::ranges::any_of(builds, [&](const PublishedBuild& build) {
        return !build.is_hidden && build.name.has_module(module);
    });
}

std::optional<std::string> Catalog::end_of(const std::string& module) const {
    std::optional<std::string> last;
    for (const auto* build : builds_of(module)) {
        if (!build->ends_on) return std::nullopt;
        last = std::max(last, build->ends_on);
    }
    return last;
}

std::optional<std::string> Catalog::successor_of(const BuildName& name) const {
    Strings lasting;
    Strings siblings;
    for (const auto& build : builds) {
        if (build.name.package != name.package || build.is_hidden || build.ends_on) continue;
        lasting.push_back(build.name.version_module());
        if (build.name.series() == name.series()) siblings.push_back(lasting.back());
    }
    if (lasting.empty()) return std::nullopt;
    Strings nearest{name.version_module()};
    for (const auto& one : series) {
        if (one.package == name.package && one.name == name.series())
            nearest.push_back(one.module());
    }
    if (!siblings.empty()) nearest.push_back(std::ranges::max(siblings, natural_less));
    if (const auto* usual = default_of(name.package)) nearest.push_back(usual->module());
    const auto found = std::ranges::find_first_of(nearest, lasting);
    return found != nearest.end() ? *found : std::ranges::max(lasting, natural_less);
}

std::optional<std::string> Catalog::notice_for(const std::string& module) const {
    const auto own = builds_of(module);
    if (const auto end = end_of(module)) {
        const auto successor = successor_of(own[0]->name);
        return module + " will be removed on " + *end + '.' +
               (successor ? " Use " + *successor + " instead." : "");
    }
    Strings sentences;
    for (const auto* build : own) {
        if (build->ends_on)
            sentences.push_back(build->name.module() + " will be removed on " + *build->ends_on);
    }
    if (sentences.empty()) return std::nullopt;
    return in_words(sentences) + ". " + module + " then runs only where its other builds do.";
}

Strings Catalog::modules() const {
    Strings names;
    for (const auto& build : builds) {
        for (auto& name : build.name.modules()) names.push_back(std::move(name));
    }
    std::ranges::sort(names, natural_less);
    names.erase(std::unique(names.begin(), names.end()), names.end());
    return names;
}

std::map<std::string, std::string> Catalog::aliases(bool with_retired) const {
    std::map<std::string, std::string> names;
    for (const auto& one : series) {
        const auto current = one.module();
        for (const auto* build : with_retired ? builds_with_retired(current) : builds_of(current)) {
            if (build->is_hidden) continue;
            if (one.is_default) names.emplace(one.package, current);
            for (const auto& module : build->name.modules())
                names.emplace(one.alias() + module.substr(current.size()), module);
        }
    }
    return names;
}

std::string Catalog::resolve(const std::string& name, bool with_retired) const {
    if (!(with_retired ? builds_with_retired(name) : builds_of(name)).empty()) return name;
    const auto others = aliases(with_retired);
    if (const auto alias = others.find(name); alias != others.end()) return alias->second;
    const auto successor = [&](const BuildName& gone) {
        const auto other = successor_of(gone);
        return other ? "Use " + *other + " instead." : "";
    };
    for (const auto& one : series) {
        if (name == one.alias() || (one.is_default && name == one.package)) {
            throw InputError("there is no module '" + name + "', since " + one.module() +
                                 " is no longer offered",
                             successor({one.package, one.version, "", {}}));
        }
    }
    if (const auto gone = builds_with_retired(name); !gone.empty()) {
        throw InputError("there is no module '" + name + "', since it has been removed",
                         successor(gone[0]->name));
    }
    auto known = filtered(modules(), [&](const auto& module) { return is_released(module); });
    for (const auto& alias : others) known.push_back(alias.first);
    throw InputError("there is no module '" + name + "'",
                     builds.empty() ? "This site has published nothing. Check --site or TFHPC_SITE."
                                    : suggest(name, known, "modules"));
}

const PublishedBuild* Catalog::find(const BuildName& name) const {
    for (const auto& build : builds) {
        if (build.name.version == name.version && build.name.module() == name.module())
            return &build;
    }
    return nullptr;
}

Builds Catalog::builds_of(const std::string& module) const {
    Builds found;
    for (const auto& build : builds) {
        if (build.name.has_module(module)) found.push_back(&build);
    }
    sort_by_merit(found);
    return found;
}

void Catalog::sort_by_merit(Builds& found) const {
    const auto rank = [&](const PublishedBuild* build) {
        const auto& needs = build->needs;
        return std::tuple(std::ranges::find(levels, build->name.level), needs.features.size(),
                          needs.glibc, needs.cuda);
    };
    std::ranges::stable_sort(found,
                             [&](const auto* a, const auto* b) { return rank(a) > rank(b); });
}

Builds Catalog::builds_with_retired(const std::string& module) const {
    auto found = builds_of(module);
    for (auto one = retired.rbegin(); one != retired.rend(); ++one) {
        if (one->build.name.has_module(module)) found.push_back(&one->build);
    }
    return found;
}

Builds Catalog::all_builds() const {
    Builds all;
    for (const auto& build : builds) all.push_back(&build);
    for (const auto& one : retired) all.push_back(&one.build);
    return all;
}

}  // namespace tfhpc

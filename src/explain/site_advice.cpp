#include "explain/site_advice.hpp"

#include "model/choice.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

bool has_python_package(const PublishedBuild& build, const std::string& name) {
    std::error_code unreadable;
    const auto place = fs::path(build.base.site_packages) / name;
    return contains(build.imports, name) ||
           (is_plain_name(name) && (fs::exists(place / "__init__.py", unreadable) ||
                                    fs::exists(place.string() + ".py", unreadable)));
}

bool is_free_of(const Finding& finding, const PublishedBuild& build) {
    if (const auto asked = finding.values.find("module"); asked != finding.values.end())
        return lower(asked->second.substr(0, asked->second.find('/'))) == build.name.package;
    if (const auto package = finding.values.find("package"); package != finding.values.end())
        return has_python_package(build, package->second);
    const auto version = Version::find_in(build.name.version);
    return finding.works_with && build.name.package == default_package() && version &&
           finding.works_with->holds(*version);
}

/// The version of the package that a bare `module load` gives.
bool is_default_version(const Catalog& catalog, const BuildName& name) {
    const auto* usual = catalog.default_of(name.package);
    return usual != nullptr && usual->version == name.version;
}

}  // namespace

JobNode describe_job_node(const Node& node, const Catalog& catalog, const IsaTable& isa) {
    JobNode described{node.name, node};
    const auto* level = isa.highest_on(node);
    if (level != nullptr && level != &isa.levels.back() && level[1].arch == node.arch) {
        const auto& next = level[1];
        const auto missing = missing_from(node.features, next.features);
        described.lacks = !next.signs.empty() && missing.contains(next.signs[0]) ? next.signs[0]
                                                                                 : *missing.begin();
    }
    for (const auto& build : catalog.builds) {
        const auto module = build.name.version_module();
        if (!contains(described.modules, module) && choose(catalog, module, node).is_sure())
            described.modules.push_back(module);
    }
    return described;
}

void suggest_modules(JobDiagnosis& diagnosis, const Catalog& catalog,
                     const std::vector<JobNode>& nodes, bool has_gpus) {
    const auto surveyed =
        filtered(nodes, [](const JobNode& one) { return one.survey.has_value(); });
    const auto serves_the_job = [&](const PublishedBuild& build) {
        const auto module = build.name.version_module();
        if (diagnosis.module && contains(build.name.modules(), *diagnosis.module)) return false;
        if (diagnosis.module && diagnosis.module->starts_with(module + '-')) return false;
        return (!has_gpus || build.serves_gpus()) &&
               std::ranges::all_of(surveyed, [&](const JobNode& node) {
                   const auto seen = has_gpus ? *node.survey : node.survey->without_gpus();
                   return choose(catalog, module, seen, {.must_use_gpus = has_gpus}).is_sure();
               });
    };
    const auto is_worse = [&](const PublishedBuild& left, const PublishedBuild& right) {
        if (is_default_version(catalog, left.name)) return false;
        return is_default_version(catalog, right.name) ||
               natural_less(left.name.version, right.name.version);
    };
    for (auto& finding : diagnosis.findings) {
        if (!finding.is_error || !finding.values["build"].empty()) continue;
        const auto builds = filtered(catalog.builds, [&](const PublishedBuild& build) {
            return is_free_of(finding, build) && serves_the_job(build);
        });
        if (builds.empty()) continue;
        const auto module = std::ranges::max(builds, is_worse).name.version_module();
        finding.remedy += " Try `module load " + module + '`';
        if (!surveyed.empty())
            finding.remedy +=
                ", which runs on " + compress_hostlist(mapped(surveyed, &JobNode::name));
        finding.remedy += '.';
    }
}

}  // namespace tfhpc

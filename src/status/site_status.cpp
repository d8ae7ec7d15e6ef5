#include "status/site_status.hpp"

#include "pipeline/proof_state.hpp"

namespace tfhpc {
namespace {

std::string origin_of(const PublishedBuild& build) {
    if (build.recipe) return fs::path(*build.recipe).filename();
    return build.origin == Origin::installed ? "installed" : "imported";
}

using KindsOfGroup = std::vector<const AlikeNodes*>;

Named<KindsOfGroup> group_kinds(const std::vector<AlikeNodes>& kinds, const GroupPolicy& policy) {
    std::map<std::string, const AlikeNodes*> by_sample;
    for (const auto& kind : kinds) by_sample[kind.sample.name] = &kind;
    const auto kind_of = [&](const Node& sample) { return by_sample.at(sample.name); };
    const auto grouping = group_nodes(mapped(kinds, &AlikeNodes::sample), policy);
    Named<KindsOfGroup> groups;
    for (const auto& group : grouping.groups)
        groups.emplace_back(group.name(), mapped(group.nodes, kind_of));
    if (!grouping.ungrouped.empty())
        groups.emplace_back("other", mapped(grouping.ungrouped, kind_of));
    return groups;
}

std::vector<Share> shares_of(const Catalog& version, const std::string& module,
                             const KindsOfGroup& kinds, const std::set<std::string>& excluded) {
    std::vector<Share> shares;
    for (const auto* kind : kinds) {
        const auto offer = offer_on(version, module, kind->sample);
        for (const auto& node : kind->names) {
            const bool is_excluded = offer.build.empty() && excluded.contains(node);
            auto same = std::ranges::find_if(shares, [&](const Share& one) {
                return one.offer.build == offer.build && one.offer.why == offer.why &&
                       one.offer.uses_gpus == offer.uses_gpus && one.is_excluded == is_excluded;
            });
            if (same == shares.end()) same = shares.insert(same, {offer, is_excluded});
            same->nodes.push_back(node);
        }
    }
    std::ranges::stable_sort(shares, {}, [](const Share& one) { return one.offer.build.empty(); });
    return shares;
}

}  // namespace

std::string brief_reason(const Offer& offer) {
    auto text = offer.why;
    if (const auto start = text.find(" (flag"); start != std::string::npos)
        text.erase(start, text.find(')', start) + 1 - start);
    return text;
}

std::optional<std::int64_t> VersionStatus::last_proof() const {
    if (builds.empty()) return std::nullopt;
    return std::ranges::min(mapped(builds, &ServedBuild::last_proof));
}

std::optional<LastUse> VersionStatus::last_use() const {
    std::optional<LastUse> last;
    for (const auto& build : builds) {
        if (!build.uses.empty() && (!last || last->time < build.uses[0].time)) last = build.uses[0];
    }
    return last;
}

bool SiteStatus::is_gone(const BuildRecord& record) const {
    // A build that went on its end date still has the record of a published one.
    return record.state == BuildState::removed ||
           (record.state == BuildState::published && catalog.find(record.entry.name) == nullptr);
}

const ServedBuild* SiteStatus::find(const BuildName& name) const {
    const auto version = std::ranges::find(versions, name.version_module(), &VersionStatus::module);
    if (version == versions.end()) return nullptr;
    for (const auto& build : version->builds) {
        if (build.entry.name.module() == name.module()) return &build;
    }
    return nullptr;
}

SiteStatus SiteStatus::of(const Site& site, std::vector<BuildRecord> records) {
    SiteStatus status{std::move(records), site.catalog()};
    const auto& catalog = status.catalog;
    status.disk = measure_disk(site, catalog, status.records);
    const auto kinds = sort_into_kinds(catalog, site.nodes());
    const auto groups = group_kinds(kinds, site.policy);
    status.groups = names_in(groups);
    const std::set excluded(site.config.groups.exclude.begin(), site.config.groups.exclude.end());
    auto uses = last_uses(site);
    status.knows_uses = uses.has_value();

    std::map<std::string, VersionStatus, decltype(&natural_less)> versions(natural_less);
    for (const auto& [module, own] : split_by_version(catalog)) {
        auto& version = versions[module];
        version.ends_on = own.end_of(module);
        version.disk = status.disk.versions[module];
        for (const auto& build : own.builds) {
            auto& served = version.builds.emplace_back(ServedBuild{
                build, tfhpc::last_proof(site, build), {}, change_in_base(site, build)});
            if (uses) served.uses = (*uses)[build.name.module()];
            add_once(version.origins, origin_of(build));
        }
        for (const auto& group : groups)
            version.shares.push_back(shares_of(own, module, group.second, excluded));
    }
    for (const auto& series : catalog.series) {
        if (!catalog.is_released(series.module())) continue;
        versions[series.module()].series = series.name;
        versions[series.module()].is_default = series.is_default;
    }
    for (const auto& record : status.records) {
        if (!record.is_rehearsal() && !status.is_gone(record))
            add_once(versions[record.entry.name.version_module()].origins, origin_of(record.entry));
    }
    for (auto& [module, version] : versions) {
        version.module = module;
        status.versions.push_back(std::move(version));
    }
    return status;
}

}  // namespace tfhpc

#include "pipeline/releases.hpp"

#include "model/choice.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/record.hpp"

namespace tfhpc {
namespace {

/// The removed builds that a promotion of this module brings back: those that were removed under
/// this very name, and otherwise all that it had, if it has none left.
std::vector<PublishedBuild> builds_to_restore(const Catalog& catalog, const std::string& module) {
    std::map<std::string, const RetiredBuild*> latest;
    for (const auto& one : catalog.retired) {
        if (one.build.name.has_module(module) && catalog.find(one.build.name) == nullptr)
            latest[one.build.name.module()] = &one;
    }
    const bool is_gone = catalog.builds_of(module).empty();
    std::vector<PublishedBuild> named;
    std::vector<PublishedBuild> all;
    for (const auto& [build, one] : latest) {
        if (build == module || (is_gone && one->removed_as == module)) named.push_back(one->build);
        if (is_gone) all.push_back(one->build);
    }
    return named.empty() ? all : named;
}

void refuse_to_hide_the_default(const Catalog& catalog, const BuildName& name) {
    const auto* usual = catalog.default_of(name.package);
    const auto version = name.version_module();
    if (usual == nullptr || usual->module() != version || !catalog.is_released(version)) return;
    for (const auto& other : catalog.builds) {
        if (other.is_hidden || other.name.package != name.package ||
            other.name.version == name.version)
            continue;
        throw InputError(version + " is the default, so it cannot be hidden",
                         "First make another version the default: tfhpc promote " +
                             other.name.version_module() + " --default");
    }
}

void require_files(const Site& site, const PublishedBuild& build) {
    for (const auto& path :
         {fs::path(build.base.python), site.layout.root / build.directory.value_or("")}) {
        if (fs::exists(path)) continue;
        throw Error(
            build.name.module() + " cannot be brought back, since " + path.string() + " is gone",
            "Install, build or import it again.");
    }
}

void reopen_record(const Site& site, const PublishedBuild& build) {
    auto attempts = load_attempts(attempts_directory(site.layout, build.name));
    const auto own = std::find_if(attempts.rbegin(), attempts.rend(), [&](const auto& attempt) {
        return attempt.entry.has_the_files_of(build);
    });
    if (own == attempts.rend() || own->state != BuildState::removed) return;
    own->state = BuildState::published;
    own->detail = "restored";
    own->save();
}

}  // namespace

Promotion promote_in(Catalog& catalog, const PromotionRequest& request,
                     const std::vector<Node>& nodes) {
    const auto before = catalog;
    const auto module = catalog.resolve(request.module, true);
    Promotion promotion{catalog.builds_with_retired(module).front()->name};
    const auto& name = promotion.name;
    const auto version = name.version_module();
    promotion.was_hidden = catalog.builds_with_retired(version).front()->is_hidden;
    if (request.is_hidden) refuse_to_hide_the_default(catalog, name);

    for (auto build : builds_to_restore(catalog, module)) {
        require_publishable(catalog, build);
        promotion.restored.push_back(build.name.module());
        build.is_hidden = true;  // so that no name moves yet
        build.ends_on.reset();
        catalog.publish(build);
    }
    const bool all_end = before.end_of(version).has_value();
    const bool keeps_dates = request.is_hidden && !promotion.was_hidden;
    for (auto& build : catalog.builds) {
        if (build.name.version_module() != version) continue;
        build.is_hidden = request.is_hidden;
        // The date of one build among others outlasts a promotion of its version.
        if (keeps_dates || !(all_end || build.name.module() == module)) continue;
        promotion.was_ending = std::exchange(build.ends_on, std::nullopt) || promotion.was_ending;
    }
    if (request.is_hidden) return promotion;

    if (auto& series = catalog.series_of(name); !request.keeps_current)
        series.version = name.version;
    if (request.is_default || catalog.default_of(name.package) == nullptr)
        catalog.set_default(name);
    promotion.moved = moved_names(before, catalog);
    for (const auto& moved : promotion.moved) {
        Strings lost;
        for (const auto& node : nodes) {
            if (choose(before, moved.from, node).is_sure() &&
                !choose(catalog, moved.to, node).is_sure())
                lost.push_back(node.name);
        }
        if (!lost.empty()) promotion.lost_nodes[moved.from] = lost;
    }
    return promotion;
}

Promotion promote_module(const Site& site, const PromotionRequest& request) {
    // Refuses a wrong name before the site is touched.
    static_cast<void>(site.catalog().resolve(request.module, true));
    Promotion promotion;
    change_published(site, [&](Catalog& catalog) {
        promotion = promote_in(catalog, request, site.nodes());
        const auto restored = filtered(catalog.builds, [&](const PublishedBuild& build) {
            return contains(promotion.restored, build.name.module());
        });
        for (const auto& build : restored) require_files(site, build);
        for (const auto& build : restored) reopen_record(site, build);
    });
    return promotion;
}

}  // namespace tfhpc

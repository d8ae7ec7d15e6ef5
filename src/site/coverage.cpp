#include "site/coverage.hpp"

#include "model/choice.hpp"
#include "site/hardware_tables.hpp"
#include "site/packages.hpp"

namespace tfhpc {
namespace {

constexpr const char* first_recipe = "tensorflow-1.12";  ///< for a site that has nothing yet

/// Whether a version has a build for this very target that the node runs.
bool has_best_build(const Catalog& version, const Node& node, const Target& target) {
    const auto& builds = version.builds;
    const bool wants_gpus =
        !target.capabilities.empty() && std::ranges::any_of(builds, &PublishedBuild::serves_gpus);
    return std::ranges::any_of(builds, [&](const PublishedBuild& build) {
        return build.name.target.cpu == target.level.label() && !fit(build, node).is_blocked() &&
               (build.serves_gpus() || !wants_gpus);
    });
}

bool runs_level(const Node& node, const Level& level) {
    return level.arch == node.arch && missing_from(node.features, level.features).empty();
}

/// The node's own target and then each lower level, first with its GPUs and then without.
std::vector<Target> targets_that_serve(const GroupPolicy& policy, const Node& node) {
    auto own = policy.build_for(node);
    if (!own) own = policy.group_of(node);
    if (!own) return {};
    std::vector<Target> targets{*own};
    for (auto rank = policy.isa.rank(own->level); rank-- > 0;) {
        if (runs_level(node, policy.isa.levels[rank]))
            targets.push_back({policy.isa.levels[rank], own->capabilities});
    }
    if (own->capabilities.empty()) return targets;
    append(targets, mapped(targets, [](const Target& one) { return Target{one.level, {}}; }));
    return targets;
}

/// Whether the tools that a recipe states can serve its target. pipeline/refusals.cpp says why not,
/// but `survey` is in the static program, which cannot link that.
bool tools_serve_target(const Recipe& recipe, const Resources& resources) {
    if (std::ranges::any_of(recipe.tools, [](const Tool& one) { return one.only_for.has_value(); }))
        return false;
    const auto version_of = [&](const char* kind) {
        return recipe.tool(kind) != nullptr ? recipe.tool(kind)->version : std::nullopt;
    };
    const auto& least_gcc = recipe.target.level.least_gcc;
    if (version_of("gcc").value_or(least_gcc) < least_gcc) return false;
    const auto cuda = version_of("cuda");
    const auto releases = cuda ? load_cuda_table(resources) : CudaTable{};
    const auto release = releases.find(cuda.value_or(Version()).first(2));
    const auto gcc = version_of("gcc");
    if (release != releases.end() && gcc &&
        gcc->first(release->second.newest_gcc.size()) > release->second.newest_gcc)
        return false;
    const auto limit = recipe.limits.find("capability");
    return std::ranges::all_of(recipe.target.capabilities, [&](const Version& gpu) {
        return (release == releases.end() || release->second.code_for(gpu)) &&
               (limit == recipe.limits.end() || limit->second.holds(gpu));
    });
}

std::optional<Recipe> recipe_if_buildable(const std::string& name, const Resources& resources,
                                          const Target& target) {
    try {
        auto recipe = load_recipe(name, resources, target);
        if (tools_serve_target(recipe, resources)) return recipe;
        return std::nullopt;
    } catch (const InputError&) {
        return std::nullopt;  // doctor reports a broken recipe by itself
    }
}

Strings arguments_to_compile(const std::string& name, const Recipe& recipe) {
    return {"build", name, "--target", recipe.target.name()};
}

}  // namespace

Strings builds_on(const Catalog& catalog, const Node& node) {
    Strings builds;
    for (const auto& build : catalog.builds) {
        if (!node.features.empty() && !fit(build, node).is_blocked())
            builds.push_back(build.name.module());
    }
    return builds;
}

std::optional<Recipe> MissingBuilds::best_recipe(const std::string& name, const Node& node) {
    for (const auto& target : targets_that_serve(site_.policy, node)) {
        const auto [known, is_new] = recipes_.try_emplace({name, target.name()});
        if (is_new) known->second = recipe_if_buildable(name, site_.resources, target);
        if (known->second) return known->second;
    }
    return std::nullopt;
}

std::optional<Strings> MissingBuilds::arguments_for(const std::string& version_module,
                                                    const Node& node) {
    const auto& builds = versions_.at(version_module).builds;
    const auto compile = [&](const std::string& name) -> std::optional<Strings> {
        const auto recipe = best_recipe(name, node);
        if (!recipe || recipe->package + '/' + recipe->version != version_module) return {};
        // To make a build again is no help to a node that cannot run it.
        const auto is_that = [&](const PublishedBuild& build) {
            return build.recipe && build.name.target == recipe->target.id() &&
                   build.needs.glibc <= node.glibc;
        };
        if (std::ranges::any_of(builds, is_that)) return {};
        return arguments_to_compile(name, *recipe);
    };
    for (const auto& build : builds) {
        if (auto arguments = build.recipe ? compile(*build.recipe) : std::nullopt) return arguments;
    }
    if (const auto installed =
            std::ranges::find(builds, Origin::installed, &PublishedBuild::origin);
        installed != builds.end()) {
        if (!conda_) conda_ = CondaTable::load(site_.resources, site_.isa());
        if (node.glibc.value_or(conda_->glibc.front()) >= conda_->glibc.front() &&
            std::ranges::any_of(conda_->levels, [&](const CondaTable::Level& level) {
                return runs_level(node, site_.isa().named(level.name));
            }))
            return arguments_to_install(*installed);
    }
    if (!recipe_names_) recipe_names_ = site_.resources.recipe_names();
    for (const auto& name : *recipe_names_) {
        if (!name.starts_with(builds[0].name.package)) continue;
        if (auto arguments = compile(name)) return arguments;
    }
    return std::nullopt;
}

Strings MissingBuilds::commands_for(const Node& node) {
    if (site_.excludes(node.name)) return {};
    Strings commands;
    const auto add = [&](const Strings& arguments) {
        add_once(commands, site_.command(arguments));
    };
    for (const auto& [module, version] : versions_) {
        if (version.end_of(module)) continue;
        if (choose(version, module, node).build == nullptr) {
            if (const auto arguments = arguments_for(module, node)) add(*arguments);
            continue;
        }
        for (const auto& build : version.builds) {
            const auto recipe = build.recipe ? best_recipe(*build.recipe, node) : std::nullopt;
            if (recipe && recipe->package + '/' + recipe->version == module &&
                !has_best_build(version, node, recipe->target))
                add(arguments_to_compile(*build.recipe, *recipe));
        }
    }
    if (const auto recipe = versions_.empty() ? best_recipe(first_recipe, node) : std::nullopt)
        add(arguments_to_compile(first_recipe, *recipe));
    return commands;
}

}  // namespace tfhpc

// A table with `recipe`.
#include "apply/supply.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/solver.hpp"
#include "site/selection.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

/// All that a recipe says of its wheel. The versions of the machine's own tools are left out, so
/// that an update of the system does not start a compile from cron.
std::string checksum_of_recipe(const Recipe& recipe, const BuildInputs& inputs) {
    Strings parts{recipe.description,
                  inputs.source_checksum,
                  inputs.base_prefix.value_or(""),
                  join(recipe.base_modules, " "),
                  recipe.command.value_or(recipe.bazel_target),
                  join(recipe.flags, "\n"),
                  join(recipe.features, " ")};
    for (const auto& patch : inputs.patches) parts.push_back(patch.filename());
    for (const auto& [kind, prefix] : inputs.tools) parts.push_back(prefix.filename());
    for (const auto& tool : recipe.tools)
        append(parts, {tool.name(), tool.path.value_or(""), join(tool.modules, " ")});
    for (const auto& [name, download] : recipe.downloads) parts.push_back(download.sha256);
    for (const auto* texts : {&recipe.configure, &recipe.prepare, &recipe.after_fetch}) {
        for (const auto& [name, text] : *texts) append(parts, {name, text});
    }
    return checksum_of_texts(parts);
}

class RecipeSupply final : public Supply {
public:
    using Supply::Supply;

    void look() override {
        recall();
        const auto& site = run_.site;
        const auto& request = table.recipe;
        const auto any = load_recipe(request.recipe, site.resources, {site.isa().levels[0], {}});
        // What has ended is what was built, even if the recipe has since moved on.
        if (table.has_ended() && !module.empty()) return;
        module = build_name(any).version_module();
        read_recipes();
        builds = mapped(checksums_, &decltype(checksums_)::value_type::first);
        if (!builds.empty()) compare_with_stamps();
    }

    void start() override {
        const auto& site = run_.site;
        read_recipes();  // a build of another table may have settled the version's Python
        const auto stale = compare_with_stamps();
        is_stale = false;
        claim(builds);
        auto request = table.recipe;
        request.targets.clear();
        for (const auto& recipe : recipes_) {
            if (contains(stale, build_name(recipe).module()))
                request.targets.push_back(recipe.target.name());
        }
        if (request.targets.empty()) return;
        if (!run_.options.is_dry_run) make_locked_inputs();
        const auto outcome = compile_recipe(site, request, run_.options.is_dry_run);
        attempts = outcome.attempts;
        for (const auto& error : outcome.errors) fail(error);
        if (!run_.options.is_dry_run) return;
        for (const auto& recipe : recipes_) {
            PublishedBuild build;
            build.name = build_name(recipe);
            build.needs = recipe.target.requirements();
            if (!has_failed && contains(stale, build.name.module()))
                foresee(build, "from the recipe " + table.source);
        }
    }

    void lock(SiteLock& next) override {
        // Other clusters may have locked tools that this one does not use.
        for (const auto& one : run_.lock.inputs) {
            if (one.module == module || (module.empty() && has_failed)) next.inputs.push_back(one);
        }
        for (const auto& input : conda_inputs_) {
            if (find_locked(input) != nullptr && !run_.options.updates) continue;
            auto solution = conda_packages_in(run_.site, input.wanted, input.prefix);
            if (solution.packages.empty() ||
                contains(mapped(solution.packages, &CondaPackage::sha256), ""))
                continue;
            const std::string name = input.prefix.filename();
            const bool is_base = run_.site.layout.owns(input.prefix);
            next.inputs.push_back({module, is_base ? "base" : name.substr(0, name.rfind('-')),
                                   input.wanted, std::move(solution)});
        }
    }

    void stamp() override {
        // A build that was refused has no attempt, and what is served of it is not what is asked.
        const auto all = builds;
        std::erase_if(builds, [&](const std::string& build) {
            const auto is_own = [&](const Attempt& one) { return one.record.module() == build; };
            const bool is_same =
                run_.is_as_stamped(build) && run_.stamps[build].inputs == inputs(build);
            return has_failed && !is_same && std::ranges::none_of(attempts, is_own);
        });
        Supply::stamp();
        builds = all;
    }

private:
    [[nodiscard]] std::string inputs(const std::string& build) const override {
        return checksums_.contains(build) ? checksums_.at(build) : "";
    }

    void read_recipes() {
        const auto& site = run_.site;
        const auto& request = table.recipe;
        const auto groups = groups_here();
        if (!table.groups.empty() && groups.empty() && request.targets.empty()) return;
        recipes_ =
            recipes_to_build(site, request.recipe,
                             targets_to_build(site.policy, run_.nodes, groups, request.targets));
        conda_inputs_.clear();
        for (const auto& recipe : recipes_) {
            const auto located = locate_inputs(site, recipe);
            checksums_[build_name(recipe).module()] = checksum_of_recipe(recipe, located);
            for (const auto& input : conda_inputs(recipe, located)) {
                if (!contains(mapped(conda_inputs_, &CondaInput::prefix), input.prefix))
                    conda_inputs_.push_back(input);
            }
        }
    }

    [[nodiscard]] const LockedInput* find_locked(const CondaInput& input) const {
        for (const auto& one : run_.lock.inputs) {
            if (one.module == module && one.wanted.identity() == input.wanted.identity())
                return &one;
        }
        return nullptr;
    }

    /// The build then finds its base and its tools in place, and solves nothing.
    void make_locked_inputs() const {
        const auto& site = run_.site;
        for (const auto& input : conda_inputs_) {
            const auto* locked = find_locked(input);
            if (locked == nullptr || run_.options.updates) continue;
            const auto found = conda_packages_in(site, input.wanted, input.prefix);
            if (found.packages.empty()) {
                make_conda_environment(site, input.wanted, input.prefix, input.wheels,
                                       in_channel(locked->solution, channel_url(site)));
            } else if (found.checksum() != locked->solution.checksum()) {
                report_warning(input.prefix.string() +
                               " has other packages than site.lock has for " + module +
                               ". It stays, since other builds may use it");
            }
        }
    }

    std::vector<Recipe> recipes_;
    std::map<std::string, std::string> checksums_;  ///< by build
    std::vector<CondaInput> conda_inputs_;
};

}  // namespace

std::unique_ptr<Supply> recipe_supply(ApplyRun& run, const ServeTable& table) {
    return std::make_unique<RecipeSupply>(run, table);
}

}  // namespace tfhpc

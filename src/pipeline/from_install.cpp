#include "pipeline/from_install.hpp"

#include "model/choice.hpp"
#include "pipeline/base.hpp"
#include "pipeline/environments.hpp"
#include "pipeline/placement.hpp"
#include "pipeline/publish.hpp"
#include "support/console.hpp"
#include "support/hostlist.hpp"
#include "support/quote.hpp"

namespace tfhpc {
namespace {

/// Fills in the base and the requirements of an environment's index entry.
using Examine = std::function<void(const PlannedEnvironment&, PublishedBuild&)>;

/// Gives each node the first candidate environment that it can run. An environment is made and
/// examined only when some node needs it.
class Assigner {
public:
    Assigner(const Site& site, const InstallPlan& plan, Examine examine)
        : site_(site),
          plan_(plan),
          examine_(std::move(examine)),
          catalog_(site.catalog()),
          result_{plan.module(), plan.python} {}

    Installation assign() {
        for (const auto& kind : plan_.kinds) {
            for (const auto& node : kind.kind.nodes) place(kind, node);
        }
        for (auto& entry : builds_) {
            if (!entry.second.nodes.empty()) result_.builds.push_back(std::move(entry.second));
        }
        for (auto& build : result_.builds) name(build);
        const auto order = [&](const InstalledBuild& build) {
            const auto& needs = build.entry.needs;
            return std::tuple(needs.cuda.has_value(), site_.isa().rank(level_of(build)),
                              needs.glibc, needs.cuda);
        };
        std::ranges::stable_sort(result_.builds,
                                 [&](const auto& a, const auto& b) { return order(a) < order(b); });
        tell_apart();
        compare_with_published();
        return result_;
    }

private:
    InstalledBuild& build_for(std::size_t place) {
        if (builds_.contains(place)) return builds_.at(place);
        const auto& environment = plan_.environments[place];
        const auto& package = plan_.request.package;
        PublishedBuild entry;
        entry.name = {package.name, plan_.version + plan_.request.suffix, "", {}};
        entry.description = package.title + ' ' + plan_.version + " for Python " +
                            plan_.python.text() + ", from conda-forge";
        if (!plan_.request.with.empty())
            entry.description += ", with " + in_words(plan_.request.with);
        entry.origin = Origin::installed;
        entry.extra_packages = plan_.request.with;
        entry.imports = package.imports;
        entry.base.prefix = prefix_for(site_.layout, plan_.module(), environment.solution);
        entry.needs = environment.needs;
        examine_(environment, entry);
        entry.needs.needs_gpu = false;  // a CUDA build also serves jobs without a GPU
        return builds_[place] = {entry, environment.solution,
                                 environment.solution.find(*package.conda_name)->build};
    }

    void place(const PlannedKind& kind, const Node& node) {
        Strings reasons;
        if (!kind.why_none.empty()) reasons.push_back(kind.why_none);
        auto why_on_cpu = kind.why_none_on_gpu;
        for (const auto candidate : kind.candidates) {
            const auto& declared = plan_.environments[candidate].needs;
            const auto seen = declared.needs_gpu ? node : node.without_gpus();
            auto verdict = fit(declared, seen);
            if (!verdict.is_blocked()) verdict = fit(build_for(candidate).entry.needs, seen);
            if (verdict.is_blocked()) {
                const auto why =
                    "for conda-forge's build, " + kind.kind.nodes[0].name + ' ' + verdict.why();
                if (declared.needs_gpu) why_on_cpu = why;
                if (!declared.needs_gpu && kind.why_none.empty()) reasons = {why};
                continue;
            }
            auto& build = build_for(candidate);
            build.nodes.push_back(node);
            add_once(build.groups, kind.kind.group);
            if (declared.needs_gpu) for_gpus_.insert(build.entry.base.prefix);
            if (!declared.needs_gpu && !why_on_cpu.empty() &&
                !choose(catalog_, plan_.module(), node).uses_gpus)
                note(result_.only_on_cpu, kind.kind.group, node, {why_on_cpu});
            return;
        }
        if (reasons.empty()) reasons = {why_on_cpu};
        // A compiled or an imported build may serve it already.
        if (choose(catalog_, plan_.module(), node).build == nullptr)
            note(result_.unserved, kind.kind.group, node, reasons);
    }

    void note(std::vector<Shortfall>& list, const std::string& group, const Node& node,
              const Strings& reasons) const {
        if (list.empty() || list.back().group != group) list.push_back({group});
        auto& shortfall = list.back();
        shortfall.nodes.push_back(node.name);
        for (const auto& reason : reasons) add_once(shortfall.reasons, reason);
        if (const auto recipe =
                site_.resources.recipe_for(plan_.request.package.name, plan_.version))
            shortfall.command = shell_words({"tfhpc", "build", *recipe, "--group", group});
    }

    [[nodiscard]] const Level& level_of(const InstalledBuild& build) const {
        return *site_.isa().lowest_for(build.entry.needs);
    }

    /// Names a build after the lowest level that runs its code, and after its nodes' GPUs.
    void name(InstalledBuild& build) const {
        auto& entry = build.entry;
        Target target{level_of(build), {}};
        for (const auto& node :
             for_gpus_.contains(entry.base.prefix) ? build.nodes : std::vector<Node>{}) {
            for (const auto& capability : node.capabilities())
                add_once(target.capabilities, capability);
        }
        std::ranges::sort(target.capabilities);
        entry.name.level = target.level.name;
        entry.name.target = target.id();
        entry.needs.merge(target.level.requirements());
        // Some packages hold no GPU code, and compile it as they run.
        if (!target.capabilities.empty() && entry.needs.gpu_code.empty())
            entry.needs.gpu_code = {{target.capabilities}};
    }

    /// Of several builds for one target, all but that for the oldest system get the system in their
    /// name.
    void tell_apart() {
        std::map<std::string, const Requirements*> first;
        for (auto& build : result_.builds) {
            auto& entry = build.entry;
            const auto [earlier, is_first] = first.emplace(entry.name.target.text(), &entry.needs);
            if (!is_first) entry.name.system = system_that_differs(entry.needs, *earlier->second);
        }
    }

    void compare_with_published() {
        std::erase_if(result_.builds, [&](const InstalledBuild& build) {
            const auto* own = catalog_.find(build.entry.name);
            if (own == nullptr || own->origin == Origin::installed) return false;
            result_.warnings.push_back(own->name.module() +
                                       " was not installed from conda-forge, " +
                                       "and stays. To replace it, remove it first");
            return true;
        });
        for (const auto* old : catalog_.builds_of(plan_.module())) {
            if (old->origin != Origin::installed) continue;
            const auto replaces_it = [&](const InstalledBuild& build) {
                return build.entry.name.module() == old->name.module();
            };
            const auto& before = old->extra_packages;
            const auto& after = plan_.request.with;
            if (before == after) continue;
            if (std::ranges::none_of(result_.builds, replaces_it)) {
                result_.warnings.push_back(old->name.module() + " stays as it is, with other " +
                                           "packages than these builds have");
            } else if (!std::includes(after.begin(), after.end(), before.begin(), before.end())) {
                result_.warnings.push_back(old->name.module() + " was installed with " +
                                           in_words(before) + ". What is not named again goes");
            }
        }
    }

    const Site& site_;
    const InstallPlan& plan_;
    Examine examine_;
    Catalog catalog_;
    std::map<std::size_t, InstalledBuild> builds_;
    std::set<std::string> for_gpus_;  ///< the prefixes of the CUDA builds
    Installation result_;
};

/// The code may need more than the packages say: conda-forge's TensorFlow 1.10 needs AVX.
void add_what_the_code_needs(const Site& site, PublishedBuild& entry) {
    entry.base = describe_base(entry.base.prefix);
    auto needs = base_requirements(site, entry.base, true, entry.imports);
    needs.leave_doubts_to_the_proof();
    if (!entry.needs.needs_gpu) needs.gpu_code.clear();
    entry.needs.merge(needs);
}

/// Without Slurm, proofs run on this node, which may not be one that the build is for. Its word
/// must not replace that of such a node.
void defer_to_own_nodes(const Site& site, const InstalledBuild& build, BuildRecord& plan) {
    const auto own = names_of(build.nodes);
    const auto is_own = [&](const BuildJob& proof) { return has_any_of(proof.nodes, own); };
    if (std::ranges::any_of(plan.proofs, is_own)) return;
    auto earlier = load_attempts(attempts_directory(site.layout, plan.entry.name));
    const auto* served = served_attempt(earlier, site.catalog());
    if (served != nullptr && served->state == BuildState::published &&
        served->fingerprint == plan.fingerprint && std::ranges::any_of(served->proofs, is_own)) {
        plan.proofs.clear();
        return;
    }
    auto command = arguments_to_install(build.entry);
    append(command, {"--group", build.groups[0]});
    report_progress(plan.module() + " is for " + compress_hostlist(own) +
                    ". To prove it there, run `" + site.command(command) + "` on " + own[0]);
}

Attempt open_for(const Site& site, const Inventory& inventory, const InstalledBuild& build,
                 const Package& package, Publishing publishing) {
    BuildRecord record;
    record.entry = build.entry;
    record.state = BuildState::proving;
    record.scheduler = inventory.scheduler;
    publishing.apply_to(record);
    record.fingerprint = build.solution.checksum();
    record.provenance = {{"base", build.entry.base.prefix}};
    const auto target = build.entry.name.target_in(site.isa());
    if (package.proof) {
        record.proofs = proof_jobs(
            place_proofs(target, build.entry.needs, inventory.reachable, build.nodes, site.isa()),
            target);
        if (inventory.scheduler == SchedulerKind::local) defer_to_own_nodes(site, build, record);
    }
    return open_attempt(site, record, package.proof.value_or("/dev/null"), [](BuildRecord&) {});
}

}  // namespace

Installation preview_install(const Site& site, const InstallPlan& plan) {
    const auto catalog = site.catalog();
    const auto examine = [&](const PlannedEnvironment&, PublishedBuild& entry) {
        for (const auto* build : catalog.builds_of(plan.module())) {
            if (build->has_the_files_of(entry)) entry.needs = build->needs;
        }
    };
    return Assigner(site, plan, examine).assign();
}

Installation start_install(const Site& site, const Inventory& inventory, const InstallPlan& plan,
                           Publishing publishing) {
    const auto& package = plan.request.package;
    if (!package.proof && !publishing.unproved) {
        throw InputError(
            "packages/" + package.name + ".toml names no proof",
            "Add `proof = \"FILE\"`, a Python script that runs its code, or do without "
            "by --unproved.");
    }
    const EnvironmentMaker maker(site);
    const auto examine = [&](const PlannedEnvironment& environment, PublishedBuild& entry) {
        maker.make(entry.base.prefix, environment.solution, environment.platform);
        add_what_the_code_needs(site, entry);
    };
    auto installation = Assigner(site, plan, examine).assign();
    for (const auto& build : installation.builds) {
        installation.attempts.push_back(open_for(site, inventory, build, package, publishing));
    }
    return installation;
}

}  // namespace tfhpc

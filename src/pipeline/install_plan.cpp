#include "pipeline/install_plan.hpp"

#include <set>

#include "pipeline/alignment.hpp"
#include "pipeline/environments.hpp"
#include "site/hardware_tables.hpp"
#include "support/system.hpp"

namespace tfhpc {
namespace {

/// How many groups a choice of version and Python serves. The fields are in order of weight.
struct Coverage {
    std::size_t wanted_groups = 0;
    std::size_t groups_on_gpu = 0;
    std::size_t other_groups = 0;  ///< not asked for; they break ties, so that they can join later
    std::size_t kinds = 0;
    bool is_whole = true;

    // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 takes the comparison's 0 for a pointer
    auto operator<=>(const Coverage&) const = default;
};

Requirements needs_declared_by(const Solution& solution, const std::string& arch,
                               const CondaTable& conda, const CudaTable& cuda,
                               const IsaTable& isa) {
    auto needs = solution.needs(conda, isa, arch);
    needs.cuda = solution.cuda(conda);
    needs.needs_gpu = needs.cuda.has_value();
    if (needs.cuda && cuda.contains(*needs.cuda)) needs.driver = cuda.at(*needs.cuda).least_driver;
    return needs;
}

class InstallPlanner {
public:
    InstallPlanner(const Site& site, Solver& solver, const InstallRequest& request,
                   const std::vector<NodeKind>& kinds)
        : site_(site),
          solver_(solver),
          request_(request),
          name_(*request.package.conda_name),
          kinds_(kinds),
          conda_(CondaTable::load(site.resources, site.isa())),
          cuda_(load_cuda_table(site.resources)),
          catalog_(site.catalog()),
          plan_{request} {
        for (const auto& kind : kinds) {
            if (!kind.machine.platform.empty()) platforms_.insert(kind.machine.platform);
        }
    }

    InstallPlan plan(const std::vector<Solution>& earlier) {
        choose_version();
        std::vector<Solved> solved;
        for (const auto& kind : kinds_) {
            if (!kind.is_wanted) continue;
            auto& planned = plan_.kinds.emplace_back(PlannedKind{kind});
            for (const auto& one : {for_gpus(kind), for_cpus(kind)}) {
                if (one) planned.candidates.push_back(solved.size());
                if (one) solved.push_back(*one);
            }
            if (planned.candidates.empty()) planned.why_none = why_none(kind);
            if (!kind.nodes[0].capabilities().empty() && !for_gpus(kind))
                planned.why_none_on_gpu = why_none_on_gpu(kind);
        }
        auto settled = published_solutions();
        for (const auto& solution : earlier) settled.push_back({solution, true});
        align(solved, settled, solver_, conda_, site_.isa());
        list_environments(solved);
        return plan_;
    }

private:
    std::vector<CondaPackage> builds_of(const std::string& name) {
        std::vector<CondaPackage> all;
        for (const auto& platform : platforms_) {
            const auto& found = solver_.search(platform, name);
            append(all, found);
        }
        return all;
    }

    /// The versions that the request allows, the newest first.
    Strings versions() {
        Strings all;
        for (const auto& build : builds_of(name_)) {
            add_once(all, build.version);
        }
        std::sort(all.rbegin(), all.rend(), natural_less);
        auto taken = filtered(all, [&](const auto& version) { return request_.takes(version); });
        const auto where = " for " + in_words({platforms_.begin(), platforms_.end()});
        if (taken.empty()) {
            all.resize(std::min<std::size_t>(all.size(), 12));
            throw InputError(
                "conda-forge has no " + std::string(trim(name_ + ' ' + request_.version)) + where,
                all.empty() ? "" : "Its newest versions are " + in_words(all) + '.');
        }
        for (const auto& spec : request_.with) {
            if (!builds_of(name_in_spec(spec)).empty()) continue;
            throw InputError("--with " + spec + ": conda-forge has no such package" + where,
                             "Check its name, which may differ from pip's.");
        }
        return taken;
    }

    /// The Pythons that the planned version was built for, the newest first.
    std::vector<Version> pythons_on_offer() {
        std::set<Version> found;
        for (const auto& build : builds_of(name_)) {
            if (build.version != plan_.version) continue;
            const auto least = build.wants("python");
            if (least && build.subdir != "noarch") found.insert(least->first(2));
            if (least && build.subdir != "noarch") continue;
            for (const auto& python : builds_of("python")) {
                const auto version = Version::parse(python.version);
                if (version && version >= least) found.insert(version->first(2));
            }
        }
        return {found.rbegin(), found.rend()};
    }

    std::vector<Version> pythons_to_try() {
        const auto published = catalog_.builds_of(plan_.module());
        if (published.empty())
            return request_.python ? std::vector{*request_.python} : pythons_on_offer();
        const auto python = published.back()->base.python_version();
        if (request_.python.value_or(python) == python) return {python};
        throw InputError(plan_.module() + " is published with Python " + python.text() +
                             ", and all builds of a module have the same",
                         "Tell this one apart with --suffix, or remove those builds first.");
    }

    [[nodiscard]] Coverage coverage() {
        std::set<std::string> wanted, on_gpu, others;
        Coverage found;
        for (const auto& kind : kinds_) {
            const bool uses_gpus = for_gpus(kind).has_value();
            if (!uses_gpus && kind.machine.cuda) found.is_whole = false;
            if (!uses_gpus && !for_cpus(kind)) {
                found.is_whole = found.is_whole && kind.machine.platform.empty();
                continue;
            }
            (kind.is_wanted ? wanted : others).insert(kind.group);
            if (kind.is_wanted && uses_gpus) on_gpu.insert(kind.group);
            ++found.kinds;
        }
        found.wanted_groups = wanted.size();
        found.groups_on_gpu = on_gpu.size();
        found.other_groups = others.size();
        return found;
    }

    /// Returns whether any of the wanted groups is served.
    bool choose_python() {
        std::pair<Coverage, Version> best;
        for (const auto& python : pythons_to_try()) {
            plan_.python = python;
            const std::pair found(coverage(), python);
            if (best.second == Version() || best < found) best = found;
            if (found.first.is_whole) break;
        }
        plan_.python = best.second;
        return best.first.wanted_groups > 0;
    }

    void choose_version() {
        // If conda-forge serves none of the nodes, a version is still needed for the message that
        // says so.
        if (platforms_.empty()) platforms_.insert(conda_.platforms.at(machine_architecture()));
        auto candidates = versions();
        if (request_.python) keep_those_for(*request_.python, candidates);
        constexpr std::size_t most_tried = 4;
        candidates.resize(std::min(candidates.size(), most_tried));
        // If no version serves, the newest is tried again last, so that the errors are about it.
        candidates.push_back(candidates[0]);
        for (const auto& version : candidates) {
            plan_.version = version;
            if (choose_python()) return;
        }
    }

    void keep_those_for(const Version& python, Strings& versions) {
        const auto newest = versions[0];
        std::erase_if(versions, [&](const std::string& version) {
            plan_.version = version;
            return !contains(pythons_on_offer(), python);
        });
        if (!versions.empty()) return;
        plan_.version = newest;
        const auto others = mapped(pythons_on_offer(), &Version::text);
        throw InputError(
            "conda-forge has no " + name_ + ' ' + newest + " for Python " + python.text(),
            "It has builds for " + in_words(others) + '.');
    }

    [[nodiscard]] Strings specs(const Strings& more) const {
        Strings all{name_ + "==" + plan_.version, "python=" + plan_.python.text()};
        for (const auto& [range, also] : request_.package.also) {
            if (range.holds(Version::parse(plan_.version).value_or(Version()))) append(all, also);
        }
        append(all, more);
        return all;
    }

    /// Some CUDA builds do not ask for a driver, and the solver would give them to any node.
    [[nodiscard]] Strings no_cuda(const NodeKind& kind) const {
        auto pins = kind.pins;
        for (const auto& name : conda_.cuda_packages) pins.push_back(name + " <0a0");
        return pins;
    }

    std::optional<Solved> solve(Solved question) {
        if (question.machine.platform.empty()) return std::nullopt;
        const auto& answer = solver_.solve(question.machine, question.specs, question.pins);
        if (!answer.solution) return std::nullopt;
        question.solution = *answer.solution;
        return question;
    }

    std::optional<Solved> for_cpus(const NodeKind& kind) {
        return solve(
            {kind.without_gpus(), &kind.nodes[0], specs(request_.with), no_cuda(kind), {}});
    }

    std::optional<Solved> for_gpus(const NodeKind& kind) {
        const auto& gpu_specs = request_.package.gpu_specs;
        if (!kind.machine.cuda || gpu_specs.empty()) return std::nullopt;
        Solved question{kind.machine, &kind.nodes[0], specs(request_.with), kind.pins, {}};
        append(question.specs, gpu_specs);
        // A newer release of the same major version would start, but could not compile its PTX.
        for (const auto& name : conda_.cuda_packages)
            question.pins.push_back(name + " <" + kind.machine.cuda->text() + ".99");
        return solve(question);
    }

    [[nodiscard]] std::string what() const {
        return name_ + ' ' + plan_.version + " for Python " + plan_.python.text();
    }

    /// Arm's builds often come later than x86's, so an older version may serve both.
    std::string version_for_all_platforms() {
        for (const auto& version : versions()) {
            const auto has_it = [&](const std::string& platform) {
                return contains(mapped(solver_.search(platform, name_), &CondaPackage::version),
                                version);
            };
            if (std::ranges::all_of(platforms_, has_it))
                return ", but has " + version + " for each of these nodes' platforms";
        }
        return "";
    }

    /// Finds why the solver failed, by asking again with one constraint fewer each time.
    std::string why_none(const NodeKind& kind) {
        const auto own = kind.without_gpus();
        const auto is_planned = [&](const auto& build) { return build.version == plan_.version; };
        if (own.platform.empty()) return kind.why_no_platform;
        if (std::ranges::none_of(solver_.search(own.platform, name_), is_planned)) {
            return "conda-forge has no " + name_ + ' ' + plan_.version + " for " + own.platform +
                   version_for_all_platforms();
        }
        const auto& said = solver_.solve(own, specs(request_.with), no_cuda(kind)).why_not;
        if (!request_.with.empty() && solver_.solve(own, specs({}), no_cuda(kind)).solution)
            return in_words(request_.with) + " cannot be installed with " + what() + ". " + said;
        auto newer_system = own;
        newer_system.glibc = *Version::parse("2.99");
        auto newer_node = newer_system;
        for (const auto& level : conda_.levels) {
            if (site_.isa().named(level.name).arch == kind.arch)
                newer_node.archspec = level.archspec;
        }
        for (const auto& machine : {newer_system, newer_node}) {
            const auto found = solve({machine, &kind.nodes[0], specs({}), no_cuda(kind), {}});
            const auto verdict = found ? fit(declared_needs(*found), kind.nodes[0]) : Fit{};
            if (!verdict.runs())
                return "for conda-forge's " + what() + ", " + kind.nodes[0].name + ' ' +
                       verdict.why();
        }
        return "conda-forge's " + what() + " cannot be installed there. " + said;
    }

    [[nodiscard]] std::string why_none_on_gpu(const NodeKind& kind) const {
        if (!kind.machine.cuda) return "no release of CUDA serves its GPUs with its driver";
        return "conda-forge has no " + what() + " with CUDA " + kind.machine.cuda->text() +
               " or older that can be installed there";
    }

    [[nodiscard]] Requirements declared_needs(const Solved& one) const {
        auto needs = needs_declared_by(one.solution, one.node->arch, conda_, cuda_, site_.isa());
        needs.needs_gpu = one.machine.cuda.has_value();
        return needs;
    }

    [[nodiscard]] std::vector<PublishedSolution> published_solutions() const {
        std::vector<PublishedSolution> found;
        for (const auto* build : catalog_.builds_of(plan_.module())) {
            const bool is_installed = build->origin == Origin::installed;
            if (auto solution = packages_in(build->base.prefix); !solution.packages.empty())
                found.push_back(
                    {std::move(solution), is_installed && build->extra_packages == request_.with});
        }
        return found;
    }

    /// Kinds with the same solution share an environment. Each kind may also fall back on any CPU
    /// build.
    void list_environments(const std::vector<Solved>& solved) {
        auto& environments = plan_.environments;
        std::map<std::string, std::size_t> places;
        std::vector<std::size_t> on_cpu;
        for (auto& kind : plan_.kinds) {
            for (auto& candidate : kind.candidates) {
                const auto& one = solved[candidate];
                const auto [place, is_new] =
                    places.emplace(one.solution.checksum(), environments.size());
                candidate = place->second;
                if (!is_new) continue;
                environments.push_back({one.solution, one.machine.platform, declared_needs(one)});
                if (!one.machine.cuda) on_cpu.insert(on_cpu.begin(), candidate);
            }
        }
        for (auto& kind : plan_.kinds) append(kind.candidates, on_cpu);
    }

    const Site& site_;
    Solver& solver_;
    const InstallRequest& request_;
    std::string name_;
    const std::vector<NodeKind>& kinds_;
    CondaTable conda_;
    CudaTable cuda_;
    Catalog catalog_;
    std::set<std::string> platforms_;
    InstallPlan plan_;
};

}  // namespace

InstallPlan plan_install(const Site& site, Solver& solver, const InstallRequest& request,
                         const std::vector<NodeKind>& kinds, const std::vector<Solution>& earlier) {
    return InstallPlanner(site, solver, request, kinds).plan(earlier);
}

InstallPlan plan_among(const Site& site, const InstallRequest& request,
                       const std::vector<NodeKind>& kinds, const std::vector<Solution>& solutions) {
    const auto conda = CondaTable::load(site.resources, site.isa());
    const auto cuda = load_cuda_table(site.resources);
    InstallPlan plan{request, request.version, request.python.value_or(Version())};
    auto& environments = plan.environments;
    for (const auto& solution : solutions) {
        for (const auto& [arch, platform] : conda.platforms) {
            if (platform != solution.platform()) continue;
            environments.push_back(
                {solution, platform, needs_declared_by(solution, arch, conda, cuda, site.isa())});
        }
    }
    const auto merit = [](const PlannedEnvironment& one) {
        return std::tuple(one.needs.cuda, one.needs.features.size(), one.needs.glibc);
    };
    std::ranges::stable_sort(environments,
                             [&](const auto& a, const auto& b) { return merit(a) > merit(b); });
    for (const auto& kind : filtered(kinds, &NodeKind::is_wanted)) {
        auto& planned = plan.kinds.emplace_back(PlannedKind{kind});
        for (std::size_t place = 0; place < environments.size(); ++place) {
            const auto& [solution, platform, needs] = environments[place];
            if (platform == kind.machine.platform && needs.cuda <= kind.machine.cuda &&
                !fit(needs, needs.cuda ? kind.nodes[0] : kind.nodes[0].without_gpus()).is_blocked())
                planned.candidates.push_back(place);
        }
        planned.why_none = kind.why_no_platform;
    }
    return plan;
}

}  // namespace tfhpc

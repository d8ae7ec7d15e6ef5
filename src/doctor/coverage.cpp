#include "site/coverage.hpp"

#include <set>

#include "doctor/checks.hpp"
#include "model/choice.hpp"
#include "model/gpus.hpp"
#include "pipeline/proof_state.hpp"
#include "site/packages.hpp"
#include "support/hostlist.hpp"
#include "support/quote.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

/// Gathers findings about single nodes into one for all nodes that are alike.
class NodeFindings {
public:
    explicit NodeFindings(const Site& site) : site_(site) {}

    /// A finding that the nodes' names complete: they go between `what` and `rest`, and after a
    /// command that ends in --nodes.
    void add(Diagnosis finding, std::string rest, const Node& node) {
        const auto [at, is_new] = places_.try_emplace(
            {finding.what, rest, finding.command, finding.is_problem}, findings_.size());
        if (is_new) findings_.emplace_back(std::move(finding), std::move(rest));
        findings_[at->second].first.nodes.push_back(node.name);
    }

    /// A finding that a new survey of the node mends, once its cause is gone.
    void add_to_survey(Diagnosis finding, const std::string& rest, const Node& node) {
        const bool has_jobs = node.from_slurm && site_.uses_slurm();
        finding.command =
            site_.command(has_jobs ? Strings{"survey", "--cluster", "--nodes"} : Strings{"survey"});
        add(std::move(finding), rest + (has_jobs ? "" : ". Run this there"), node);
    }

    [[nodiscard]] Diagnoses all() const {
        return mapped(findings_, [](const auto& entry) {
            auto finding = entry.first;
            const auto names = compress_hostlist(finding.nodes);
            finding.what += names + entry.second;
            if (finding.command.ends_with(" --nodes")) finding.command += ' ' + shell_word(names);
            return finding;
        });
    }

private:
    const Site& site_;
    std::vector<std::pair<Diagnosis, std::string>> findings_;
    std::map<std::tuple<std::string, std::string, std::string, bool>, std::size_t> places_;
};

class CoverageCheck {
public:
    CoverageCheck(const Site& site, const Catalog& catalog)
        : site_(site),
          catalog_(catalog),
          versions_(split_by_version(catalog)),
          missing_(site, catalog),
          found_(site) {}

    Diagnoses of(const std::vector<Node>& nodes) {
        for (const auto& node : nodes) {
            if (const auto group = site_.policy.group_of(node)) check_versions(node, group->name());
            check_gpus(node);
        }
        auto found = found_.all();
        for (const auto& build : catalog_.builds) check_withdrawal(build, nodes, found);
        return found;
    }

private:
    /// A version that a node cannot run.
    struct Lack {
        const PublishedBuild* build;  ///< any of that version
        std::optional<Strings> remedy;
        bool has_failed_a_proof = false;
    };

    Lack lack_of(const Catalog& version, const Node& node, const std::string& group) {
        for (const auto& build : version.builds) {
            if (contains(build.withdrawn_from, node.name))
                return {&build, Strings{"prove", build.name.module(), "--nodes"}, true};
        }
        const auto& build = version.builds.front();
        auto remedy = missing_.arguments_for(build.name.version_module(), node);
        if (remedy && remedy->front() == "install") append(*remedy, {"--group", group});
        return {&build, remedy};
    }

    void check_versions(const Node& node, const std::string& group) {
        std::set<std::string> has;  // the packages that its users get
        std::vector<Lack> lacks;
        for (const auto& [module, version] : versions_) {
            const auto choice = choose(version, module, node);
            if (choice.build != nullptr && !choice.build->is_hidden)
                has.insert(choice.build->name.package);
            if (version.end_of(module)) continue;  // nothing more will be done for it
            if (choice.build == nullptr) {
                lacks.push_back(lack_of(version, node, group));
            } else if (!choice.is_sure()) {
                found_.add_to_survey(
                    {"not-known-to-run", "jobs of " + module + " keep off ", "", false, module},
                    ", of which the survey knows too little", node);
            }
            if (node.gpu_driver && !choice.uses_gpus) check_driver(version, module, node);
        }
        const auto* worst = problem_among(lacks, has);
        for (const auto& lack : lacks) {
            if (&lack == worst || !lack.has_failed_a_proof) report(lack, &lack == worst, node);
        }
    }

    /// A node has one problem at most: that its users get no TensorFlow, or nothing at all. It is
    /// told of the version that is best to mend, and any other is a note.
    [[nodiscard]] const Lack* problem_among(const std::vector<Lack>& lacks,
                                            const std::set<std::string>& has) const {
        const auto merit = [&](const Lack& lack) {
            const auto& name = lack.build->name;
            const auto* usual = catalog_.default_of(name.package);
            return std::tuple(name.package == default_package(), lack.remedy.has_value(),
                              usual != nullptr && usual->version == name.version);
        };
        const Lack* best = nullptr;
        for (const auto& lack : lacks) {
            const auto& package = lack.build->name.package;
            const bool counts = package == default_package() ? !has.contains(package) : has.empty();
            if (counts && !lack.build->is_hidden &&
                (best == nullptr || merit(*best) <= merit(lack)))
                best = &lack;
        }
        return best;
    }

    void report(const Lack& lack, bool is_problem, const Node& node) {
        std::string rest = lack.has_failed_a_proof ? ", where it has failed a proof" : "";
        if (!lack.remedy) rest = ", and only an import can give it one";
        if (is_problem) rest += ". A node that is to have none belongs in groups.exclude";
        auto command = is_problem ? command_to_edit_settings(site_) : site_.command({"status"});
        if (lack.remedy) command = site_.command(*lack.remedy);
        const auto module = lack.build->name.version_module();
        found_.add({"no-build", module + " has no build for ", command, is_problem, module}, rest,
                   node);
    }

    void check_withdrawal(const PublishedBuild& build, const std::vector<Node>& nodes,
                          Diagnoses& found) const {
        const auto names = filtered(build.withdrawn_from,
                                    [&](const std::string& name) { return !site_.excludes(name); });
        if (names.empty()) return;
        const auto module = build.name.module();
        const auto version = build.name.version_module();
        const bool runs_nowhere = std::ranges::none_of(nodes, [&](const Node& node) {
            return choose(versions_.at(version), version, node).build != nullptr;
        });
        found.push_back({"withdrawn",
                         module + " is kept off " + compress_hostlist(names) + ", since " +
                             why_withdrawn(site_, build).value_or("its proof failed"),
                         site_.command({"prove", module}),
                         runs_nowhere && !build.is_hidden && !build.ends_on, module, names});
    }

    /// Whether its driver alone keeps a node from a version's GPU build.
    void check_driver(const Catalog& version, const std::string& module, const Node& node) {
        auto any_driver = node;
        any_driver.gpu_driver.reset();
        const auto choice = choose(version, module, any_driver);
        if (!choice.uses_gpus) return;
        const auto verdict = fit(*choice.build, node);
        found_.add_to_survey(
            {"old-driver", module + " cannot use the GPUs of ", "", !choice.build->is_hidden,
             module},
            ": such a node " + verdict.why() + ". The remedy: " + join(verdict.remedies(), "; "),
            node);
    }

    /// GPUs that no build can be chosen for, whatever is published.
    void check_gpus(const Node& node) {
        for (const auto& warning : node.warnings) {
            if (warning.starts_with(broken_driver_warning))
                found_.add_to_survey({"broken-driver", "on ", "", false}, ", " + warning, node);
        }
        Strings unknown;
        for (const auto& gpu : node.gpus.value_or(std::vector<Gpu>{})) {
            if (gpu.is_cuda() && !gpu.capability)
                add_once(unknown, unknown_capability_warning(gpu));
        }
        for (const auto& warning : unknown)
            found_.add_to_survey({"unknown-gpu", "on ", "", false}, ", " + warning, node);
    }

    const Site& site_;
    const Catalog& catalog_;
    std::map<std::string, Catalog> versions_;
    MissingBuilds missing_;
    NodeFindings found_;
};

}  // namespace

Diagnoses check_coverage(const Site& site, const Catalog& catalog) {
    auto nodes = nodes_to_serve(site);
    if (std::ranges::any_of(nodes, [](const Node& node) { return !node.partitions.empty(); }))
        std::erase_if(nodes, [](const Node& node) { return node.partitions.empty(); });
    return CoverageCheck(site, catalog).of(nodes);
}

}  // namespace tfhpc

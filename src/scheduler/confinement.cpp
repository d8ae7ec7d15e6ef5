#include "scheduler/confinement.hpp"

#include <limits>

#include "model/choice.hpp"
#include "scheduler/admission.hpp"
#include "scheduler/slurm_features.hpp"
#include "support/hostlist.hpp"

namespace tfhpc {
namespace {

using Lack = Admission::Lack;

/// The cluster as the survey recorded it. If some nodes have partitions, one without is a login
/// node, and naming it would make sbatch refuse the script.
Cluster cluster_of(const std::vector<Node>& surveyed, const JobSpec& spec) {
    const bool has_partitions =
        std::ranges::any_of(surveyed, [](const Node& node) { return !node.partitions.empty(); });
    const auto assumed =
        spec.partitions.empty() ? Strings{spec.preferred.value_or("")} : spec.partitions;
    Cluster cluster;
    std::set<std::string> partitions;
    for (const auto& node : surveyed) {
        const auto& own = has_partitions ? node.partitions : assumed;
        if (own.empty()) continue;
        auto& known = cluster.nodes.emplace_back(
            ClusterNode{node.name, own, "", true,
                        node.threads.value_or(std::numeric_limits<int>::max()), node.memory_mib});
        if (node.gpus) known.gres = "gpu:" + std::to_string(node.gpus->size());
        partitions.insert(own.begin(), own.end());
    }
    for (const auto& name : partitions) cluster.partitions.push_back({name, false, true, {}});
    return cluster;
}

/// Asks what the launcher will ask: a job sees only the GPUs that it holds, and must use those.
bool serves(const Catalog& catalog, const std::string& module, const JobShape& shape,
            const Node& node) {
    if (shape.gpus == 0) return choose(catalog, module, node.without_gpus()).is_sure();
    return choose(catalog, module, node, {.must_use_gpus = !shape.allows_cpu}).is_sure();
}

Fit fit_of_own_code(const JobSpec& spec, const Node& node) {
    if (!spec.own_code) return {};
    return fit(spec.own_code->needs, spec.shape.gpus == 0 ? node.without_gpus() : node);
}

/// Whether the job's modules run on the node. Those beside the first, such as a custom op, need not
/// use its GPUs.
bool has_modules(const Catalog& catalog, const JobSpec& spec, const Node& node) {
    auto lenient = spec.shape;
    lenient.allows_cpu = true;
    // The user's own environment may bring the code for the GPU.
    const bool has_gpu_code = spec.own_code && !spec.own_code->needs.gpu_code.empty();
    return (spec.module.empty() ||
            serves(catalog, spec.module, has_gpu_code ? lenient : spec.shape, node)) &&
           std::ranges::all_of(spec.more_modules, [&](const std::string& module) {
               return serves(catalog, module, lenient, node);
           });
}

class Confiner {
public:
    Confiner(const Catalog& catalog, const JobSpec& spec, const std::vector<Node>& surveyed,
             const Cluster& cluster)
        : catalog_(catalog), spec_(spec), cluster_(cluster), nodes_(cluster.among(surveyed)) {
        for (const auto& node : nodes_) surveyed_.insert(node.name);
        find_able_nodes();
        const std::set barred(spec.barred.begin(), spec.barred.end());
        for (const auto& name : barred) able_.erase(name);
        surveyed_.insert(barred.begin(), barred.end());
        // They are no examples of why the job cannot run.
        if (able_.empty())
            std::erase_if(nodes_, [&](const Node& node) { return barred.contains(node.name); });
        for (const auto& partition : cluster.partitions)
            admissions_[partition.name] = admit(spec.shape, partition, cluster, able_);
    }

    Confinement confine() {
        if (nodes_.empty() && has_needs()) {
            result_.notes.push_back(
                "no node of the cluster is surveyed, so the job may land where " + spec_.title() +
                " does not run; an admin can run `tfhpc survey --cluster`");
        }
        if (cluster_.nodes.empty()) {
            result_.partitions = spec_.partitions;
            if (spec_.partitions.empty() && spec_.preferred)
                result_.partitions = {*spec_.preferred};
            return result_;
        }
        spec_.partitions.empty() ? choose_partition() : take_partitions();
        for (const auto& name : result_.partitions) {
            if (!cluster_.partition(name).available)
                result_.notes.push_back("partition " + name + " starts no jobs at present");
        }
        keep_off_the_rest();
        if (spec_.may_change_partition && std::ranges::any_of(cluster_.partitions, [&](auto& one) {
                return one.is_default && result_.partitions == Strings{one.name};
            }))
            result_.partitions.clear();
        std::erase(result_.partitions, "");
        return result_;
    }

private:
    [[nodiscard]] bool has_needs() const { return !spec_.module.empty() || spec_.own_code; }

    void find_able_nodes() {
        std::set<std::string> doubtful;
        std::string doubt;
        for (const auto& node : nodes_) {
            if (!has_modules(catalog_, spec_, node)) continue;
            const auto own = fit_of_own_code(spec_, node);
            if (own.runs()) {
                able_.insert(node.name);
            } else if (!own.is_blocked()) {
                doubtful.insert(node.name);
                doubt = node.name + ' ' + own.why();
            }
        }
        // Nobody proves a user's own code, so a doubt about it must not bar it from every node.
        if (able_.empty() && !doubtful.empty()) {
            able_ = doubtful;
            result_.notes.push_back(spec_.title() + " may not run: " + doubt);
        }
        for (const auto& node : cluster_.nodes) {
            if (nodes_.empty() || !has_needs()) able_.insert(node.name);
        }
    }

    [[nodiscard]] bool admits(const std::string& partition) const {
        return admissions_.at(partition).lack == Lack::nothing;
    }

    /// The partitions that would start the job, but for hidden ones. First come those that are up,
    /// and then for a CPU job those that have no GPUs.
    [[nodiscard]] Strings usable() const {
        Strings names;
        for (const auto& entry : admissions_) {
            if (admits(entry.first) && !cluster_.partition(entry.first).is_hidden)
                names.push_back(entry.first);
        }
        std::set<std::string> with_gpus;
        for (const auto& node : cluster_.nodes) {
            if (spec_.shape.gpus == 0 && node.gpus() > 0)
                with_gpus.insert(node.partitions.begin(), node.partitions.end());
        }
        std::ranges::stable_sort(names, {}, [&](const std::string& name) {
            return std::pair(!cluster_.partition(name).available, with_gpus.contains(name));
        });
        return names;
    }

    [[nodiscard]] InputError lack_of_module(const std::string& of_partition) const {
        const auto& module = spec_.module;
        for (const auto& node : nodes_) {
            if (!is_in(node, spec_.partitions) || able_.contains(node.name) ||
                !(module.empty() || serves(catalog_, module, spec_.shape, node)))
                continue;
            const auto why = fit_of_own_code(spec_, node).why();
            return InputError(spec_.title() + " runs on no surveyed node" + of_partition,
                              why.empty() ? "" : "For example, " + node.name + ' ' + why + '.');
        }
        if (module.empty())
            return InputError(spec_.title() + " runs on no surveyed node" + of_partition);
        const auto package = catalog_.builds_of(module).front()->name.package;
        Strings others;
        for (const auto& build : catalog_.builds) {
            const auto other = build.name.version_module();
            const auto would_do = [&](const Node& node) {
                return serves(catalog_, other, spec_.shape, node) && is_in(node, spec_.partitions);
            };
            if (build.name.package == package && other != module && !contains(others, other) &&
                std::ranges::any_of(nodes_, would_do))
                others.push_back(other);
        }
        Strings hints;
        if (!others.empty()) hints.push_back("What does: " + join(others, " ") + '.');
        if (spec_.shape.gpus > 0) {
            hints.emplace_back("Leave out --gpus, or set TFHPC_ALLOW_CPU=1 to compute on the CPU.");
            return InputError(
                module + " has no build for the GPUs of any surveyed node" + of_partition,
                join(hints, " "));
        }
        auto with_gpu = spec_.shape;
        with_gpu.gpus = 1;
        const auto example = std::ranges::find_if(
            nodes_, [&](const Node& node) { return is_in(node, spec_.partitions); });
        if (std::ranges::any_of(nodes_, [&](const Node& node) {
                return is_in(node, spec_.partitions) && serves(catalog_, module, with_gpu, node);
            })) {
            hints.emplace_back("It needs a GPU: add --gpus 1.");
        } else if (example != nodes_.end()) {
            const auto node = example->without_gpus();
            const auto choice = choose(catalog_, module, node);
            hints.push_back("For example, " +
                            (choice.build == nullptr ? refusal(catalog_, module, node).what()
                                                     : node.name + ' ' + choice.fit.why()) +
                            '.');
        }
        return InputError(module + " runs on no surveyed node" + of_partition, join(hints, " "));
    }

    [[noreturn]] void refuse() const {
        std::optional<Admission> best;
        for (const auto& [name, admission] : admissions_) {
            const bool counts = spec_.partitions.empty() ? !cluster_.partition(name).is_hidden
                                                         : contains(spec_.partitions, name);
            if (counts) best = std::max(best.value_or(admission), admission);
        }
        const auto of_partition =
            spec_.partitions.empty() ? "" : " of partition " + join(spec_.partitions, ",");
        const auto error = !best || best->lack == Lack::module
                               ? lack_of_module(of_partition)
                               : explain_lack(*best, spec_.shape, spec_.title(), of_partition);
        const auto elsewhere = usable().empty() ? "" : "It runs in " + in_words(usable()) + ". ";
        throw InputError(error.what(), std::string(trim(elsewhere + error.hint())));
    }

    void take_partitions() {
        Strings useless;
        for (const auto& name : spec_.partitions)
            (admits(cluster_.partition(name).name) ? result_.partitions : useless).push_back(name);
        if (result_.partitions.empty()) refuse();
        if (!useless.empty())
            result_.notes.push_back("the job could never start in " + in_words(useless));
    }

    void choose_partition() {
        const auto names = usable();
        auto first_choice = spec_.preferred;
        for (const auto& partition : cluster_.partitions) {
            if (!first_choice && partition.is_default) first_choice = partition.name;
        }
        if (first_choice && admits(cluster_.partition(*first_choice).name)) {
            result_.partitions = {*first_choice};
        } else if (names.empty()) {
            refuse();
        } else if (first_choice || names.size() < admissions_.size()) {
            result_.partitions = {names[0]};
            result_.notes.push_back("the job could not start in " +
                                    first_choice.value_or("every partition") + ", so it asks for " +
                                    names[0] + ". It runs in " + in_words(names));
        }
        result_.other_partitions =
            filtered(names, [&](const auto& name) { return !contains(result_.partitions, name); });
    }

    template <class Member>
    static bool is_in(const Member& node, const Strings& partitions) {
        return partitions.empty() || has_any_of(node.partitions, partitions);
    }

    void keep_off_the_rest() {
        std::vector<const ClusterNode*> good;
        std::vector<const ClusterNode*> bad;
        std::vector<const ClusterNode*> rest;
        for (const auto& node : cluster_.nodes) {
            // Slurm itself keeps the job off nodes with too few GPUs.
            if (!(spec_.may_change_partition || is_in(node, result_.partitions)) ||
                static_cast<std::int64_t>(node.gpus()) < spec_.shape.gpus_per_node())
                continue;
            (able_.contains(node.name) ? good : rest).push_back(&node);
            if (!able_.contains(node.name) && surveyed_.contains(node.name)) bad.push_back(&node);
        }
        for (const auto* node : good) result_.allowed.push_back(node->name);
        const auto level =
            spec_.module.empty() ? "" : catalog_.builds_of(spec_.module).back()->name.level;
        if (spec_.may_use_features) result_.features = separating_features(good, bad, level);
        Strings unsurveyed;
        for (const auto* node : rest) {
            if (!surveyed_.contains(node->name)) unsurveyed.push_back(node->name);
            if (result_.features.empty() || has_any_of(node->features, result_.features))
                result_.excluded.push_back(node->name);
        }
        if (!unsurveyed.empty()) {
            result_.notes.push_back("the job keeps off " + compress_hostlist(unsurveyed) +
                                    ", which the survey has not seen");
        }
    }

    const Catalog& catalog_;
    const JobSpec& spec_;
    const Cluster& cluster_;
    std::vector<Node> nodes_;
    std::set<std::string> surveyed_;
    std::set<std::string> able_;
    std::map<std::string, Admission> admissions_;
    Confinement result_;
};

}  // namespace

std::string JobSpec::title() const {
    auto parts = more_modules;
    if (!module.empty()) parts.insert(parts.begin(), module);
    if (own_code) parts.push_back(own_code->title);
    return parts.empty() ? "the job" : join(parts, " with ");
}

Confinement confine_job(const Catalog& catalog, const JobSpec& spec,
                        const std::vector<Node>& surveyed, const std::optional<Cluster>& cluster) {
    const auto& known = cluster ? *cluster : cluster_of(surveyed, spec);
    const auto& array = spec.shape.array;
    if (array && known.array_size && array->highest() >= *known.array_size) {
        throw InputError("the array reaches index " + std::to_string(array->highest()) +
                             ", and Slurm's MaxArraySize is " + std::to_string(*known.array_size),
                         "Keep each index below that, and give each task more of the work.");
    }
    return Confiner(catalog, spec, surveyed, known).confine();
}

}  // namespace tfhpc

#include "model/node_changes.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "model/gpus.hpp"

namespace tfhpc {
namespace {

/// CPUID and /proc/cpuinfo list different flags, so only those that can decide a build are
/// compared.
Features deciding_features(const Node& node, const IsaTable& isa) {
    Features deciding;
    const auto take = [&](const Level& level) {
        for (const auto& feature : level.features) {
            if (node.features.contains(feature)) deciding.insert(feature);
        }
    };
    for (const auto& level : isa.levels) take(level);
    for (const auto& microarch : isa.microarchs) take(microarch.level);
    return deciding;
}

std::string version_or_none(const Version& version) {
    return version == Version() ? "none" : version.text();
}

}  // namespace

Strings changes_between(const Node& before, const Node& now, const GroupPolicy& policy) {
    Strings changes;
    const auto compare = [&](const char* what, const auto& was, const auto& is, auto describe) {
        if (!was || !is) return;
        const auto [old_text, text] =
            std::pair(std::invoke(describe, *was), std::invoke(describe, *is));
        if (old_text != text) changes.push_back(fmt::format("{}: {} -> {}", what, old_text, text));
    };
    const std::identity as_is;
    compare("group", policy.group_of(before), policy.group_of(now), &Target::name);
    compare("CPU", before.cpu_model, now.cpu_model, as_is);
    const auto had = deciding_features(before, policy.isa);
    const auto has = deciding_features(now, policy.isa);
    if (const auto lost = missing_from(has, had); !lost.empty() && !now.features.empty()) {
        changes.push_back("features lost: " + join(lost, " "));
    }
    if (const auto gained = missing_from(had, has); !gained.empty()) {
        changes.push_back("features gained: " + join(gained, " "));
    }
    compare("sockets", before.sockets, now.sockets, as_is);
    compare("cores", before.cores, now.cores, as_is);
    compare("threads", before.threads, now.threads, as_is);
    compare("NUMA nodes", before.numa_nodes, now.numa_nodes, as_is);
    // The kernel reserves a little more or less memory at each boot.
    const auto memory = now.memory_mib.value_or(0);
    if (std::abs(memory - before.memory_mib.value_or(0)) > memory / 50) {
        compare("memory (MiB)", before.memory_mib, now.memory_mib, as_is);
    }
    compare("OS", before.os, now.os, as_is);
    compare("glibc", before.glibc, now.glibc, &Version::text);
    compare("libstdc++ (GLIBCXX)", before.glibcxx, now.glibcxx, version_or_none);
    compare("libstdc++ (CXXABI)", before.cxxabi, now.cxxabi, version_or_none);
    // The driver and the PCI bus have different names for one GPU, so names are not compared.
    if (before.gpus && now.gpus &&
        (before.gpus->size() != now.gpus->size() || before.capabilities() != now.capabilities())) {
        compare("GPUs", before.gpus, now.gpus, describe_gpus);
    }
    compare("GPU driver", before.gpu_driver, now.gpu_driver, as_is);
    compare("cuda-compat", before.cuda_compat, now.cuda_compat, &Version::text);
    const bool broken = now.gpu_status == GpuStatus::broken;
    if (before.gpu_status && now.gpu_status && broken != (before.gpu_status == GpuStatus::broken)) {
        changes.emplace_back(broken ? "GPU driver: no longer works"
                                    : "GPU driver: no longer broken");
    }
    return changes;
}

void keep_what_is_known(const std::optional<Node>& before, Node& now) {
    if (!before) return;
    if (now.partitions.empty() && !now.from_slurm) {
        now.partitions = before->partitions;
        now.from_slurm = before->from_slurm;
    }
    if (now.gpu_status == GpuStatus::hidden && now.has_unknown_gpus() && !before->inferred_from &&
        before->gpus && !before->has_unknown_gpus() &&
        (!now.gpus || now.gpus->size() == before->gpus->size())) {
        for (const auto& gpu : now.gpus.value_or(std::vector<Gpu>{}))
            std::erase(now.warnings, unknown_capability_warning(gpu));
        now.gpus = before->gpus;
    }
}

}  // namespace tfhpc

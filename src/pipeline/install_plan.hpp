#pragma once

#include "pipeline/install_request.hpp"
#include "pipeline/node_kinds.hpp"

// Which version, which Python and which packages each kind of node is to get. Changes nothing.
namespace tfhpc {

struct PlannedEnvironment {
    Solution solution;
    std::string platform;
    Requirements needs;  ///< as its packages declare them
};

struct PlannedKind {
    NodeKind kind;
    /// Indexes into the plan's environments, the best first. A node gets a later one if it cannot
    /// run the code of the earlier.
    std::vector<std::size_t> candidates{};
    std::string why_none{};         ///< if the solver found none
    std::string why_none_on_gpu{};  ///< if the nodes have GPUs, and it found none for them
};

struct InstallPlan {
    InstallRequest request;
    std::string version{};  ///< without the suffix
    Version python{};
    std::vector<PlannedEnvironment> environments{};
    std::vector<PlannedKind> kinds{};

    [[nodiscard]] std::string module() const {
        return request.package.name + '/' + version + request.suffix;
    }
};

/// Takes the newest version that serves any of the wanted kinds, and the newest Python with which
/// it serves the most groups. A version that is published keeps its Python. Throws InputError for
/// what does not exist, and ChannelUnreachable. `earlier` environments count as published ones do:
/// each is used again where it is as good, and others get its versions.
InstallPlan plan_install(const Site& site, Solver& solver, const InstallRequest& request,
                         const std::vector<NodeKind>& kinds,
                         const std::vector<Solution>& earlier = {});

/// Offers each wanted kind those of these environments that it may run, and asks no channel. The
/// request has their version and Python.
InstallPlan plan_among(const Site& site, const InstallRequest& request,
                       const std::vector<NodeKind>& kinds, const std::vector<Solution>& solutions);

}  // namespace tfhpc

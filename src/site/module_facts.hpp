#pragma once

#include "model/distributions.hpp"
#include "model/site_layout.hpp"
#include "site/reach.hpp"

// What users are told of a module, by `module help` and by the page of `status --html`.
namespace tfhpc {

/// How much of one partition a module is known to run on.
struct PartitionReach {
    std::size_t nodes = 0;
    std::size_t running = 0;
};

struct ModuleFacts {
    Strings pythons{};   ///< as in 3.11; its builds may differ
    std::string gpus{};  ///< "CUDA 12.9, compute capability 7.0 and 8.0"; empty if it uses none
    /// The Python distributions of its builds, each with its versions as one text.
    std::map<std::string, std::string> packages{};
    std::vector<Offer> offers{};                         ///< for each of `ModuleDescriber::kinds`
    std::map<std::string, PartitionReach> partitions{};  ///< "" has the nodes that are in none

    /// "batch, gpu and part of old", or "3 of 4 nodes" on a site without partitions. Empty if it
    /// runs on no surveyed node.
    /// More partitions than `most_named` are only counted.
    [[nodiscard]] std::string where(std::size_t most_named = SIZE_MAX) const;
};

/// Sorts the nodes once, and lists each directory of packages once.
class ModuleDescriber {
public:
    ModuleDescriber(SiteLayout site, const Catalog& catalog, const std::vector<Node>& nodes);

    /// Takes the name of a version, a level or a build. A removed one has no facts.
    ModuleFacts describe(const std::string& module);

    [[nodiscard]] const std::vector<AlikeNodes>& kinds() const { return kinds_; }

private:
    Distributions packages_of(const PublishedBuild& build);

    SiteLayout site_;
    std::vector<AlikeNodes> kinds_;
    std::map<std::string, Catalog> versions_;
    std::map<std::string, std::string> version_of_;
    std::map<std::string, Distributions> listed_;
};

}  // namespace tfhpc

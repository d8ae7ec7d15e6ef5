#pragma once

#include "model/catalog.hpp"

// What each node gets from each module. A large cluster has few kinds of node, so `choose` is asked
// once for each kind, and only about the builds of one version.
namespace tfhpc {

/// Nodes that are in one group, and that `choose` cannot tell apart.
struct AlikeNodes {
    Node sample;
    Strings names{};
    std::map<std::string, Strings> partitions{};  ///< which are in each; "" for those in none
};

std::vector<AlikeNodes> sort_into_kinds(const Catalog& catalog, const std::vector<Node>& nodes);

/// For each version's module, a catalog that has only its published builds. A choice in one of
/// these takes no longer as the site grows.
std::map<std::string, Catalog> split_by_version(const Catalog& catalog);

/// What the users of one kind of node get from a module.
struct Offer {
    std::string build{};  ///< its variant, as in avx2-sm70; empty if they get none
    bool is_sure = false;
    bool uses_gpus = false;
    std::string why{};  ///< why there is none, or it is not sure: "lacks AVX"
};

Offer offer_on(const Catalog& catalog, const std::string& module, const Node& node);

/// The nodes on which no released version runs. None until the site has released one.
Strings nodes_without_a_build(const Catalog& catalog, const std::vector<Node>& nodes);

/// A host list of about `width` characters at most: "n[1-9,12] and 340 more".
std::string short_hostlist(Strings names, std::size_t width = 48);

}  // namespace tfhpc

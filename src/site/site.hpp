#pragma once

#include <vector>

#include "model/catalog.hpp"
#include "model/groups.hpp"
#include "model/site_layout.hpp"
#include "site/config.hpp"
#include "site/resources.hpp"

namespace tfhpc {

/// One site directory, with its settings read. It need not exist yet.
struct Site {
    SiteLayout layout;
    Environment environment;
    Resources resources;
    SiteConfig config;
    GroupPolicy policy;

    /// `prefix` is where tfhpc is installed.
    static Site open(const SiteLayout& layout, const fs::path& prefix, Environment environment);

    [[nodiscard]] const IsaTable& isa() const { return policy.isa; }
    [[nodiscard]] fs::path downloads() const;

    /// The surveyed nodes. A damaged record is reported and passed over.
    [[nodiscard]] std::vector<Node> nodes() const;
    [[nodiscard]] std::optional<Node> node(const std::string& name) const;
    /// Returns the file written.
    fs::path save_node(const Node& node) const;
    /// False if there is no such record.
    [[nodiscard]] bool forget_node(const std::string& name) const;

    /// What is published.
    [[nodiscard]] Catalog catalog() const;
};

}  // namespace tfhpc

#pragma once

#include <memory>

#include "apply/declaration.hpp"
#include "apply/lock.hpp"
#include "apply/outcome.hpp"
#include "apply/stamps.hpp"

namespace tfhpc {

/// What the tables of one run share.
struct ApplyRun {
    const Site& site;
    ApplyOptions options;
    SiteLock lock;  ///< as it was found
    Stamps stamps;
    Catalog catalog;  ///< in a dry run, as it would be
    std::vector<Node> nodes;
    std::optional<Inventory> inventory{};  ///< taken only if there is something to make
    Strings claimed{};                     ///< the builds that some table stands for
    ApplyOutcome outcome{};

    ApplyRun(const Site& own_site, const ApplyOptions& own_options);

    [[nodiscard]] const PublishedBuild* served(const std::string& build) const;
    /// Whether the build is served with the files that its stamp names.
    [[nodiscard]] bool is_as_stamped(const std::string& build) const;
};

/// The builds that one table stands for, and the work of making them. Each way has its own kind.
class Supply {
public:
    Supply(ApplyRun& run, ServeTable own) : table(std::move(own)), run_(run) {}
    Supply(const Supply&) = delete;
    Supply& operator=(const Supply&) = delete;
    virtual ~Supply() = default;

    /// Finds `module` and `builds` as far as the site's own files tell, and sets `is_stale`.
    virtual void look() = 0;
    /// Finds `module`, if that takes the channel.
    virtual void choose() {}
    /// Opens the attempts. In a dry run, only calls `foresee`.
    virtual void start() = 0;
    /// Follows the attempts, for what can fail beside them.
    virtual void conclude() {}
    /// Adds its part to the next site.lock.
    virtual void lock(SiteLock& /*next*/) {}
    /// Notes that `builds` are what the table asks for, as far as they are served or under way.
    virtual void stamp();
    /// Whether the table is one for this version, even if `module` is not known yet.
    [[nodiscard]] virtual bool speaks_for(const BuildName& name) const {
        return module == name.version_module();
    }

    /// Does a step unless an earlier one has failed. An error is kept, and stops only this table.
    void attempt(const std::function<void()>& step);
    void fail(const Error& error);

    ServeTable table;
    std::string module;  ///< its version; empty while that is not known
    Strings builds;
    Strings restorable;  ///< those of `builds` that were removed, and whose files last
    std::vector<Attempt> attempts;
    bool is_stale = false;  ///< something must be made
    bool has_failed = false;

protected:
    /// A checksum of all but the table itself that decides `builds`.
    [[nodiscard]] virtual std::string inputs(const std::string& build) const = 0;

    /// Takes `builds` and `module` from the stamps of this table.
    void recall();
    /// Sets `is_stale` and `restorable`, by the stamps of `builds`. Returns the stale builds.
    Strings compare_with_stamps();
    /// The table's groups that this cluster has.
    [[nodiscard]] Strings groups_here() const;
    /// Makes these the table's builds. Throws Error if another table stands for one of them.
    void claim(const Strings& names);
    /// In a dry run, notes that this build would be made.
    void foresee(PublishedBuild build, std::string detail);

    ApplyRun& run_;
};

using Supplies = std::vector<std::unique_ptr<Supply>>;

std::unique_ptr<Supply> install_supply(ApplyRun& run, const ServeTable& table);
std::unique_ptr<Supply> recipe_supply(ApplyRun& run, const ServeTable& table);
std::unique_ptr<Supply> import_supply(ApplyRun& run, const ServeTable& table);

/// One for each table of site.toml, each after its `look`. Throws InputError.
Supplies look_at_declaration(ApplyRun& run);

/// The command that makes a build in this way: install, build or import.
const char* action_for(Origin way);

/// Writes site.lock if it has changed, and says so in the outcome.
void write_lock(ApplyRun& run, const Supplies& supplies);

}  // namespace tfhpc

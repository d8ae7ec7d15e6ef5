#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/fit.hpp"
#include "model/isa.hpp"
#include "model/shipped.hpp"
#include "support/error.hpp"

namespace tfhpc {

/// The prefix that a build runs in: a Python and its packages.
struct Base {
    std::string prefix;
    std::string python;         ///< the interpreter
    std::string abi;            ///< cp27mu, cp36m, cp312
    std::string site_packages;  ///< where its own packages are
    Strings modules{};          ///< the site's modules that provide it
    /// What those modules prepend to PATH and the like.
    std::map<std::string, std::string> search_paths{};

    /// 3.11 for cp311.
    [[nodiscard]] Version python_version() const;
};

/// A Python distribution's name as it is compared: tflite-runtime for TFLite_Runtime.
std::string distribution_name(const std::string& name);

/// Which build this is, and so what its modules are called.
struct BuildName {
    std::string package;
    std::string version;  ///< with any suffix: 1.12.3-py27
    std::string level;
    TargetName target;
    std::string system{};  ///< tells builds of one target apart: glibc2.28, cuda12.9

    /// avx-sm70, or avx2-glibc2.28
    [[nodiscard]] std::string variant() const {
        return target.text() + (system.empty() ? "" : '-' + system);
    }
    /// tensorflow/1.12.3-avx-sm70
    [[nodiscard]] std::string module() const { return version_module() + '-' + variant(); }
    /// tensorflow/1.12.3
    [[nodiscard]] std::string version_module() const { return package + '/' + version; }
    [[nodiscard]] bool is_for_gpus() const { return !target.capabilities.empty(); }
    [[nodiscard]] Target target_in(const IsaTable& isa) const {
        return {isa.named(target.cpu), target.capabilities};
    }
    /// The names of the modules that may choose this build, from the whole version's to its own.
    [[nodiscard]] Strings modules() const;
    /// Whether that is one of `modules`.
    [[nodiscard]] bool has_module(const std::string& name) const;
    /// 1.x for 1.12.3-py27.
    [[nodiscard]] std::string series() const;
};

/// How a build's files were obtained.
enum class Origin { imported, compiled, installed };

struct PublishedBuild {
    BuildName name;
    std::string description;
    std::optional<std::string> recipe;  ///< as `tfhpc build` takes it, if it was compiled
    Base base;
    std::optional<std::string> directory;  ///< the installed wheel, relative to the site
    Strings imports;                       ///< the top-level names that it gives to Python
    Requirements needs;                    ///< of the wheel and the base together
    bool uses_openmp = false;
    Origin origin = Origin::imported;
    Strings extra_packages{};  ///< what `install --with` added
    PackageThreads threads{};
    Strings withdrawn_from{};     ///< the nodes on which it has since failed a proof
    bool is_held_to_cpu = false;  ///< it has GPU code, which no node could prove
    bool is_hidden = false;       ///< its version is staged, and loads only by its full name
    std::optional<std::string> ends_on{};  ///< the day of its removal, as in 2027-03-31
    /// When an imported base's site-packages had last changed, as of its proof.
    std::optional<std::int64_t> packages_mtime{};
    Strings conflicts{};  ///< the names that other stacks give their modules of this package

    [[nodiscard]] bool serves_gpus() const { return name.is_for_gpus() && !is_held_to_cpu; }
    [[nodiscard]] bool has_the_files_of(const PublishedBuild& other) const {
        return directory == other.directory && base.prefix == other.base.prefix;
    }
};

using Builds = std::vector<const PublishedBuild*>;

/// A build that was removed or replaced. Jobs that were submitted before that can still use it.
struct RetiredBuild {
    PublishedBuild build;
    std::int64_t since = 0;                  ///< when, in Unix time; unique in a catalog
    std::optional<std::int64_t> next_job{};  ///< Slurm's next job id at that time
    std::string removed_as{};  ///< the module that `remove` was given; empty if it was replaced
};

/// `tensorflow/1.x` and the version that it stands for.
struct Series {
    std::string package;
    std::string name;
    std::string version;
    bool is_default = false;  ///< the package's bare name loads it, even if that leaves it nothing

    [[nodiscard]] std::string alias() const { return package + '/' + name; }
    [[nodiscard]] std::string module() const { return package + '/' + version; }
};

/// All that a site has published. `choose` in choice.hpp tells which of it a node gets.
struct Catalog {
    std::vector<PublishedBuild> builds;
    std::vector<Series> series;  ///< the default comes first, where earlier releases look for it

    std::vector<RetiredBuild> retired;  ///< the oldest first
    ThreadPolicy threads;
    bool records_use = false;                    ///< site.toml's usage.record
    Strings levels = shipped_levels_in_order();  ///< the site's, rising within each architecture

    /// Adds a build, and retires any other of the same name. A version that is served keeps its
    /// stage and its end date. The series moves to it only if its current version has no build, and
    /// the default only if the package has none.
    void publish(PublishedBuild build, std::int64_t now = 0);

    /// Stops serving the build with this module name. False if there is none.
    bool retire(const std::string& module, std::int64_t now,
                std::optional<std::int64_t> next_job = {});

    /// When a build was last retired, or 0.
    [[nodiscard]] std::int64_t last_retirement() const;

    /// The series that a version belongs to. Made if it is new.
    Series& series_of(const BuildName& name);

    /// Makes the package's bare name load the series of this version.
    void set_default(const BuildName& name);

    /// The series that a package's bare name loads, or null. Its version may have been removed.
    [[nodiscard]] const Series* default_of(const std::string& package) const;

    /// Whether a module has a build, and is not hidden.
    [[nodiscard]] bool is_released(const std::string& module) const;

    /// The day on which the last of a module's builds is removed, if each has one.
    [[nodiscard]] std::optional<std::string> end_of(const std::string& module) const;

    /// The released version with no end date that is nearest to this build: its own, that of its
    /// series, the newest of its series, the default, or the newest of all.
    [[nodiscard]] std::optional<std::string> successor_of(const BuildName& name) const;

    /// What a module's users are told at each load, if one of its builds has an end date.
    [[nodiscard]] std::optional<std::string> notice_for(const std::string& module) const;

    /// Each module that has a build, in natural order.
    [[nodiscard]] Strings modules() const;

    /// Other names, such as `tensorflow/1.x-avx` and bare `tensorflow`, with their modules.
    /// `with_retired` adds those whose modules were removed, which older jobs may still load.
    [[nodiscard]] std::map<std::string, std::string> aliases(bool with_retired = false) const;

    /// The module that a name stands for today. Throws InputError if there is none.
    [[nodiscard]] std::string resolve(const std::string& name, bool with_retired = false) const;

    /// The published builds, and then the retired ones.
    [[nodiscard]] Builds all_builds() const;

    /// The published build of exactly this name, or null.
    [[nodiscard]] const PublishedBuild* find(const BuildName& name) const;

    /// The builds among which a module chooses, in the order of `sort_by_merit`.
    [[nodiscard]] Builds builds_of(const std::string& module) const;

    /// The highest level first, and within a level, the one for the newest system.
    void sort_by_merit(Builds& found) const;

    /// The result of `builds_of`, and then the module's retired builds, the latest first.
    [[nodiscard]] Builds builds_with_retired(const std::string& module) const;
};

}  // namespace tfhpc

#pragma once

#include "site/conda_table.hpp"
#include "support/json_fwd.hpp"

namespace tfhpc {

/// A package as a conda channel's index describes it.
struct CondaPackage {
    std::string name;
    std::string version;
    std::string build;
    std::string url;
    std::string sha256;
    std::int64_t size = 0;  ///< of its archive
    Strings depends{};
    // Only the solver reads these.
    std::string subdir{};
    std::int64_t build_number = 0;
    Strings constrains{};
    std::string track_features{};
    std::string noarch{};

    [[nodiscard]] std::string file_name() const { return url.substr(url.rfind('/') + 1); }
    /// The lowest version of another package that this one depends on.
    [[nodiscard]] std::optional<Version> wants(const std::string& other) const;
};

void to_json(Json& json, const CondaPackage& package);
void from_json(const Json& json, CondaPackage& package);

/// The exact packages of an environment, in the order in which to install them.
struct Solution {
    std::vector<CondaPackage> packages;

    [[nodiscard]] const CondaPackage* find(const std::string& name) const;
    /// linux-64, or empty if all its packages are noarch.
    [[nodiscard]] std::string platform() const;
    [[nodiscard]] std::int64_t download_size() const;
    /// Equal for the same packages.
    [[nodiscard]] std::string checksum() const;
    /// As `micromamba create --file` takes it.
    [[nodiscard]] std::string explicit_list() const;

    // The level that the packages declare. Their code may need more.
    [[nodiscard]] const Level& level(const CondaTable& table, const IsaTable& isa,
                                     const std::string& arch) const;
    /// The declared level and glibc, and the undeclared needs that `table` lists.
    [[nodiscard]] Requirements needs(const CondaTable& table, const IsaTable& isa,
                                     const std::string& arch) const;
    [[nodiscard]] std::optional<Version> glibc() const;
    [[nodiscard]] std::optional<Version> cuda(const CondaTable& table) const;

    /// The packages of any conda environment, from its own records. None for another prefix.
    static Solution of_prefix(const fs::path& prefix);
    static Solution load(const fs::path& file);
    void save(const fs::path& file) const;
};

void from_json(const Json& json, Solution& solution);

}  // namespace tfhpc

#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "support/environment.hpp"

namespace tfhpc {

/// Where things lie in a site directory. docs/site-directory.md says what each holds.
struct SiteLayout {
    using Path = std::filesystem::path;
    Path root;

    [[nodiscard]] Path config_file() const { return root / "site.toml"; }
    [[nodiscard]] Path index_file() const { return root / "index.json"; }
    [[nodiscard]] Path spare_index_file() const { return root / "runtime/index.json"; }
    [[nodiscard]] Path index_parts_file() const { return root / "runtime/index.parts"; }
    /// A link to the directory in which users leave their records of use.
    [[nodiscard]] Path use_records() const { return root / "runtime/usage"; }
    [[nodiscard]] Path nodes() const { return root / "nodes"; }
    [[nodiscard]] Path builds() const { return root / "builds"; }
    [[nodiscard]] Path bases() const { return root / "bases"; }
    [[nodiscard]] Path tools() const { return root / "tools"; }
    [[nodiscard]] Path sources() const { return root / "sources"; }
    [[nodiscard]] Path modulefiles() const { return root / "modulefiles"; }
    [[nodiscard]] Path work() const { return root / "work"; }
    [[nodiscard]] Path runtime_programs() const { return root / "runtime/bin"; }
    [[nodiscard]] Path runtime_helpers() const { return root / "runtime/libexec"; }
    [[nodiscard]] Path runtime_python() const { return root / "runtime/python"; }
    /// Where one architecture's bin/ and libexec/ lie, in a site that serves several.
    [[nodiscard]] Path runtime_for(const std::string& arch) const {
        return root / "runtime/arch" / arch;
    }
    /// The site that a directory belongs to, if it is a site's runtime/ or runtime/arch/ARCH.
    static std::optional<SiteLayout> around_runtime(const Path& directory);
    /// The links to the launcher that the modules of one version put on PATH.
    [[nodiscard]] Path commands(const std::string& version_module) const {
        return root / "runtime/commands" / version_module;
    }
    /// A virtual environment over a base that tfhpc may not write in. It holds only the hook.
    [[nodiscard]] Path hooked_python(const std::string& base_prefix) const {
        return root / "runtime/hooked" / Path(base_prefix).relative_path();
    }
    /// Whether tfhpc made this base, and so may write in it.
    [[nodiscard]] bool owns(const std::string& base_prefix) const {
        return Path(base_prefix).parent_path() == bases();
    }
    /// The hook, compiled for one Python. It is missing if that Python could not run where tfhpc
    /// did.
    [[nodiscard]] Path packed_hook(const std::string& abi) const {
        return runtime_python() / (abi + ".zip");
    }
    /// What goes on PYTHONPATH.
    [[nodiscard]] Path hook_for(const std::string& abi) const {
        return std::filesystem::exists(packed_hook(abi)) ? packed_hook(abi) : runtime_python();
    }
};

/// The site that `--site` names, else $TFHPC_SITE, else the one chosen at install time, else
/// $XDG_DATA_HOME/tfhpc. Throws InputError for a path that search paths cannot hold.
SiteLayout locate_site(const std::optional<std::string>& flag, const Environment& environment);

/// The variable in which loaded modules list themselves, as `MODULE@SITE`, the latest first.
constexpr const char* loaded_modules_variable = "TFHPC_MODULES";

/// The variable in which a module notes `Catalog::last_retirement()` as it is loaded.
constexpr const char* loaded_as_of_variable = "TFHPC_AS_OF";

}  // namespace tfhpc

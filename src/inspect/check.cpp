#include "inspect/check.hpp"

#include "model/fit.hpp"
#include "pipeline/base.hpp"
#include "site/selection.hpp"
#include "survey/inventory.hpp"

namespace tfhpc {
namespace {

/// A directory without code is more likely the wrong one than one that runs everywhere.
void require_python_in(const fs::path& directory) {
    std::optional<fs::path> wheel;
    for (const fs::path& path : fs::recursive_directory_iterator(directory)) {
        if (path.extension() == ".py" || path.extension() == ".pyc") return;
        if (path.extension() == ".whl") wheel = std::max(wheel, std::optional(path));
    }
    throw InputError(
        directory.string() +
            (fs::is_empty(directory) ? " is empty" : " holds neither machine code nor Python"),
        wheel ? "To check a wheel in it, name that: " + wheel->string()
              : "Name a wheel, an environment, a package's directory, a library or a program.");
}

Audit audit_with_base(const Site& site, const CheckRequest& request) {
    if (request.base && request.module) throw InputError("--base and --module do not go together");
    auto setting =
        setting_on(site, request.base ? std::optional(describe_base(*request.base)) : std::nullopt);
    setting.library_path = site.environment.text("LD_LIBRARY_PATH");
    if (request.module) {
        const auto catalog = site.catalog();
        const auto& build = *catalog.builds_of(catalog.resolve(*request.module)).back();
        setting.base = build.base;
        if (build.directory)
            setting.base->search_paths["PYTHONPATH"] +=
                ':' + (site.layout.root / *build.directory).string();
    }
    auto audit = audit_path(request.path, setting);
    if (audit.files == 0 && audit.needs.faults.empty() && fs::is_directory(request.path) &&
        !audit.needs.python_abi)
        require_python_in(request.path);
    if (setting.base) audit.merge(audit_base(setting));
    return audit;
}

}  // namespace

bool CheckResult::runs_everywhere() const {
    return std::ranges::all_of(nodes,
                               [&](const Node& node) { return fit(audit.needs, node).runs(); });
}

CheckResult check_path(const Site& site, const CheckRequest& request) {
    auto nodes = nodes_named(site, request.nodes, request.groups);
    if (nodes.empty()) nodes.push_back(survey_this_machine(site));
    try {
        return {audit_with_base(site, request), nodes};
    } catch (const fs::filesystem_error& error) {
        const auto path = error.path1().empty() ? "all of " + request.path : error.path1().string();
        throw InputError("cannot read " + path + ": " + error.code().message(),
                         "Make it readable, or check a copy.");
    }
}

}  // namespace tfhpc

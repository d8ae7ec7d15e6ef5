#include "pipeline/base.hpp"

#include "model/json.hpp"
#include "pipeline/checksum.hpp"
#include "site/hardware_tables.hpp"
#include "site/packages.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

/// What a node needs to get any build of the same version and architecture.
Requirements least_needs(const Catalog& catalog, const PublishedBuild& build) {
    Requirements least;
    least.arch = build.needs.arch;
    least.features = build.needs.features;
    least.glibc = build.needs.glibc;
    for (const auto& other : catalog.builds) {
        if (other.name.version_module() != build.name.version_module() ||
            other.needs.arch != least.arch)
            continue;
        std::erase_if(least.features,
                      [&](auto& one) { return !other.needs.features.contains(one); });
        least.glibc = std::min(least.glibc, other.needs.glibc);
    }
    return least;
}

}  // namespace

AuditSetting setting_on(const Site& site, const std::optional<Base>& base) {
    AuditSetting setting{load_cuda_table(site.resources), base};
    setting.cache = audit_cache_in(site.environment);
    const Packages packages(site.resources);
    for (const auto& package : packages.all()) {
        const auto& folders = package.shared_folders;
        append(setting.shared_folders, folders);
    }
    const auto catalog = site.catalog();
    for (const auto* build : catalog.all_builds())
        setting.served.emplace(build->base.site_packages, least_needs(catalog, *build));
    return setting;
}

Requirements base_requirements(const Site& site, const Base& base, bool never_changes,
                               const Strings& imports) {
    // The cache is named after this program's checksum, so that a later tfhpc reads the code
    // afresh.
    const auto reader = abbreviated(checksum_of_file("/proc/self/exe"));
    const auto kept = fs::path(base.prefix) / (".tfhpc-requires-" + reader + ".json");
    try {
        if (fs::exists(kept)) return read_record<Requirements>(kept);
    } catch (const Error& error) {
        report_warning(error.what());
    }
    static std::map<std::string, Requirements> known;  // all targets of a build share their base
    if (known.contains(base.prefix)) return known.at(base.prefix);
    report_progress("Reading the machine code in " + base.prefix);
    auto setting = setting_on(site, base);
    setting.imports = imports;
    const auto& needs = known[base.prefix] = audit_base(setting).needs;
    if (never_changes) write_record(kept, needs);
    return needs;
}

}  // namespace tfhpc

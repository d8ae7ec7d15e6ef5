#include "doctor/checks.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

Diagnoses examine(const Site& site, bool sends_jobs) {
    // A file system that is not mounted leaves an empty directory or none.
    if (const auto& root = site.layout.root; !fs::exists(root) || fs::is_empty(root)) {
        return {{"no-site",
                 root.string() + (fs::exists(root) ? " is empty" : " does not exist") +
                     ". Mount its file system, or run this for a new site",
                 site.command({"init"})}};
    }
    std::optional<Catalog> index;
    try {
        index = site.catalog();
    } catch (const Error& error) {
        report_warning(std::string(error.what()) + ", so the builds are not checked");
    }
    const auto catalog = index.value_or(Catalog{});
    auto all = check_configuration(site, catalog);
    const bool has_templates = all.empty();
    for (const auto& part :
         {check_records(site, catalog), check_permissions(site, catalog),
          check_cluster(site, sends_jobs),
          has_templates ? check_modules(site, catalog) : Diagnoses{},
          index ? check_builds(site, catalog) : Diagnoses{}, check_coverage(site, catalog)})
        append(all, part);
    return all;
}

}  // namespace

Diagnoses examine_site(const SiteLayout& layout, const std::function<Site()>& open,
                       bool sends_jobs) {
    try {
        auto found = examine(open(), sends_jobs);
        std::stable_partition(found.begin(), found.end(),
                              [](const Diagnosis& one) { return one.is_problem; });
        return found;
    } catch (const InputError& error) {
        if (!fs::is_directory(layout.root)) throw;
        return {configuration_diagnosis(layout, error)};
    }
}

}  // namespace tfhpc

#include "apply/stamps.hpp"

#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

fs::path stamps_file(const SiteLayout& site) {
    return site.root / "applied.json";
}

}  // namespace

std::string files_of(const PublishedBuild& build) {
    return build.directory.value_or(build.base.prefix);
}

Stamps load_stamps(const SiteLayout& site) {
    Stamps stamps;
    if (!fs::exists(stamps_file(site))) return stamps;
    try {
        const auto builds = read_record_fields(stamps_file(site)).at("builds");
        for (const auto& item : builds.items()) {
            const auto& json = item.value();
            stamps[item.key()] = {json.at("table"), json.at("inputs"), json.at("files")};
        }
    } catch (const NewerFormatError&) {
        throw;
    } catch (const std::exception&) {
        report_warning(stamps_file(site).string() + " is damaged, so each table is done again");
        stamps.clear();
    }
    return stamps;
}

void save_stamps(const SiteLayout& site, const Stamps& stamps) {
    auto builds = Json::object();
    for (const auto& [build, stamp] : stamps)
        builds[build] = {{"table", stamp.table}, {"inputs", stamp.inputs}, {"files", stamp.files}};
    if (!stamps.empty()) write_record(stamps_file(site), {{"builds", builds}});
}

}  // namespace tfhpc

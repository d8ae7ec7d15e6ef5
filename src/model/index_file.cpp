#include "model/index_file.hpp"

#include "model/index_parts.hpp"
#include "model/json.hpp"
#include "support/console.hpp"

namespace tfhpc {

std::optional<Catalog> load_index(const SiteLayout& site, Strings& warnings) {
    try {
        return read_record<Catalog>(site.index_file());
    } catch (const NewerFormatError&) {
        throw;
    } catch (const Error& error) {
        if (!fs::exists(site.spare_index_file())) {
            if (fs::exists(site.index_file())) throw;
            return std::nullopt;
        }
        auto spare = read_record<Catalog>(site.spare_index_file());
        warnings.push_back(std::string(error.what()) +
                           ". Its spare copy serves, and `tfhpc modules` restores it");
        return spare;
    }
}

void save_index(const SiteLayout& site, const Catalog& catalog) {
    write_record(site.index_file(), catalog);
    write_record(site.spare_index_file(), catalog);
    try {
        IndexParts::save(site, catalog);
    } catch (const Error& error) {
        report_warning(std::string(error.what()) +
                       ". Python starts more slowly until `tfhpc modules` has written it");
    }
}

}  // namespace tfhpc

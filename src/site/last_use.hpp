#pragma once

#include <sys/types.h>

#include <map>
#include <optional>

#include "site/site.hpp"

// The admin's side of the records of use. model/use_record.hpp says what a record is.
namespace tfhpc {

/// When one user last started a build, to within a minute.
struct LastUse {
    std::int64_t time = 0;  ///< in Unix time
    uid_t uid = 0;
    std::string user{};  ///< the account's name, or its number if this machine does not know it
};

/// By `BuildName::module()`, each user's last use, the latest first. No list is empty.
using LastUses = std::map<std::string, std::vector<LastUse>>;

/// Of the published and the retired builds. Nothing if the site keeps no records, or this user may
/// not read them.
std::optional<LastUses> last_uses(const Site& site);

/// Opens the directory of the records to users, or closes it, as `catalog` says. Deletes the
/// records of builds that are gone, and those that a later one repeats.
void keep_use_records(const Site& site, const Catalog& catalog);

}  // namespace tfhpc

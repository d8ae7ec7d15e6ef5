#pragma once

#include <algorithm>
#include <string>

#include "model/catalog.hpp"

// A record of use is a symbolic link, in a sticky directory that all may add to and only admins may
// list. Its owner is the user, and its time is that of the use. Its name starts with the user's
// secret key, so no other user can look it up or take the name first.
//
// A link is made in one step, has no mode to get wrong, and can be read by the admin without being
// opened. No other program makes one with this target, so a file of another user's that is moved or
// linked there is not taken for a record.
namespace tfhpc {

inline std::string use_record_target(const BuildName& build) {
    return "tfhpc-use:" + build.module();
}

inline std::string use_record_name(const std::string& key, const BuildName& build) {
    auto name = key + '@' + build.module();
    std::ranges::replace(name, '/', '@');
    return name;
}

}  // namespace tfhpc

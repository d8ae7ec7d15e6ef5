#include "pipeline/reserve.hpp"

#include <cerrno>
#include <cstring>
#include <random>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tfhpc {
namespace {

fs::path reserve_of(const SiteLayout& site) {
    return site.root / ".reserve";
}

bool is_for_want_of_space(const std::exception& error) {
    return has_substring(error.what(), std::strerror(ENOSPC)) ||
           has_substring(error.what(), std::strerror(EDQUOT));
}

}  // namespace

void keep_a_reserve(const SiteLayout& site) {
    if (fs::exists(reserve_of(site))) return;
    // Random, since a file system that compresses would give zeros no room.
    std::string bytes(2 * mebibyte, '\0');
    std::minstd_rand random(std::random_device{}());
    for (auto& byte : bytes) byte = static_cast<char>(random());
    try {
        write_atomically(reserve_of(site), bytes);
    } catch (const Error& error) {
        if (!is_for_want_of_space(error)) throw;
    }
}

void with_the_reserve(const SiteLayout& site, const std::function<void()>& work) {
    try {
        work();
    } catch (const std::exception& error) {
        if (!is_for_want_of_space(error) || !fs::remove(reserve_of(site))) throw;
        work();
    }
}

}  // namespace tfhpc

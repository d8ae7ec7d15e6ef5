#pragma once

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include <string>

#include "model/catalog.hpp"
#include "site/site.hpp"

namespace tfhpc::testing {

/// The shipped tables and templates, over a site directory.
Site site_at(const fs::path& root);

const IsaTable& shipped_levels();

/// A group for each level, served by these targets if any are given.
GroupPolicy policy_of(const Strings& targets = {});

/// A node that has exactly one level's features.
Node node_of(const std::string& name, const std::string& level, const Strings& partitions = {},
             const std::string& glibc = "2.17");

PublishedBuild build_of(const std::string& version, const std::string& level,
                        const std::string& package = "tensorflow");

Catalog catalog_of(const std::vector<PublishedBuild>& builds);

/// The cause and the hint of the error of this kind that `action` throws, or "no error".
template <class Kind = InputError, class Action>
std::string error_of(Action action) {
    try {
        action();
    } catch (const Kind& error) {
        return error.full_text();
    }
    return "no error";
}

/// As a comparison, so that a failure shows both texts.
struct Mentions {
    std::string part;
    friend bool operator==(const std::string& text, const Mentions& wanted) {
        return text.find(wanted.part) != std::string::npos;
    }
    friend std::ostream& operator<<(std::ostream& stream, const Mentions& wanted) {
        return stream << "text with \"" << wanted.part << '"';
    }
};

}  // namespace tfhpc::testing

#pragma once

#include "model/catalog.hpp"

// What differs between two states of a site's index, in words.
namespace tfhpc {

/// A series, or a package's bare name, that stands for another version than it did.
struct MovedName {
    std::string name;
    std::string from;  ///< empty if the name is new
    std::string to;

    /// "tensorflow/2.x is now tensorflow/2.19.1. It was tensorflow/2.18.0"
    [[nodiscard]] std::string sentence() const;
};

std::vector<MovedName> moved_names(const Catalog& before, const Catalog& after);

/// A phrase for the change log for each difference. None only if the two are the same.
Strings changes_between(const Catalog& before, const Catalog& after);

}  // namespace tfhpc

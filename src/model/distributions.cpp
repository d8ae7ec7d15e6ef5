#include "model/distributions.hpp"

#include "model/catalog.hpp"

namespace tfhpc {

Distributions distributions_in(const fs::path& directory) {
    auto entries = list_directory(directory);
    entries.push_back(directory);  // an egg is itself on the path
    Distributions versions;
    for (const auto& entry : entries) {
        if (!contains(Strings{".dist-info", ".egg-info", ".egg"}, entry.extension().string()))
            continue;
        const auto parts = split(entry.stem().string(), '-');
        versions[distribution_name(parts.at(0))] =
            parts.size() > 1 ? std::optional(parts[1]) : std::nullopt;
    }
    return versions;
}

}  // namespace tfhpc

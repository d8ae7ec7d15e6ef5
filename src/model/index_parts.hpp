#pragma once

#include "model/catalog.hpp"
#include "model/site_layout.hpp"
#include "support/files.hpp"

// runtime/index.parts has the index again, cut up by version, so that a start of Python parses only
// the builds that it may get. It names the index.json that it was made from, and serves only while
// that is in place. For whatever it does not answer, read the index.
namespace tfhpc {

class IndexParts {
public:
    /// It answers nothing if the file is missing, damaged or stale.
    explicit IndexParts(const SiteLayout& site);

    /// Makes the file for index.json as it is now, which must hold `catalog`.
    static void save(const SiteLayout& site, const Catalog& catalog);

    /// The site's settings, and no build.
    [[nodiscard]] std::optional<Catalog> settings() const;

    /// The settings, and the series and builds of one version, retired ones too. `name` is one of
    /// its modules or aliases, or the prefix of a build that was installed.
    [[nodiscard]] std::optional<Catalog> version_of(const std::string& name) const;

    /// As the whole catalog would give them.
    [[nodiscard]] std::optional<std::int64_t> last_retirement() const;
    [[nodiscard]] std::optional<Strings> site_packages_beside(const PublishedBuild& build) const;

private:
    [[nodiscard]] std::optional<std::string> part(const std::string& key) const;
    /// Fewer bytes if the file ends sooner, and none if it cannot be read.
    [[nodiscard]] std::string read(std::size_t offset, std::size_t length) const;

    Descriptor file_;
    std::size_t size_ = 0;
    std::string keys_;
    std::size_t first_part_ = 0;
};

/// The site-packages of all bases that have this build's package and ABI, its own among them.
Strings site_packages_beside(const Catalog& catalog, const PublishedBuild& build);

}  // namespace tfhpc

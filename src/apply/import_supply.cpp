// A table with `import`.
#include "apply/supply.hpp"
#include "audit/python_base.hpp"
#include "audit/wheel.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/proof_state.hpp"

namespace tfhpc {
namespace {

/// The version that an import would publish, without reading its code. Empty if the files do not
/// say, which `examine_import` then explains.
std::string version_to_import(const Site& site, const ImportRequest& request) {
    const Packages packages(site.resources);
    const auto suffix = request.suffix ? '-' + *request.suffix : "";
    if (!fs::is_directory(request.path)) {
        const auto wheel = read_wheel(request.path);
        return packages.published_name(request.package.value_or(wheel.name)) + '/' + wheel.version +
               suffix;
    }
    const auto base = describe_base(request.path);
    const auto package =
        packages.about(packages.published_name(request.package.value_or(default_package())));
    auto names = package.renamed;
    names.insert(names.begin(), package.pypi);
    for (const auto& name : names) {
        if (const auto found = find_distribution(base, name))
            return package.name + '/' + metadata_field(found->metadata, "Version") + suffix;
    }
    return "";
}

class ImportSupply final : public Supply {
public:
    using Supply::Supply;

    void look() override {
        const auto& request = table.imported;
        recall();
        Strings parts{read_start(request.proof.value_or(""), mebibyte).value_or("")};
        if (fs::is_regular_file(request.path)) {
            const auto written = fs::last_write_time(request.path).time_since_epoch();
            append(parts,
                   {std::to_string(fs::file_size(request.path)), std::to_string(written.count())});
        }
        inputs_ = checksum_of_texts(parts);
        // The site has its own copy of a wheel, and so does not miss the original.
        if (!fs::exists(request.path) && !builds.empty()) inputs_ = run_.stamps[builds[0]].inputs;
        compare_with_stamps();
        for (const auto& build : builds) {
            const auto* served = run_.served(build);
            is_stale = is_stale || (served != nullptr && change_in_base(run_.site, *served));
        }
        if (!is_stale || (table.has_ended() && !module.empty())) return;
        if (!fs::exists(request.path)) {
            throw Error(request.path + " does not exist",
                        "Put it there, or correct the path. A relative one starts from site.toml.");
        }
        module = version_to_import(run_.site, request);
    }

    void start() override {
        const auto& site = run_.site;
        const auto& request = table.imported;
        // Its base is that of a build which a dry run has not made.
        if (run_.options.is_dry_run && !request.base && !fs::is_directory(request.path) &&
            site.catalog().builds_of(module).empty() && !run_.catalog.builds_of(module).empty()) {
            run_.outcome.changes.push_back({"import", module, "from " + request.path});
            return;
        }
        const auto findings = examine_import(site, request);
        claim({findings.entry.name.module()});
        if (!run_.options.is_dry_run) {
            attempts = {start_import(site, *run_.inventory, findings, request.publishing)};
        } else if (!is_served(findings)) {
            foresee(findings.entry, "from " + request.path);
        }
    }

    void stamp() override {
        if (!has_failed) Supply::stamp();
    }

private:
    [[nodiscard]] std::string inputs(const std::string& /*build*/) const override {
        return inputs_;
    }

    /// Whether `tfhpc import` has published these very files already.
    [[nodiscard]] bool is_served(const ImportFindings& findings) const {
        const auto* served = run_.catalog.find(findings.entry.name);
        auto record = served != nullptr ? record_of(run_.site, *served) : std::nullopt;
        return record && record->entry.base.prefix == findings.entry.base.prefix &&
               record->provenance["wheel_sha256"] ==
                   (findings.wheel ? checksum_of_file(*findings.wheel) : "") &&
               read_start(record->directory / "proof.py", mebibyte).value_or("") ==
                   read_start(findings.proof, mebibyte).value_or("") &&
               !change_in_base(run_.site, *served);
    }

    std::string inputs_;
};

}  // namespace

std::unique_ptr<Supply> import_supply(ApplyRun& run, const ServeTable& table) {
    return std::make_unique<ImportSupply>(run, table);
}

}  // namespace tfhpc

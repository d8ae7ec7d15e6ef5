#include "pipeline/from_import.hpp"

#include "audit/wheel.hpp"
#include "pipeline/base.hpp"
#include "pipeline/checksum.hpp"
#include "pipeline/placement.hpp"
#include "pipeline/probe.hpp"
#include "pipeline/proof_state.hpp"
#include "pipeline/publish.hpp"
#include "pipeline/step.hpp"
#include "pipeline/wheel_check.hpp"
#include "pipeline/wheel_extras.hpp"
#include "site/packages.hpp"
#include "support/console.hpp"

namespace tfhpc {
namespace {

void set_name(PublishedBuild& entry, const std::string& package, const std::string& version,
              const ImportRequest& request) {
    entry.name.package = package;
    entry.name.version = version + (request.suffix ? '-' + *request.suffix : "");
    if (!is_plain_name(entry.name.package) || !is_plain_name(entry.name.version)) {
        throw InputError("'" + entry.name.version_module() + "' cannot be a module's name",
                         "Names, versions and suffixes may hold letters, digits and . _ + -");
    }
    entry.description = entry.name.package + ' ' + version + ", built elsewhere";
}

void examine_environment(const Packages& packages, const ImportRequest& request,
                         ImportFindings& findings) {
    if (request.base) throw InputError("--base is for a wheel; an environment is its own base");
    auto& entry = findings.entry;
    entry.base = describe_base(request.path);
    const auto package =
        packages.about(packages.published_name(request.package.value_or(default_package())));
    auto found = find_distribution(entry.base, package.pypi);
    for (const auto& other : package.renamed) {
        if (!found) found = find_distribution(entry.base, other);
    }
    if (!found) {
        throw InputError(entry.base.prefix + " has no package " + package.name,
                         "Name the one to publish with --package.");
    }
    findings.release = metadata_field(found->metadata, "Version");
    set_name(entry, package.name, findings.release, request);
    entry.imports = found->imports.empty() ? package.imports : found->imports;
}

void examine_wheel(const Site& site, const Packages& packages, const ImportRequest& request,
                   ImportFindings& findings) {
    auto& entry = findings.entry;
    findings.wheel = absolute_path(request.path);
    const auto wheel = read_wheel(request.path);
    set_name(entry, packages.published_name(request.package.value_or(wheel.name)), wheel.version,
             request);
    const auto catalog = site.catalog();
    const auto siblings = catalog.builds_of(entry.name.version_module());
    if (!request.base && siblings.empty()) {
        throw InputError("a wheel needs a base: a Python with the packages that it depends on",
                         "Name such an environment with --base DIR.");
    }
    entry.base = request.base ? describe_base(*request.base) : siblings.back()->base;
    require_suitable_python(request.path, entry.base);
}

/// Wheels from EasyBuild and Spack find their libraries and packages through modules.
void add_modules(const Site& site, const Strings& modules, Base& base) {
    if (modules.empty()) return;
    Recipe recipe;
    recipe.base_modules = modules;
    BuildInputs inputs;
    inputs.base_prefix = base.prefix;
    const auto toolchain = probe_toolchain(site, recipe, inputs);
    if (!toolchain.problems.empty())
        throw InputError(toolchain.problems[0], "They must be on your MODULEPATH.");
    base.modules = modules;
    base.search_paths = toolchain.search_paths;
}

InputError less_than_it_needs(const ImportRequest& request, const Level& least,
                              const std::string& hint) {
    return InputError(
        "--isa " + lower(*request.level) + " is less than its code needs, " + least.name,
        "`tfhpc check " + request.path + "` shows the evidence. " + hint);
}

const Level& decide_level(const Site& site, const ImportRequest& request, const Audit& audit) {
    const auto& needs = audit.needs;
    const auto* least = site.isa().lowest_for(needs);
    if (least == nullptr)
        throw Error("its code is for " + needs.arch + ", which has no ISA levels");
    if (request.level) {
        const auto& stated = site.isa().named(*request.level);
        if (stated.arch != least->arch) throw less_than_it_needs(request, *least, "");
        return stated;
    }
    auto doubts = needs.doubts;
    for (const auto& [feature, why] : needs.uncertain) {
        if (!least->features.contains(feature)) {
            doubts.push_back(display_name(feature) + " may be needed (" + why + ")");
        }
    }
    if (doubts.empty()) return *least;
    throw Error("its code does not say all that it needs: " + doubts.front(),
                "It needs at least " + least->name + ". State its level with --isa LEVEL.");
}

/// Accepts an --isa below what the code seems to need, provided that a proof on such a node passes.
void overrule(const Site& site, const ImportRequest& request, const Level& stated,
              ImportFindings& findings) {
    const auto& least = *site.isa().lowest_for(findings.entry.needs);
    if (site.isa().rank(stated) >= site.isa().rank(least)) return;
    const std::string hint = "Only a proof on a node of level " + stated.name + " can overrule it";
    if (request.publishing.unproved) throw less_than_it_needs(request, least, hint + '.');
    findings.overruled = less_than_it_needs(request, least, hint + ", and none is in reach.");
    findings.entry.needs.features.clear();
}

/// The `system` part of the new build's name. A build for the same target on another base is kept
/// if it needs another system, and is otherwise replaced.
std::string system_among_its_siblings(const Site& site, const PublishedBuild& entry) {
    auto others = site.catalog().builds;
    for (const auto& attempt : latest_attempts(site.layout)) {
        if (attempt.is_active()) others.push_back(attempt.entry);
    }
    std::erase_if(others, [&](const PublishedBuild& other) {
        return other.name.version_module() != entry.name.version_module() ||
               other.name.target != entry.name.target;
    });
    std::string system;
    for (const auto& other : others) {
        if (other.base.prefix == entry.base.prefix) return other.name.system;
    }
    for (const auto& other : others) {
        const auto difference = system_that_differs(entry.needs, other.needs);
        if (difference.empty()) return other.name.system;
        if (system.empty() || other.name.system.empty()) system = difference;
    }
    return system;
}

/// If no node can prove the GPU code, the build is proved and served for the CPU only.
void plan_proofs(const Site& site, const Inventory& inventory, const ImportFindings& findings,
                 BuildRecord& plan) {
    auto target = plan.entry.name.target_in(site.isa());
    auto nodes = inventory.reachable;
    if (findings.overruled) {
        std::erase_if(nodes, [&](const Node& node) {
            const auto* level = site.isa().highest_on(node);
            return level == nullptr || level->name != target.level.name;
        });
    }
    auto places = place_proofs(target, plan.entry.needs, nodes, site.policy);
    if (places.empty() && !target.capabilities.empty() && !plan.publish_unproved) {
        target.capabilities.clear();
        places = place_proofs(target, plan.entry.needs, nodes, site.policy);
        plan.entry.is_held_to_cpu = !places.empty();
    }
    if (findings.overruled && places.empty()) throw InputError(*findings.overruled);
    if (findings.overruled) plan.overridden = {findings.overruled->what()};
    plan.proofs = proof_jobs(places, target);
}

bool is_release(const PublishedBuild& build, const std::string& release) {
    return build.name.version == release || build.name.version.starts_with(release + '-');
}

/// The published builds that are this same environment, as it was when it had another version or
/// level. One that the admin named otherwise, by --suffix or --isa, is not among them.
Strings outdated_by(const Site& site, const ImportFindings& findings) {
    Strings outdated;
    const auto& entry = findings.entry;
    for (const auto& other :
         findings.wheel ? std::vector<PublishedBuild>{} : site.catalog().builds) {
        if (other.name.package != entry.name.package || !other.has_the_files_of(entry) ||
            other.name.module() == entry.name.module())
            continue;
        if (!is_release(other, findings.release) ||
            (other.name.target != entry.name.target && change_in_base(site, other)))
            outdated.push_back(other.name.module());
    }
    return outdated;
}

/// The outdated builds are served until the new one is proved, but only where today's files run.
void narrow_outdated(const Site& site, const BuildRecord& plan) {
    if (plan.outdated.empty()) return;
    report_progress(in_words(plan.outdated) + " will no longer be served, since the environment " +
                    "is now " + plan.module());
    change_published(site, [&](Catalog& catalog) {
        for (auto& build : catalog.builds) {
            if (contains(plan.outdated, build.name.module())) build.needs = plan.entry.needs;
        }
    });
}

}  // namespace

ImportFindings examine_import(const Site& site, const ImportRequest& request) {
    if (!fs::exists(request.path)) throw InputError(request.path + " does not exist");
    if (request.level) static_cast<void>(site.isa().named(*request.level));
    ImportFindings findings;
    auto& entry = findings.entry;
    const Packages packages(site.resources);
    if (fs::is_directory(request.path)) {
        examine_environment(packages, request, findings);
    } else {
        examine_wheel(site, packages, request, findings);
    }
    require_plain_prefix(entry.base);
    warn_if_closed(site.layout, entry.base);
    add_modules(site, request.base_modules, entry.base);
    findings.proof = packages.about(entry).proof.value_or("");
    if (request.proof) findings.proof = *request.proof;
    if (!fs::is_regular_file(findings.proof) && (request.proof || !request.publishing.unproved)) {
        throw InputError(request.proof ? "--proof " + *request.proof + " is not a file"
                                       : "tfhpc has no proof for " + entry.name.package,
                         "Give a Python script that runs its code with --proof FILE, or do without "
                         "by --unproved.");
    }

    report_progress("Reading the machine code of " + request.path);
    auto setting = setting_on(site, entry.base);
    setting.imports = entry.imports;
    if (findings.wheel) findings.audit = audit_path(*findings.wheel, setting);
    const auto own_gpu_code = findings.audit.needs.gpu_code;
    findings.audit.merge(audit_base(setting));
    if (findings.wheel) findings.audit.needs.gpu_code = own_gpu_code;
    if (const auto& faults = findings.audit.needs.faults; !faults.empty()) {
        throw Error("it would not load: " + faults.front(),
                    "If a module of the site provides that, name it with --base-module.");
    }
    const auto& level = decide_level(site, request, findings.audit);
    entry.name.level = level.name;
    const auto& gpu_code = findings.audit.needs.gpu_code;
    const auto main = gpu_code.empty() ? GpuCode{} : gpu_code[0];
    entry.name.target = Target{level, main.capabilities()}.id();
    entry.uses_openmp = findings.audit.uses_openmp;
    entry.needs = findings.audit.needs;
    overrule(site, request, level, findings);
    entry.needs.merge(level.requirements());
    entry.needs.leave_doubts_to_the_proof();
    entry.name.system = system_among_its_siblings(site, entry);
    return findings;
}

Attempt start_import(const Site& site, const Inventory& inventory, const ImportFindings& findings,
                     Publishing publishing) {
    BuildRecord plan;
    plan.entry = findings.entry;
    plan.state = BuildState::proving;
    plan.scheduler = inventory.scheduler;
    publishing.apply_to(plan);
    const bool has_proof = fs::exists(findings.proof);
    if (has_proof) plan_proofs(site, inventory, findings, plan);
    const auto checksum = findings.wheel ? checksum_of_file(*findings.wheel) : "";
    plan.provenance["imported_from"] = findings.wheel.value_or(plan.entry.base.prefix);
    if (findings.wheel) plan.provenance["wheel_sha256"] = checksum;
    if (findings.wheel) plan.provenance["wheel"] = findings.wheel->filename();
    plan.fingerprint =
        checksum_of_texts({checksum, plan.entry.base.prefix, join(plan.entry.needs.features, " "),
                           plan.entry.needs.glibc.value_or(Version()).text()});

    plan.outdated = outdated_by(site, findings);
    narrow_outdated(site, plan);

    const auto proof = has_proof ? findings.proof : "/dev/null";
    return open_attempt(site, plan, proof, [&](BuildRecord& record) {
        if (!findings.wheel) return;
        const auto copy = record.wheel_directory() / findings.wheel->filename();
        copy_readable(*findings.wheel, copy);
        install_wheel(copy, record.library());
        install_wheel_extras(copy, record.directory);
        record.entry.directory = record.library().lexically_relative(site.layout.root);
        record.entry.imports = importable_names(record.library());
    });
}

void discard_import(const Site& site, const BuildRecord& record) {
    const auto catalog = site.catalog();
    if (std::ranges::any_of(catalog.all_builds(), [&](const PublishedBuild* build) {
            return build->has_the_files_of(record.entry);
        }))
        return;
    // The files go first, since even a lock needs room.
    std::error_code ignored;
    for (const auto& files : {record.wheel_directory(), record.library()})
        fs::remove_all(files, ignored);
    try {
        cancel_build(site, record.directory);
    } catch (const Error& error) {
        report_warning("jobs of " + record.module() + " may still be queued: " + error.what());
    }
    fs::remove_all(record.directory, ignored);
}

std::optional<std::string> why_misnamed(const Site& site, const BuildRecord& record) {
    const auto& entry = record.entry;
    ImportRequest request;
    request.path = record.wheel().value_or(entry.base.prefix);
    if (record.wheel()) request.base = entry.base.prefix;
    request.base_modules = entry.base.modules;
    request.package = entry.name.package;
    request.level = entry.name.level;
    request.proof = record.directory / "proof.py";
    try {
        const auto findings = examine_import(site, request);
        const auto again = ", so " + std::string(entry.recipe ? "build" : "import") + " it again";
        if (!findings.wheel && !is_release(entry, findings.release))
            return "it now has " + entry.name.package + ' ' + findings.release + again;
        if (findings.overruled && record.overridden.empty())
            return "its code now needs " + site.isa().lowest_for(findings.audit.needs)->name +
                   again;
        return std::nullopt;
    } catch (const Error& error) {
        return error.what();
    }
}

}  // namespace tfhpc

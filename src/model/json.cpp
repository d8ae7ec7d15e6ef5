#include "model/json.hpp"

namespace tfhpc {

NLOHMANN_JSON_SERIALIZE_ENUM(GpuStatus, {{GpuStatus::none, "none"},
                                         {GpuStatus::usable, "usable"},
                                         {GpuStatus::hidden, "hidden"},
                                         {GpuStatus::broken, "broken"},
                                         {GpuStatus::not_cuda, "not-cuda"}})

NLOHMANN_JSON_SERIALIZE_ENUM(Origin, {{Origin::imported, "imported"},
                                      {Origin::compiled, "compiled"},
                                      {Origin::installed, "installed"}})

void to_json(Json& json, const TargetName& target) {
    json = target.text();
}

void from_json(const Json& json, TargetName& target) {
    target = TargetName::parse(json.get<std::string>());
}

void list_fields(JsonFields& field, Gpu& gpu) {
    field.required("name", gpu.name);
    field("vendor", gpu.vendor);
    field("capability", gpu.capability);
    field("data_centre", gpu.is_for_data_centres);
}

void list_fields(JsonFields& field, Node& node) {
    field.required("node", node.name);
    field.required("arch", node.arch);
    field("cpu_model", node.cpu_model);
    field("microarch", node.microarch);
    field.required("features", node.features);
    field("sockets", node.sockets);
    field("cores", node.cores);
    field("threads", node.threads);
    field("numa_nodes", node.numa_nodes);
    field("memory_mib", node.memory_mib);
    field("os", node.os);
    field("glibc", node.glibc);
    field("glibcxx", node.glibcxx);
    field("cxxabi", node.cxxabi);
    field("gpus", node.gpus);
    field("gpu_status", node.gpu_status);
    field("gpu_driver", node.gpu_driver);
    field("cuda_compat", node.cuda_compat);
    field("partitions", node.partitions);
    field("from_slurm", node.from_slurm);
    field("inferred_from", node.inferred_from);
    field("warnings", node.warnings);
    for (const char* key : {"node", "arch", "features"}) field.null_if_empty(key);
}

void list_fields(JsonFields& field, GpuCode& code) {
    field("cubin", code.cubin);
    field("ptx", code.ptx);
    field("exact", code.exact);
    field.if_set("family_ptx", code.family_ptx);
    field.if_set("exact_ptx", code.exact_ptx);
}

void list_fields(JsonFields& field, Requirements& needs) {
    field("arch", needs.arch);
    field.null_if_empty("arch");
    field.required("features", needs.features);
    field("glibc", needs.glibc);
    field("glibcxx", needs.glibcxx);
    field("cxxabi", needs.cxxabi);
    field("system_glibcxx", needs.system_glibcxx);
    field("system_cxxabi", needs.system_cxxabi);
    field("python", needs.python);
    field("python_abi", needs.python_abi);
    field("cxx11_abi", needs.cxx11_abi);
    // The main file's GPU code stands at the top level, where users' scripts look for it.
    auto main = needs.gpu_code.empty() ? GpuCode{} : needs.gpu_code[0];
    std::vector more(needs.gpu_code.begin() + (needs.gpu_code.empty() ? 0 : 1),
                     needs.gpu_code.end());
    list_fields(field, main);
    field("more_gpu_code", more);
    if (!main.empty()) more.insert(more.begin(), main);
    if (field.is_reading()) needs.gpu_code = more;
    field("needs_driver", needs.needs_driver);
    field("cuda", needs.cuda);
    field("driver", needs.driver);
    field("jit_driver", needs.jit_driver);
    field.if_set("own_compat", needs.own_compat);
    field.if_set("compat_branches", needs.compat_branches);
    field.if_set("newer_than_cuda", needs.newer_than_cuda);
    field("faults", needs.faults);
    field("uncertain", needs.uncertain);
    field("doubts", needs.doubts);
}

void list_fields(JsonFields& field, Base& base) {
    field.required("prefix", base.prefix);
    field.required("python", base.python);
    field.required("abi", base.abi);
    field.required("site_packages", base.site_packages);
    field("modules", base.modules);
    field("search_paths", base.search_paths);
}

void list_fields(JsonFields& field, PublishedBuild& build) {
    field.required("package", build.name.package);
    field.required("version", build.name.version);
    field.required("level", build.name.level);
    field.required("target", build.name.target);
    field.if_set("system", build.name.system);
    field("description", build.description);
    field("recipe", build.recipe);
    field.required("base", build.base);
    field("directory", build.directory);
    field("imports", build.imports);
    field.required("requires", build.needs);
    field("openmp", build.uses_openmp);
    // A record that has no origin is from before builds could be installed.
    if (field.is_reading()) build.origin = build.recipe ? Origin::compiled : Origin::imported;
    field("origin", build.origin);
    // Each start of Python reads the index, so what most builds lack is left out.
    field.if_set("with", build.extra_packages);
    field.if_set("withdrawn_from", build.withdrawn_from);
    field.if_set("intra_variables", build.threads.intra);
    field.if_set("inter_variables", build.threads.inter);
    field.if_set("counting_libraries", build.threads.libraries);
    field.if_set("cpu_counters", build.threads.cpu_counters);
    field.if_set("held_to_cpu", build.is_held_to_cpu);
    field.if_set("hidden", build.is_hidden);
    field.if_set("ends_on", build.ends_on);
    field.if_set("packages_mtime", build.packages_mtime);
    field.if_set("conflicts", build.conflicts);
}

void list_fields(JsonFields& field, RetiredBuild& retired) {
    list_fields(field, retired.build);
    field.required("since", retired.since);
    field("next_job", retired.next_job);
    field.if_set("removed_as", retired.removed_as);
}

void list_fields(JsonFields& field, Series& series) {
    field.required("package", series.package);
    field.required("name", series.name);
    field.required("version", series.version);
    field.if_set("default", series.is_default);
}

void list_fields(JsonFields& field, ThreadPolicy& policy) {
    field("inter", policy.inter);
    field("login_cpus", policy.login_cpus);
    field("intra_uses_smt", policy.intra_uses_smt);
    field("blas_uses_smt", policy.blas_uses_smt);
    field("profile_sets", policy.profile_sets);
}

void list_fields(JsonFields& field, Catalog& catalog) {
    field.required("series", catalog.series);
    field.required("builds", catalog.builds);
    field("retired", catalog.retired);
    field("threads", catalog.threads);
    field("levels", catalog.levels);
    field.if_set("records_use", catalog.records_use);
    // Earlier releases marked no default. It was the package's first series that had a build.
    for (auto& series : catalog.series) {
        if (field.is_reading() && catalog.default_of(series.package) == nullptr)
            series.is_default = catalog.is_released(series.module());
    }
}

}  // namespace tfhpc

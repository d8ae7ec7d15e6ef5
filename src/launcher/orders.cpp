#include "launcher/orders.hpp"

#include <unistd.h>

#include "launcher/own_files.hpp"

namespace tfhpc {

Orders orders_for_python(const Decision& decision, const Environment& environment,
                         const std::string& abi) {
    Orders orders;
    for (const auto& [name, value] : decision.threads.variables)
        orders.push_back({"env", name, value});
    orders.push_back(
        {"cpus", own_files().helpers / "libtfhpc-cpus.so", std::to_string(decision.budget.cpus)});
    const auto news = decision.news(environment);
    orders.push_back({"say", usual_package(), news});
    for (const auto& selection : decision.builds.chosen) {
        const auto& build = selection.build;
        if (!abi.empty() && build.base.abi != abi) continue;
        for (const auto& name : build.imports) {
            orders.push_back({selection.refusal ? "refuse" : "say", name,
                              selection.refusal ? selection.refusal->full_text() : news});
            for (const auto& library : build.threads.libraries)
                orders.push_back(
                    {"count", name, library + ' ' + join(build.threads.cpu_counters, " ")});
        }
        orders.push_back(
            {"base", build.base.site_packages, join(selection.other_site_packages, ":")});
        if (!selection.refusal && build.directory)
            orders.push_back({"build", selection.library(), build.base.site_packages});
    }
    return orders;
}

std::string as_answer(const Orders& orders) {
    std::string answer;
    for (const auto& order : orders) {
        for (const auto& field : order) answer += field + '\0';
    }
    return answer;
}

void hand_over_orders(const Orders& orders, Environment& environment) {
    constexpr std::string_view separator = "\x1F";
    // The process id keeps them from any child of a Python that never ran the hook.
    Strings fields{std::to_string(::getpid())};
    for (const auto& order : orders) fields.insert(fields.end(), order.begin(), order.end());
    environment.set("TFHPC_ORDERS", join(fields, separator));
}

}  // namespace tfhpc

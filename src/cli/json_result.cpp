#include "cli/json_result.hpp"

#include "site/site.hpp"
#include "support/console.hpp"
#include "support/json.hpp"

namespace tfhpc {
namespace {

Json error_json(const Error& error) {
    const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    return {{"cause", error.what()},
            {"remedy", or_null(error.hint())},
            {"file", or_null(error.file())}};
}

}  // namespace

void JsonResult::print() {
    if (!held_) return;
    const auto text = std::move(held_->text);
    const auto errors = std::move(held_->errors);
    held_.reset();
    if (errors.empty() && !tells_of_change_) return print_text(text);

    auto result = Json::parse(text, nullptr, false);
    if (!result.is_object()) {
        // The command ended before its result. What it said until then was meant for people.
        if (!text.empty()) report_progress(trim(text));
        result = Json::object();
    }
    if (tells_of_change_) result["changed"] = Site::has_changed || result.value("changed", false);
    for (const auto& error : errors) {
        if (&error == errors.data()) result["error"] = error_json(error);
        if (&error != errors.data()) result["more_errors"].push_back(error_json(error));
    }
    print_text(json_text(result));
}

}  // namespace tfhpc

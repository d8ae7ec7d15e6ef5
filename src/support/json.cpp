#include "support/json.hpp"

#include "support/text.hpp"

namespace tfhpc {
namespace {

constexpr int deepest_nesting = 32;
constexpr std::size_t largest_record = 64 * mebibyte;

/// The library's message without its "[json.exception.type.101] ".
std::string without_tag(std::string_view message) {
    if (message.starts_with("[json")) message.remove_prefix(message.find(']') + 1);
    return std::string(trim(message).substr(0, 300));
}

}  // namespace

void to_json(Json& json, const Version& version) {
    json = version.text();
}

void from_json(const Json& json, Version& version) {
    const auto parsed = Version::parse(json.get<std::string>());
    if (!parsed) throw InputError(json.dump() + " is not a version");
    version = *parsed;
}

std::string json_text(const Json& json) {
    return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

Json parse_json(std::string_view text, const std::string& origin) {
    const auto limit_depth = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
        if (depth <= deepest_nesting) return true;
        throw InputError(origin + ": nested more than " + std::to_string(deepest_nesting) +
                         " levels deep");
    };
    try {
        return Json::parse(text, limit_depth);
    } catch (const Json::exception& error) {
        throw InputError(origin + ": " + without_tag(error.what()));
    }
}

void refuse_newer_record(const fs::path& path) {
    try {
        if (fs::exists(path)) read_record_fields(path);
    } catch (const Error& error) {
        if (dynamic_cast<const NewerFormatError*>(&error) != nullptr) throw;
    }
}

void write_record(const fs::path& path, const Json& fields) {
    refuse_newer_record(path);
    Json record{{"format", record_format}};
    record.update(fields);
    write_atomically(path, json_text(record));
}

Json read_record_fields(const fs::path& path) {
    const auto text = read_file(path, largest_record);
    Json record;
    try {
        record = parse_json(text, "not JSON");
    } catch (const InputError& error) {
        throw_damaged_record(path, error.what());
    }
    if (!record.is_object() || !record.value("format", Json()).is_number_unsigned()) {
        throw_damaged_record(path, "it has no format version");
    }
    if (record["format"] > record_format) {
        throw NewerFormatError(path.string() + " has format " + record["format"].dump() +
                                   ", and this tfhpc reads up to " + std::to_string(record_format),
                               "Use the newer tfhpc that wrote it.");
    }
    return record;
}

void throw_damaged_record(const fs::path& path, std::string_view why) {
    throw Error(path.string() + " is damaged: " + without_tag(why),
                "Restore it from a backup, or delete it and repeat the command that made it.");
}

}  // namespace tfhpc

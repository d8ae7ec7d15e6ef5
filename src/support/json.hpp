#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "support/error.hpp"
#include "support/files.hpp"
#include "support/json_fwd.hpp"
#include "support/version.hpp"

/// An unknown value is `null`.
template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
    static void to_json(tfhpc::Json& json, const std::optional<T>& value) {
        json = value ? tfhpc::Json(*value) : tfhpc::Json();
    }
    static void from_json(const tfhpc::Json& json, std::optional<T>& value) {
        value = json.is_null() ? std::nullopt : std::optional<T>(json.get<T>());
    }
};

namespace tfhpc {

void to_json(Json& json, const Version& version);
void from_json(const Json& json, Version& version);

/// Indented JSON and a newline. Bytes that are not UTF-8 are replaced.
std::string json_text(const Json& json);

/// Throws InputError, naming `origin`, for text that is not JSON or nests too deeply.
Json parse_json(std::string_view text, const std::string& origin);

/// Reads a field that a record may lack; `value` then stays as it is.
template <class T>
void read_field(const Json& json, const char* key, T& value) {
    if (json.contains(key) && !json.at(key).is_null()) json.at(key).get_to(value);
}

/// The version of the format of all stored records. docs/site-directory.md describes it.
constexpr int record_format = 1;

/// A stored record that a later release wrote. It must be left as it is.
class NewerFormatError : public Error {
public:
    using Error::Error;
};

/// Throws NewerFormatError if the file is such a record.
void refuse_newer_record(const fs::path& path);

/// Stores an object atomically, with the format's version as its first field. Replaces a damaged
/// record, but never one of a newer format.
void write_record(const fs::path& path, const Json& fields);

/// A stored object whose format this release knows.
Json read_record_fields(const fs::path& path);

[[noreturn]] void throw_damaged_record(const fs::path& path, std::string_view why);

template <class T>
T read_record(const fs::path& path) {
    const auto fields = read_record_fields(path);
    try {
        return fields.get<T>();
    } catch (const std::exception& error) {
        throw_damaged_record(path, error.what());
    }
}

}  // namespace tfhpc

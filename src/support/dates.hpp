#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

// Days are written as in 2027-03-31, so that they compare as texts. They are in local time.
namespace tfhpc {

std::string format_date(std::int64_t unix_time);

/// 2027-03-31T14:05:09+0100
std::string format_time(std::int64_t unix_time);

inline std::string today() {
    return format_date(std::time(nullptr));
}

/// Whether there is such a day, and it is today or earlier.
inline bool has_come(const std::optional<std::string>& day) {
    return day && *day <= today();
}

/// "ends 2027-03-31", or "ended 2027-03-31" from that day on.
inline std::string end_in_words(const std::string& day) {
    return (has_come(day) ? "ended " : "ends ") + day;
}

/// Whether the text is a day that exists, in exactly this form.
bool is_date(std::string_view text);

}  // namespace tfhpc

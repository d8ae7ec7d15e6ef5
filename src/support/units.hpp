#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tfhpc {

/// Minutes, rounded up, in any of sbatch's forms (90, 10:30, 1:30:00, 1-12) or with units
/// (2h, 1h30m). As for sbatch, a bare number is minutes and `A:B` is minutes and seconds.
std::optional<std::int64_t> parse_minutes(std::string_view text);
std::optional<std::int64_t> parse_seconds(std::string_view text);
constexpr std::string_view time_examples = "90 (minutes), 2h, 1:30:00 or 1-00:00";

/// MiB, rounded up, in 4G, 4gb, 1.5GiB or 500M. As for sbatch, a bare number is MiB.
std::optional<std::int64_t> parse_mebibytes(std::string_view text);
constexpr std::string_view size_examples = "4G, 500M or 2048 (MiB)";

/// `[D-]HH:MM:SS`.
std::string format_minutes(std::int64_t minutes);

/// 4G where that is exact, else 1500M.
std::string format_mebibytes(std::int64_t mebibytes);

/// For people: 2.1 GB, 480 MB.
std::string format_bytes(std::int64_t bytes);

}  // namespace tfhpc

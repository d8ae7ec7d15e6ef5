#pragma once

#include "model/catalog.hpp"
#include "model/site_layout.hpp"

// A base that tfhpc did not make is served where it lies, so others may change, move or close it.
namespace tfhpc {

/// For each part of a base, such as a package, a checksum of its files' names, sizes and times.
using BaseContents = std::map<std::string, std::string>;

/// Opens no file. Leaves out byte code, which Python writes by itself, and C headers.
BaseContents contents_of(const Base& base);

/// As in "new: numpy-2.0.dist-info; changed: numpy". Empty if they are equal.
std::string difference_between(const BaseContents& before, const BaseContents& now);

/// For a base whose contents were not noted: the parts of site-packages that are newer than `time`.
std::string parts_newer_than(const Base& base, std::int64_t time);

/// A file's st_mtime, in seconds. Nothing if it is missing.
std::optional<std::int64_t> modified_at(const std::filesystem::path& path);

/// Throws InputError for a prefix that cannot be put on PATH.
void require_plain_prefix(const Base& base);

/// The directories that others cannot enter on their way to the base, through any link.
Strings closed_on_the_way(const SiteLayout& site, const Base& base);

/// Warns if users who can read the site cannot read the base.
void warn_if_closed(const SiteLayout& site, const Base& base);

}  // namespace tfhpc

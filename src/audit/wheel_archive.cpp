#include "audit/wheel_archive.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <libdeflate.h>
#include <sys/mman.h>
#include <zip.h>

#include <cstdlib>

#include "support/text.hpp"

namespace tfhpc {
namespace {

std::uint64_t most_in_memory() {
    constexpr std::uint64_t share = 32;  // several threads may each hold as much, and twice over
    static const auto most = std::min(512 * mebibyte, memory_limit().value_or(UINT64_MAX) / share);
    return most;
}

using ZipStream = std::unique_ptr<zip_file_t, decltype(&zip_fclose)>;

ZipStream open_member(const WheelArchive& archive, zip_t* zip, const WheelArchive::Member& member,
                      zip_flags_t flags) {
    ZipStream file(zip_fopen_index(zip, member.index, flags), zip_fclose);
    if (!file) archive.refuse(member.name + ": " + zip_strerror(zip));
    return file;
}

/// Maps memory with huge pages if possible, since faulting in small ones costs as much as
/// inflating. Small amounts come from the heap, whose pages are used again.
std::shared_ptr<char> map_memory(std::size_t size, const Descriptor& file = Descriptor()) {
    constexpr std::size_t huge_page = 2 * mebibyte;
    if (!file && size < huge_page / 2) return {new char[size], std::default_delete<char[]>()};
    if (!file) size = (size + huge_page - 1) / huge_page * huge_page;
    void* const start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                               file ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, file.get(), 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    ::madvise(start, size, MADV_HUGEPAGE);
    return {static_cast<char*>(start), [size](char* bytes) { ::munmap(bytes, size); }};
}

/// libzip 1.11 gives no bytes for an empty member, not even the two that it was deflated to.
bool suits_libdeflate(const WheelArchive::Member& member) {
    return member.size > 0 && member.deflated_size > 0 && member.deflated_size < most_in_memory();
}

}  // namespace

WheelArchive::WheelArchive(const fs::path& path) : path_(path) {
    // With TZ unset, glibc stats this file again for each member's timestamp.
    ::setenv("TZ", ":/etc/localtime", 0);
    int code = 0;
    zip_.reset(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
    if (code == ZIP_ER_NOENT) throw InputError(path.string() + " does not exist");
    if (!zip_) refuse("it is not a zip archive, or is cut short");
    const auto count = static_cast<std::uint64_t>(zip_get_num_entries(zip_.get(), 0));
    if (count > most_wheel_members)
        refuse(fmt::format("it has more than {} members", most_wheel_members));
    std::uint64_t room = largest_unpacked_wheel;
    for (std::uint64_t index = 0; index < count; ++index) {
        const auto& member = members_.emplace_back(describe(index));
        if (member.size > room)
            refuse(fmt::format("it unpacks to more than {} GiB", largest_unpacked_wheel >> 30U));
        room -= member.size;
    }
}

void WheelArchive::refuse(const std::string& why) const {
    throw_if_out_of_memory();
    throw InputError(path_.string() + " cannot be read as a wheel: " + why,
                     "Check that it is the file you meant, and copy or build it again.");
}

WheelArchive::Member WheelArchive::describe(std::uint64_t index) const {
    zip_stat_t status;
    zip_uint8_t system = 0;
    zip_uint32_t attributes = 0;
    if (zip_stat_index(zip_.get(), index, 0, &status) != 0) refuse(zip_strerror(zip_.get()));
    zip_file_get_external_attributes(zip_.get(), index, 0, &system, &attributes);
    const std::string name = status.name;
    if (name.empty() || name.starts_with('/') ||
        ('/' + name + '/').find("/../") != std::string::npos)
        refuse("its member '" + name + "' would be written outside its directory");
    const bool is_deflated =
        status.comp_method == ZIP_CM_DEFLATE && status.encryption_method == ZIP_EM_NONE;
    return {index,
            name,
            status.size,
            system == ZIP_OPSYS_UNIX && (attributes >> 16U & 0100U) != 0,
            is_deflated ? status.comp_size : 0,
            status.crc};
}

void WheelArchive::stream(const Member& member,
                          const std::function<void(std::string_view)>& take) const {
    const std::lock_guard lock(mutex_);
    const auto file = open_member(*this, zip_.get(), member, 0);
    std::string block(std::min<std::uint64_t>(member.size + 1, mebibyte), '\0');
    for (std::uint64_t left = member.size;;) {
        const auto got = zip_fread(file.get(), block.data(), block.size());
        if (got < 0) refuse(member.name + ": " + zip_file_strerror(file.get()));
        if (got == 0 && left > 0) refuse(member.name + " is smaller than its header says");
        if (got == 0) return;
        const auto size = static_cast<std::size_t>(got);
        if (size > left) refuse(member.name + " is larger than its header says");
        left -= size;
        take({block.data(), size});
    }
}

/// libdeflate is three times as fast as zlib, and needs all of the member at once. Returns the
/// deflated bytes.
Piece WheelArchive::inflate_whole(const Member& member, char* plain) const {
    const auto packed = map_memory(member.deflated_size);
    std::unique_lock lock(mutex_);
    const auto got = zip_fread(open_member(*this, zip_.get(), member, ZIP_FL_COMPRESSED).get(),
                               packed.get(), member.deflated_size);
    lock.unlock();
    const std::unique_ptr<libdeflate_decompressor, decltype(&libdeflate_free_decompressor)>
        inflater(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
    if (!inflater) throw std::bad_alloc();
    if (got < 0 ||
        libdeflate_deflate_decompress(inflater.get(), packed.get(), static_cast<std::size_t>(got),
                                      plain, member.size, nullptr) != LIBDEFLATE_SUCCESS ||
        libdeflate_crc32(0, plain, member.size) != member.crc) {
        refuse(member.name + " is damaged, or not of the size that its header says");
    }
    return bytes_in_memory(packed, static_cast<std::size_t>(got))(0, member.deflated_size);
}

void WheelArchive::read(const Member& member,
                        const std::function<void(std::string_view)>& take) const {
    if (member.size > most_in_memory() || !suits_libdeflate(member)) return stream(member, take);
    const auto plain = map_memory(member.size);
    inflate_whole(member, plain.get());
    take({plain.get(), member.size});
}

bool WheelArchive::starts_with(const Member& member, std::string_view start) const {
    const std::lock_guard lock(mutex_);
    const auto file = open_member(*this, zip_.get(), member, 0);
    std::string bytes(start.size(), '\0');
    if (zip_fread(file.get(), bytes.data(), bytes.size()) < 0)
        refuse(member.name + ": " + zip_file_strerror(file.get()));
    return bytes == start;
}

std::string WheelArchive::text_of(const Member& member) const {
    std::string text;
    read(member, [&](std::string_view bytes) { text += bytes; });
    return text;
}

WheelArchive::Unpacked WheelArchive::unpack(const Member& member) const {
    if ((unpacked_ += member.size) > most_in_memory()) {
        unpacked_ -= member.size;
        return {};
    }
    const auto whole = map_memory(member.size);
    if (suits_libdeflate(member)) return {whole, inflate_whole(member, whole.get())};
    char* end = whole.get();
    stream(member, [&](std::string_view bytes) { end = std::ranges::copy(bytes, end).out; });
    return {whole, bytes_in_memory(whole, member.size)(0, member.size)};
}

void WheelArchive::extract(const Member& member, const fs::path& path) const {
    make_directories(path.parent_path());
    const Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC,
                                 member.executable ? 0755 : 0644));
    if (!file) throw_system_error("write", path);
    if (member.size > most_in_memory() && suits_libdeflate(member) && !memory_limit()) {
        errno = ::posix_fallocate(file.get(), 0, static_cast<off_t>(member.size));
        if (errno != 0) throw_system_error("write", path);
        inflate_whole(member, map_memory(member.size, file).get());
        return;
    }
    read(member, [&](std::string_view bytes) {
        if (!write_all(file.get(), bytes)) throw_system_error("write", path);
    });
}

}  // namespace tfhpc

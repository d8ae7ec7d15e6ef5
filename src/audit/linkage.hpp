#pragma once

#include <map>
#include <unordered_map>

#include "audit/elf_reader.hpp"

namespace tfhpc {

/// A program or library, as the loader sees it.
struct LinkedFile {
    fs::path path;  ///< canonical
    fs::path name;  ///< as messages show it
    ElfImage image;
    bool is_system = false;  ///< it belongs to the OS, so each node has its own copy
    bool has_code = false;   ///< `image` was read with `Reading::code`
    std::string identity{};  ///< for `FindingsCache`; set once the file is examined
    /// The file that each of `image.libraries` resolves to; null if it is not found.
    std::map<std::string, LinkedFile*> found{};
    std::vector<LinkedFile*> in_order{};      ///< the same files, in the order of `image.libraries`
    std::vector<LinkedFile*> loaded{};        ///< caches `Linker::load`
    std::optional<Strings> library_faults{};  ///< kept, since hundreds of files may link this one
    /// Symbol indexes by name, filled lazily for a file without a usable .gnu.hash.
    std::unordered_map<std::string_view, std::size_t> symbols{};

    /// The image with its relocations, which decoding needs.
    [[nodiscard]] ElfImage with_code() const;

    /// The .dynsym index of a symbol that this file defines, or 0. `hash` is `hash_of(symbol)`.
    [[nodiscard]] std::size_t number_of(std::string_view symbol, std::uint32_t hash);
};

/// The GNU hash of a symbol's name, which must be null-terminated.
std::uint32_t hash_of(std::string_view symbol);

/// Finds libraries as ld.so would, by reading files and running none.
class Linker {
public:
    /// `library_path` is LD_LIBRARY_PATH.
    explicit Linker(const std::string& library_path);

    /// Null unless the file is a program or a shared library. Throws InputError if it is malformed.
    LinkedFile* open(const fs::path& path, const fs::path& name);

    /// Reads several files at once, so that `open` need not. That still reports any trouble.
    void read_ahead(const Strings& paths);

    /// Makes `open` return this image for `path`, whatever is on disk there.
    LinkedFile* adopt(const fs::path& path, const fs::path& name, ElfImage image);

    /// Sets the main program, whose RPATH applies to every library.
    void set_program(const LinkedFile& program);

    /// Lets a library resolve without a search path, as it does once its package has loaded it.
    void add_preloaded(const fs::path& path);

    /// The file and, transitively, the libraries that it links.
    const std::vector<LinkedFile*>& load(LinkedFile& file);

    /// The reasons why loading `file` would fail. `neighbours` are the files that may be loaded
    /// already, and so may define its symbols: those of its package, and the interpreter's.
    Strings faults_of(LinkedFile& file, const std::vector<LinkedFile*>& neighbours);

private:
    using Found = std::unordered_map<std::string, LinkedFile*>;
    /// A directory as a search path names it, and what has been looked for there.
    using Places = std::vector<std::pair<std::string, Found*>>;

    Places places_among(const Strings& directories);
    Places places_for(const LinkedFile& user, const Strings& inherited);
    LinkedFile* find(const std::string& library, const LinkedFile& user, const Places& places);
    std::optional<std::string> symbol_fault(LinkedFile& file, std::vector<LinkedFile*> scope);

    Strings library_path_;
    Strings program_rpath_;
    Places system_;
    std::multimap<std::string, fs::path> preloaded_;
    std::map<std::string, std::optional<LinkedFile>> files_;  ///< by canonical path
    std::vector<fs::path> preloaded_tensorflow_;
    Found opened_;                             ///< caches `open`
    std::map<std::string, LinkedFile> ahead_;  ///< from `read_ahead`, until they are opened
    std::map<std::string, Found> searched_;    ///< by each directory's canonical path
    std::unordered_map<std::string, Found*> directories_;  ///< null for one that is missing
};

/// The _GLIBCXX_USE_CXX11_ABI of the TensorFlow symbols that a file defines or uses, if they tell.
std::optional<bool> tensorflow_abi_of(const ElfImage& image);

}  // namespace tfhpc

#include "io/columnar/module.hpp"

#include <array>
#include <filesystem>

#include <dlfcn.h>
#include <fmt/format.h>
#include <malloc.h>

#include "io/reading/file_position.hpp"

namespace stillwell::detail {
namespace {

constexpr const char* kModuleName = "libstillwell_arrow.so";

/// The folders of the shared library that has this code, if it is in one, and of the program.
std::vector<std::filesystem::path> own_folders() {
  std::vector<std::filesystem::path> folders;
  Dl_info info{};
  if (::dladdr(kModuleName, &info) != 0 && std::string_view{info.dli_fname}.ends_with(".so")) {
    folders.push_back(std::filesystem::path{info.dli_fname}.parent_path());
  }
  folders.push_back(std::filesystem::path{full_path("/proc/self/exe")}.parent_path());
  return folders;
}

std::string find_module() {
  // From the Python extension, a CMake build or prefix, a repaired wheel's command, and pip's.
  constexpr std::array kPlaces{".",
                               "../" STILLWELL_LIBDIR "/stillwell",
                               "../stillwell",
                               "../lib/" STILLWELL_PYTHON_DIR "/site-packages/stillwell",
                               "../lib64/" STILLWELL_PYTHON_DIR "/site-packages/stillwell",
                               "../lib/" STILLWELL_PYTHON_DIR "/dist-packages/stillwell"};
  for (const std::filesystem::path& folder : own_folders()) {
    for (const char* const place : kPlaces) {
      const std::filesystem::path path = (folder / place / kModuleName).lexically_normal();
      if (std::error_code absent; std::filesystem::exists(path, absent)) return path;
    }
  }
  return kModuleName;  // CMake puts its folder in the run path of a program that links Stillwell.
}

/// Arrow allocates and frees buffers for each batch, and glibc would return their pages to the
/// kernel each time. These are the limits that glibc itself moves to once a large block is freed.
void keep_freed_pages() {
#ifdef __GLIBC__
  constexpr int kLargestFromHeap = 32 << 20;
  ::mallopt(M_MMAP_THRESHOLD, kLargestFromHeap);      // NOLINT(concurrency-mt-unsafe): it locks.
  ::mallopt(M_TRIM_THRESHOLD, 2 * kLargestFromHeap);  // NOLINT(concurrency-mt-unsafe)
#endif
}

const ArrowModule& load_module() {
  // It is never unloaded. RTLD_LOCAL keeps the libraries inside Arrow from replacing any others.
  void* const library = ::dlopen(find_module().c_str(), RTLD_NOW | RTLD_LOCAL);
  void* const entry = library != nullptr ? ::dlsym(library, "stillwell_arrow_module_1") : nullptr;
  if (entry == nullptr) {
    throw UsageError(fmt::format(
        "Parquet and Arrow files need Apache Arrow. Install Stillwell with its extra, as in pip "
        "install 'stillwell[parquet]' or '.[parquet]', or build it where CMake finds Arrow or "
        "pyarrow ({})",
        ::dlerror()));  // NOLINT(concurrency-mt-unsafe): glibc keeps one message for each thread.
  }
  keep_freed_pages();
  return *reinterpret_cast<decltype(&stillwell_arrow_module_1)>(entry)();
}

}  // namespace

const ArrowModule& arrow_module() {
  static const ArrowModule& loaded = load_module();
  return loaded;
}

DataType common_type(const DataType& a, const DataType& b) {
  if (a == b || b == DataType{}) return a;
  if (a == DataType{}) return b;
  if (a.arrow.empty() && b.arrow.empty()) return {OutputType::Text};
  return arrow_module().common_type(a, b);
}

}  // namespace stillwell::detail

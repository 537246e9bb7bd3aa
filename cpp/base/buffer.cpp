#include "base/buffer.h"

#include <sys/mman.h>

#include <new>

namespace hornbeam {
namespace {

constexpr size_t kCacheLine = 64;
constexpr size_t kHugePage = size_t{2} << 20;

std::align_val_t alignment(size_t bytes) {
  return std::align_val_t{bytes >= kHugePage ? kHugePage : kCacheLine};
}

}  // namespace

void Release::operator()(void* memory) const { ::operator delete(memory, alignment(bytes)); }

Memory allocate(size_t bytes) {
  bytes += kCacheLine;
  Memory memory(::operator new(bytes, alignment(bytes)), Release{bytes});
#ifdef MADV_HUGEPAGE
  // Gathering rows from 4 KB pages misses the TLB on nearly every row.
  if (bytes >= kHugePage) madvise(memory.get(), bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

}  // namespace hornbeam

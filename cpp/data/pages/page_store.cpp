#include "data/pages/page_store.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "data/pages/checksum.h"

namespace hornbeam {
namespace {

PageOptions page_options;

std::string last_error() { return std::generic_category().message(errno); }

[[noreturn]] void fail_to_write(const std::string& folder) {
  const std::string cause = last_error();
  fail("Cannot write pages in '", folder, "': ", cause,
       ". Make room there, or give another cache_dir.");
}

// Repeats pread or pwrite until it has moved all the bytes. Returns false if it cannot.
template <class Transfer, class Byte>
bool transfer(Transfer call, int descriptor, Span<Byte> bytes, size_t offset) {
  for (size_t done = 0; done < bytes.size();) {
    errno = 0;
    const ssize_t moved = call(descriptor, &bytes[done], bytes.size() - done, offset + done);
    if (moved <= 0 && errno != EINTR) return false;
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

}  // namespace

void set_page_options(PageOptions options) { page_options = options; }

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

void PageStore::Unmap::operator()(uint8_t* memory) const { munmap(memory, bytes); }

PageCache::PageCache(std::vector<std::string> paths, size_t resident_bytes)
    : folders(std::move(paths)), room(resident_bytes), options(page_options) {}

PageStore::PageStore(std::shared_ptr<PageCache> cache)
    : cache_(std::move(cache)), files_(cache_->folders.size()) {}

PageStore::~PageStore() {
  for (const Page& page : pages_) cache_->room += page.memory.get_deleter().bytes;
  for (const File& file : files_) {
    if (file.descriptor >= 0) close(file.descriptor);
  }
}

size_t PageStore::bytes_on_disk() const {
  size_t bytes = 0;
  for (const File& file : files_) bytes += file.size;
  return bytes;
}

void PageStore::add(const std::vector<Span<const uint8_t>>& chunks) {
  size_t total = 1;  // A mapping cannot be empty.
  for (const Span<const uint8_t> chunk : chunks) total += chunk.size();
  Page page;
  if (take_room(total)) {
    void* memory = mmap(nullptr, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) throw std::bad_alloc();
    page.memory = {static_cast<uint8_t*>(memory), Unmap{total}};
  } else {
    page.file = pages_.size() % files_.size();
  }
  size_t offset = page.file == kResident ? 0 : files_[page.file].size;
  for (const Span<const uint8_t> chunk : chunks) {
    page.chunks.push_back({offset, chunk.size(), HORNBEAM_DISPATCH(checksum)(chunk)});
    if (page.file == kResident) {
      std::copy(chunk.begin(), chunk.end(), page.memory.get() + offset);
    } else {
      append(page.file, chunk);
    }
    offset += chunk.size();
  }
  pages_.push_back(std::move(page));
}

void PageStore::read(size_t page, size_t chunk, void* out) const {
  const Page& stored = pages_[page];
  const auto [offset, bytes, sum] = stored.chunks[chunk];
  const Span<uint8_t> into(static_cast<uint8_t*>(out), bytes);
  if (stored.file == kResident) {
    std::copy_n(stored.memory.get() + offset, bytes, into.begin());
    return;
  }
  const bool is_whole = transfer(pread, files_[stored.file].descriptor, into, offset);
  if (is_whole && HORNBEAM_DISPATCH(checksum)(into) == sum) return;
  std::string cause = "it does not match its checksum";
  if (!is_whole) cause = errno == 0 ? "it has been cut short or deleted" : last_error();
  fail("A page in '", cache_->folders[stored.file], "' is damaged: ", cause,
       ". Check that disk, and build the matrix again.");
}

bool PageStore::take_room(size_t bytes) {
  size_t room = cache_->room;
  while (room >= bytes && !cache_->room.compare_exchange_weak(room, room - bytes)) {
  }
  return room >= bytes;
}

void PageStore::append(size_t index, Span<const uint8_t> bytes) {
  File& file = files_[index];
  const std::string& folder = cache_->folders[index];
  if (file.descriptor < 0) {
    std::string path = folder + "/hornbeam-XXXXXX";
    file.descriptor = mkostemp(path.data(), O_CLOEXEC);
    if (file.descriptor < 0 || unlink(path.c_str()) != 0) fail_to_write(folder);
  }
  if (!transfer(pwrite, file.descriptor, bytes, file.size)) fail_to_write(folder);
  file.size += bytes.size();
}

}  // namespace hornbeam

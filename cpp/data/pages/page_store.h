// Pages of bytes, in memory while there is room and otherwise on disk.
//
// A page is a list of chunks, which can be read one by one. Files lose their names as they are
// made, so no other job can open them, and the system frees them however the process ends.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/span.h"

namespace hornbeam {

// Switches, so that what each part is worth can be measured.
struct PageOptions {
  bool compress = true;
  bool read_ahead = true;
  bool cold = false;  // Makes the system forget each page once it has been read.
};
// For the caches that are made from now on.
void set_page_options(PageOptions options);

// Returns the heap's free memory to the system. One stage of reading data leaves much behind.
void release_free_memory();

// What the stores of one matrix share.
struct PageCache {
  PageCache(std::vector<std::string> folders, size_t resident_bytes);

  std::vector<std::string> folders;  // Pages take them in turn.
  std::atomic<size_t> room;          // Bytes of memory that pages may still take.
  PageOptions options;
};

// Once its pages are added, many threads may read at once.
class PageStore {
 public:
  explicit PageStore(std::shared_ptr<PageCache> cache);
  PageStore(const PageStore&) = delete;
  PageStore& operator=(const PageStore&) = delete;
  ~PageStore();

  const std::shared_ptr<PageCache>& cache() const { return cache_; }
  size_t pages() const { return pages_.size(); }
  size_t chunks(size_t page) const { return pages_.at(page).chunks.size(); }
  size_t bytes(size_t page, size_t chunk) const { return pages_[page].chunks[chunk].bytes; }
  size_t bytes_on_disk() const;

  void add(const std::vector<Span<const uint8_t>>& chunks);
  // Throws if the chunk is not as it was written.
  void read(size_t page, size_t chunk, void* out) const;

 private:
  friend class ReadAhead;
  static constexpr size_t kResident = SIZE_MAX;

  struct Chunk {
    size_t offset;  // In the page's file or memory.
    size_t bytes;
    uint64_t checksum;
  };
  struct Unmap {
    size_t bytes;
    void operator()(uint8_t* memory) const;
  };
  struct Page {
    size_t file = kResident;
    std::vector<Chunk> chunks;
    // Apart from the heap, where it would keep the free memory around it from being returned.
    std::unique_ptr<uint8_t, Unmap> memory{nullptr, Unmap{0}};
  };
  struct File {
    int descriptor = -1;
    size_t size = 0;
  };

  bool take_room(size_t bytes);
  void append(size_t file, Span<const uint8_t> bytes);

  std::shared_ptr<PageCache> cache_;
  std::vector<File> files_;  // One for each folder.
  std::vector<Page> pages_;
};

}  // namespace hornbeam

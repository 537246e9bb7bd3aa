#include "data/pages/read_ahead.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

namespace hornbeam {
namespace {

// For each folder. Its reader is woken once the pass has used half of them.
constexpr size_t kPagesAhead = 8;
// The system ignores whatever a request holds beyond its own window, which may be this small.
constexpr size_t kRequestBytes = size_t{128} << 10;

}  // namespace

ReadAhead::ReadAhead(const PageStore& store, std::vector<bool> wanted)
    : store_(store), wanted_(std::move(wanted)) {
  try {
    for (size_t file = 0; file < store.files_.size() && store.cache_->options.read_ahead; ++file) {
      if (store.files_[file].size > 0) threads_.emplace_back([this, file] { serve(file); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ReadAhead::~ReadAhead() {
  stop();
  if (store_.pages() > 0) forget(reached_);
}

void ReadAhead::reach(size_t page) {
  if (page > 0) forget(page - 1);
  const std::lock_guard lock(mutex_);
  reached_ = page;
  if (page % (kPagesAhead / 2) == 0) moved_.notify_all();
}

void ReadAhead::serve(size_t file) {
  const size_t window = kPagesAhead * store_.files_.size();
  for (size_t page = 0; page < store_.pages(); ++page) {
    if (store_.pages_[page].file != file) continue;
    std::unique_lock lock(mutex_);
    moved_.wait(lock, [&] { return stopped_ || page < reached_ + window; });
    if (stopped_) return;
    if (page < reached_) continue;
    lock.unlock();
    fetch(store_.pages_[page]);
  }
}

void ReadAhead::fetch(const PageStore::Page& page) const {
  size_t fetched = 0;
  for (size_t i = 0; i < page.chunks.size(); ++i) {
    if (!wanted_.empty() && !wanted_[i]) continue;
    const PageStore::Chunk& chunk = page.chunks[i];
    fetched = std::max(fetched, chunk.offset);
    for (; fetched < chunk.offset + chunk.bytes; fetched += kRequestBytes) {
      posix_fadvise(store_.files_[page.file].descriptor, fetched, kRequestBytes,
                    POSIX_FADV_WILLNEED);
    }
  }
}

void ReadAhead::forget(size_t index) const {
  const PageStore::Page& page = store_.pages_[index];
  if (!store_.cache_->options.cold || page.file == PageStore::kResident) return;
  const int descriptor = store_.files_[page.file].descriptor;
  if (index < store_.files_.size()) fdatasync(descriptor);
  posix_fadvise(descriptor, 0, page.chunks.back().offset + page.chunks.back().bytes,
                POSIX_FADV_DONTNEED);
}

void ReadAhead::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopped_ = true;
  }
  moved_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

}  // namespace hornbeam

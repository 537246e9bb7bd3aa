// Threads that fetch pages from disk while one pass over a store works on earlier ones.
//
// Each folder has its own. They fetch into the system's cache, from which the threads that compute
// copy a chunk straight to the core that needs it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "data/pages/page_store.h"

namespace hornbeam {

class ReadAhead {
 public:
  // `wanted` is empty, or says for each of a page's chunks whether the pass will read it.
  ReadAhead(const PageStore& store, std::vector<bool> wanted);
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;
  ~ReadAhead();

  // Says that the pass has come to this page.
  void reach(size_t page);

 private:
  void serve(size_t file);
  void fetch(const PageStore::Page& page) const;
  void forget(size_t page) const;
  void stop();

  const PageStore& store_;
  std::vector<bool> wanted_;
  std::mutex mutex_;
  std::condition_variable moved_;
  size_t reached_ = 0;
  bool stopped_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace hornbeam

// A binned matrix as pages of consecutive rows, of which one at a time is unpacked.
//
// Every page has the same features with the same bins. A full column is one chunk of a page. Listed
// ones come in groups of three chunks: their numbers of entries, their rows and their codes.
#pragma once

#include <optional>

#include "data/binned_matrix.h"
#include "data/pages/bit_packing.h"
#include "data/pages/read_ahead.h"

namespace hornbeam {

class PagedMatrix {
 public:
  // It has no rows until pages are added.
  PagedMatrix(BinnedMatrix layout, std::shared_ptr<PageCache> cache);

  // The features and the size of all the pages together. It has no codes.
  const BinnedMatrix& layout() const { return layout_; }
  const PageStore& store() const { return *store_; }
  size_t pages() const { return store_->pages(); }
  const std::vector<size_t>& page_rows() const { return page_rows_; }

  // `page` has the layout's features.
  void add(Team& team, const BinnedMatrix& page);
  // Drops every page, to be added again with these sizes and with the cuts of `like`.
  void restart(const BinnedMatrix& like, const std::vector<size_t>& page_rows);

  // Some of the rows, which must ascend.
  std::unique_ptr<PagedMatrix> take(Team& team, Span<const int64_t> rows) const;
  // All the pages as one matrix in memory.
  BinnedMatrix gather(Team& team) const;

 private:
  friend class PageReader;

  // Features that are read together: one full column, or some listed ones.
  struct Group {
    std::vector<uint32_t> slots;  // Places in stored().
    size_t first_chunk;
    bool listed;
    size_t codes = 0;  // The most that any of them has.

    size_t chunks() const { return listed ? 3 : 1; }
  };

  void form_groups();
  void forget_size();
  // Of the k-th chunk of a group that has so many entries in a page of so many rows.
  BitPacking packing(const Group& group, size_t k, size_t rows, size_t entries) const;

  BinnedMatrix layout_;
  std::unique_ptr<PageStore> store_;
  std::vector<Group> groups_;
  size_t chunks_ = 0;  // In each page.
  std::vector<size_t> page_rows_;
  std::vector<size_t> group_entries_;  // By page, then group.
};

// Unpacks pages, each over the last. The matrix must outlive it.
class PageReader {
 public:
  explicit PageReader(const PagedMatrix& matrix);

  // Begins a pass in order over the pages. `wanted` is null, or says by feature which are needed;
  // the others' codes are then arbitrary.
  void start(const uint8_t* wanted = nullptr);
  // Valid until the next call.
  const BinnedMatrix& load(Team& team, size_t page);
  // Ends the pass.
  void finish() { ahead_.reset(); }
  // The page that was last loaded, always at one address.
  const BinnedMatrix& page() const { return page_; }

  // A whole pass, which calls visit(index, first row, page).
  template <class Visitor>
  void for_each(Team& team, const uint8_t* wanted, const Visitor& visit) {
    start(wanted);
    for (size_t index = 0, first = 0; index < matrix_.pages();
         first += matrix_.page_rows_[index++]) {
      visit(index, first, load(team, index));
    }
    finish();
  }

 private:
  void reshape(size_t page);
  void load_lists(size_t page, size_t group, std::vector<uint8_t>& scratch);
  void load_chunk(size_t page, size_t group, size_t k, void* array,
                  std::vector<uint8_t>& scratch) const;

  const PagedMatrix& matrix_;
  BinnedMatrix page_;
  std::shared_ptr<Buffer<uint32_t>> listed_rows_ = std::make_shared<Buffer<uint32_t>>();
  std::vector<size_t> list_starts_;  // By group.
  std::vector<size_t> wanted_groups_;
  std::vector<size_t> loaded_;  // By group: the page whose codes it holds.
  std::vector<std::vector<uint8_t>> scratch_;
  std::optional<ReadAhead> ahead_;
};

}  // namespace hornbeam

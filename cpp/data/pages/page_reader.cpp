// How a page is unpacked.
#include "data/pages/paged_matrix.h"

namespace hornbeam {

PageReader::PageReader(const PagedMatrix& matrix)
    : matrix_(matrix),
      page_(matrix.layout_.blank(0)),
      list_starts_(matrix.groups_.size()),
      loaded_(matrix.groups_.size(), SIZE_MAX) {
  page_.listed_rows_ = listed_rows_;
}

void PageReader::start(const uint8_t* wanted) {
  std::vector<bool> chunks;
  wanted_groups_.clear();
  for (const PagedMatrix::Group& group : matrix_.groups_) {
    const bool is_wanted =
        wanted == nullptr || std::any_of(group.slots.begin(), group.slots.end(), [&](size_t slot) {
          return wanted[page_.stored()[slot].index] != 0;
        });
    if (is_wanted) wanted_groups_.push_back(&group - matrix_.groups_.data());
    chunks.insert(chunks.end(), group.chunks(), is_wanted);
  }
  ahead_.emplace(*matrix_.store_, std::move(chunks));
}

const BinnedMatrix& PageReader::load(Team& team, size_t page) {
  reshape(page);
  if (ahead_) ahead_->reach(page);
  scratch_.resize(std::max(scratch_.size(), team.size()));
  team.for_each(wanted_groups_.size(), [&](size_t task, size_t thread) {
    const size_t index = wanted_groups_[task];
    const PagedMatrix::Group& group = matrix_.groups_[index];
    if (loaded_[index] == page) return;
    if (group.listed) return load_lists(page, index, scratch_[thread]);
    load_chunk(page, index, 0, page_.full_codes<uint8_t>(page_.stored()[group.slots[0]]),
               scratch_[thread]);
  });
  for (const size_t index : wanted_groups_) loaded_[index] = page;
  return page_;
}

void PageReader::reshape(size_t page) {
  const size_t rows = matrix_.page_rows_.at(page);
  if (matrix_.pages() == 1 && page_.rows_ == rows) return;
  std::fill(loaded_.begin(), loaded_.end(), SIZE_MAX);
  if (std::exchange(page_.rows_, rows) != rows) page_.allocate_full_columns();
  size_t end = 0;
  page_.entries_ = 0;
  for (size_t group = 0; group < loaded_.size(); ++group) {
    const size_t entries = matrix_.group_entries_[page * loaded_.size() + group];
    page_.entries_ += entries;
    list_starts_[group] = end;
    end += matrix_.groups_[group].listed ? round_up(entries, kPackedGroup) : 0;
  }
  if (listed_rows_->size() >= end) return;
  *listed_rows_ = Buffer<uint32_t>(end + end / 8);
  page_.listed_codes_ = Buffer<uint16_t>(listed_rows_->size());
}

void PageReader::load_lists(size_t page, size_t group, std::vector<uint8_t>& scratch) {
  const std::vector<uint32_t>& slots = matrix_.groups_[group].slots;
  size_t start = list_starts_[group];
  std::vector<uint32_t> counts(round_up(slots.size(), kPackedGroup));
  load_chunk(page, group, 0, counts.data(), scratch);
  load_chunk(page, group, 1, listed_rows_->data() + start, scratch);
  load_chunk(page, group, 2, page_.listed_codes_.data() + start, scratch);
  for (size_t j = 0; j < slots.size(); ++j) {
    BinnedFeature& feature = page_.stored_[slots[j] + 1];
    feature.entries = counts[j];
    feature.start = std::exchange(start, start + counts[j]);
  }
}

void PageReader::load_chunk(size_t page, size_t group, size_t k, void* array,
                            std::vector<uint8_t>& scratch) const {
  const size_t entries = matrix_.group_entries_[page * loaded_.size() + group];
  const BitPacking packing = matrix_.packing(matrix_.groups_[group], k, page_.rows(), entries);
  const size_t chunk = matrix_.groups_[group].first_chunk + k;
  auto* codes = static_cast<uint8_t*>(array);
  if (packing.is_plain()) return matrix_.store_->read(page, chunk, codes);
  scratch.resize(std::max(scratch.size(), packing.packed_bytes()));
  matrix_.store_->read(page, chunk, scratch.data());
  HORNBEAM_DISPATCH(unpack)(packing, scratch.data(), codes);
}

}  // namespace hornbeam

#include "data/pages/paged_matrix.h"

#include <array>

namespace hornbeam {
namespace {

constexpr size_t kListedGroups = 256;

// A group's three arrays, with room to be packed.
struct Lists {
  std::vector<uint32_t> counts;
  std::vector<uint32_t> rows;
  std::vector<uint16_t> codes;
};

Lists lists_of(const BinnedMatrix& page, const std::vector<uint32_t>& slots) {
  Lists lists;
  for (const uint32_t slot : slots) {
    const BinnedMatrix::List list = page.list(page.stored()[slot], 0, page.rows());
    lists.counts.push_back(static_cast<uint32_t>(list.rows.size()));
    lists.rows.insert(lists.rows.end(), list.rows.begin(), list.rows.end());
    lists.codes.insert(lists.codes.end(), list.codes, list.codes + list.rows.size());
  }
  lists.counts.resize(round_up(lists.counts.size(), kPackedGroup));
  lists.rows.resize(round_up(lists.rows.size(), kPackedGroup));
  lists.codes.resize(lists.rows.size());
  return lists;
}

}  // namespace

PagedMatrix::PagedMatrix(BinnedMatrix layout, std::shared_ptr<PageCache> cache)
    : layout_(std::move(layout)), store_(std::make_unique<PageStore>(std::move(cache))) {
  form_groups();
  forget_size();
}

void PagedMatrix::forget_size() {
  layout_.rows_ = layout_.entries_ = 0;
  for (BinnedFeature& feature : layout_.stored_) feature.entries = 0;
}

void PagedMatrix::form_groups() {
  size_t filled = 0;
  std::optional<size_t> open;
  for (uint32_t slot = 0; slot < layout_.stored().size(); ++slot) {
    const BinnedFeature& feature = layout_.stored()[slot];
    if (!feature.listed || !open || filled * kListedGroups > layout_.entries()) {
      groups_.push_back({{}, chunks_, feature.listed});
      chunks_ += groups_.back().chunks();
      if (feature.listed) std::tie(open, filled) = std::pair(groups_.size() - 1, 0);
    }
    groups_[feature.listed ? open.value_or(0) : groups_.size() - 1].slots.push_back(slot);
    filled += feature.listed ? feature.entries : 0;
  }
}

BitPacking PagedMatrix::packing(const Group& group, size_t k, size_t rows, size_t entries) const {
  const auto of = [&](size_t count, size_t code_bytes, size_t limit) {
    return BitPacking(count, code_bytes, store_->cache()->options.compress ? limit : SIZE_MAX);
  };
  if (!group.listed)
    return of(rows, layout_.code_bytes_of(layout_.stored()[group.slots[0]]), group.codes);
  if (k == 0) return of(group.slots.size(), 4, std::min(rows, entries) + 1);
  return k == 1 ? of(entries, 4, rows) : of(entries, 2, group.codes);
}

void PagedMatrix::add(Team& team, const BinnedMatrix& page) {
  std::vector<std::vector<uint8_t>> packed(chunks_);
  std::vector<Span<const uint8_t>> chunks(chunks_);
  std::vector<size_t> entries(groups_.size());
  team.for_each(groups_.size(), [&](size_t index, size_t /*thread*/) {
    Group& group = groups_[index];
    for (const uint32_t slot : group.slots) {
      const size_t own = group.listed ? page.stored()[slot].entries : page.rows();
      entries[index] += own;
      group.codes = std::max(group.codes, page.stored()[slot].codes());
      layout_.stored_[slot + 1].entries += own;
    }
    const Lists lists = group.listed ? lists_of(page, group.slots) : Lists{};
    std::array<const void*, 3> arrays{lists.counts.data(), lists.rows.data(), lists.codes.data()};
    if (!group.listed) arrays[0] = page.full_codes<uint8_t>(page.stored()[group.slots[0]]);
    for (size_t k = 0; k < group.chunks(); ++k) {
      const BitPacking packing = this->packing(group, k, page.rows(), entries[index]);
      const auto* bytes = static_cast<const uint8_t*>(arrays[k]);
      if (group.listed || !packing.is_plain()) {
        std::vector<uint8_t>& room = packed[group.first_chunk + k];
        room.resize(packing.packed_bytes());
        HORNBEAM_DISPATCH(pack)(packing, std::exchange(bytes, room.data()), room.data());
      }
      chunks[group.first_chunk + k] = {bytes, packing.packed_bytes()};
    }
  });
  store_->add(chunks);
  if (page_rows_.size() < pages()) page_rows_.push_back(page.rows());
  group_entries_.insert(group_entries_.end(), entries.begin(), entries.end());
  layout_.rows_ += page.rows();
  for (const size_t count : entries) layout_.entries_ += count;
}

void PagedMatrix::restart(const BinnedMatrix& like, const std::vector<size_t>& page_rows) {
  store_ = std::make_unique<PageStore>(store_->cache());
  page_rows_ = page_rows;
  group_entries_.clear();
  for (Group& group : groups_) group.codes = 0;
  forget_size();
  ++layout_.version_;
  for (size_t slot = 0; slot < like.stored_.size(); ++slot) {
    layout_.stored_[slot].cuts = like.stored_[slot].cuts;
  }
}

std::unique_ptr<PagedMatrix> PagedMatrix::take(Team& team, Span<const int64_t> rows) const {
  auto part = std::make_unique<PagedMatrix>(layout_.blank(0), store_->cache());
  const int64_t* next = rows.begin();
  PageReader(*this).for_each(
      team, nullptr, [&](size_t /*index*/, size_t first, const BinnedMatrix& page) {
        std::vector<int64_t> own;
        for (; next != rows.end() && static_cast<size_t>(*next) < first + page.rows(); ++next) {
          own.push_back(*next - static_cast<int64_t>(first));
        }
        if (!own.empty()) part->add(team, BinnedMatrix(team, page, own));
      });
  return part;
}

BinnedMatrix PagedMatrix::gather(Team& team) const {
  BinnedMatrix whole = layout_.blank(layout_.rows());
  size_t end = 0;
  for (BinnedFeature& feature : whole.stored_) {
    if (!feature.listed) continue;
    feature.start = std::exchange(end, end + feature.entries);
    feature.entries = 0;
  }
  Buffer<uint32_t> listed_rows(end);
  whole.listed_codes_ = Buffer<uint16_t>(end);
  PageReader(*this).for_each(
      team, nullptr, [&](size_t /*index*/, size_t first, const BinnedMatrix& page) {
        team.for_each_block(
            page.stored().size(), 16, [&](size_t begin, size_t count, size_t /*thread*/) {
              for (size_t slot = begin + 1; slot <= begin + count; ++slot) {
                const BinnedFeature& from = page.stored_[slot];
                BinnedFeature& to = whole.stored_[slot];
                if (!to.listed) {
                  const size_t bytes = page.code_bytes_of(from);
                  std::copy_n(page.full_codes<uint8_t>(from), page.rows() * bytes,
                              whole.full_codes<uint8_t>(to) + first * bytes);
                  continue;
                }
                const BinnedMatrix::List list = page.list(from, 0, page.rows());
                for (size_t i = 0; i < list.rows.size(); ++i) {
                  listed_rows[to.start + to.entries] = static_cast<uint32_t>(first + list.rows[i]);
                  whole.listed_codes_[to.start + to.entries++] = list.codes[i];
                }
              }
            });
      });
  whole.listed_rows_ = std::make_shared<const Buffer<uint32_t>>(std::move(listed_rows));
  return whole;
}

}  // namespace hornbeam

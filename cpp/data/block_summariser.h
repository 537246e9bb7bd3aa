// Summarises one block of one feature's values, with an error of at most 3 / size.
//
// A small block is sorted. A large one is dealt into ordered buckets, at a third of the cost. A
// bucket that holds one value, or at most 1 / size of the weight, is an entry as it stands. Only
// the values in the other buckets are sorted.
#pragma once

#include <vector>

#include "base/buffer.h"
#include "data/radix_sort.h"
#include "data/summary.h"

namespace hornbeam {

template <class T, bool kWeighted>
struct SortItem {
  SortKey<T> key;
};
template <class T>
struct SortItem<T, true> {
  SortKey<T> key;
  double weight;
};

// Holds one thread's working memory.
template <class T, bool kWeighted>
class BlockSummariser {
 public:
  BlockSummariser(size_t most_rows, size_t size);

  // No value is NaN. `weights` is read only if kWeighted.
  Summary summarise(Span<const T> values, const double* weights);

 private:
  struct Bucket {
    T least;
    T greatest;
    double weight;
  };

  Summary summarise_by_sorting(Span<const T> values, const double* weights);
  Summary summarise_by_buckets(Span<const T> values, const double* weights);
  void deal(Span<const T> values, const double* weights);
  bool mark_buckets_to_sort();
  // Sorts the values for which wanted(i) holds, and returns the number of distinct ones.
  template <class Wanted>
  size_t sort(Span<const T> values, const double* weights, const Wanted& wanted);
  // The exact entry of a distinct value, among those sorted.
  SummaryEntry sorted_entry(size_t run) const;

  size_t size_;
  Buffer<SortItem<T, kWeighted>> items_;
  Buffer<SortItem<T, kWeighted>> spare_;
  const SortItem<T, kWeighted>* sorted_ = nullptr;
  Buffer<uint32_t> run_starts_;
  Buffer<double> ranks_;
  Buffer<int32_t> bucket_of_;
  std::vector<Bucket> buckets_;
  std::vector<uint8_t> to_sort_;
  std::vector<SummaryEntry> entries_;
};

}  // namespace hornbeam

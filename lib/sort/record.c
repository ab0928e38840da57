/* MSD radix sort on 8 key bytes at a time. */
#include "sort/record.h"

#include "base/memory.h"

enum { INSERTION_SORT_THRESHOLD = 20, MAX_DIGIT_BITS = 10, PREFIX_SIZE = 8 };

static bool is_key_less(sl_sort_entry a, sl_sort_entry b, size_t depth) {
    while (a.prefix == b.prefix) {
        depth += PREFIX_SIZE;
        if (a.record->key_len <= depth) return false; /* equal, since no key is a prefix of another */
        a.prefix = sl_get_key_prefix(sl_record_get_key(a.record), depth);
        b.prefix = sl_get_key_prefix(sl_record_get_key(b.record), depth);
    }
    return a.prefix < b.prefix;
}

static void insertion_sort(sl_sort_entry *entries, size_t count, size_t depth) {
    for (size_t i = 1; i < count; i++) {
        const sl_sort_entry entry = entries[i];
        size_t pos = i;
        for (; pos && is_key_less(entry, entries[pos - 1], depth); pos--) entries[pos] = entries[pos - 1];
        entries[pos] = entry;
    }
}

/* Partitions the entries by their highest varying bits, and returns the number of buckets. */
static size_t partition_entries(sl_sort_entry *entries, sl_sort_entry *scratch, size_t count, uint64_t varying_bits,
                                size_t *ends) {
    const int width = 64 - __builtin_clzll(varying_bits);
    const int bits = SL_MIN(SL_MIN(64 - __builtin_clzll(count), MAX_DIGIT_BITS), width);
    const int shift = width - bits;
    const size_t bucket_count = (size_t)1 << bits, mask = bucket_count - 1;
    memset(ends, 0, bucket_count * sizeof *ends);
    for (size_t i = 0; i < count; i++) ends[(entries[i].prefix >> shift) & mask]++;
    for (size_t bucket = 0, start = 0; bucket < bucket_count; bucket++) {
        const size_t size = ends[bucket];
        ends[bucket] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) scratch[ends[(entries[i].prefix >> shift) & mask]++] = entries[i];
    memcpy(entries, scratch, count * sizeof *entries);
    return bucket_count;
}

size_t sl_find_common_prefix_length(const sl_sort_entry *entries, size_t count, size_t known_len) {
    const sl_text first = sl_record_get_key(entries[0].record);
    size_t common_len = SL_MAX(first.len, known_len);
    for (size_t i = 1; i < count && common_len > known_len; i++) {
        const sl_text key = sl_record_get_key(entries[i].record);
        if (key.len >= common_len && memcmp(key.data + known_len, first.data + known_len, common_len - known_len) == 0)
            continue;
        size_t match_len = known_len;
        while (match_len < key.len && key.data[match_len] == first.data[match_len]) match_len++;
        common_len = match_len;
    }
    return common_len;
}

/* Iterates on a bucket with more than half of the entries and recurses into the others, to bound the stack depth. */
static void radix_sort(sl_sort_entry *entries, sl_sort_entry *scratch, size_t count, size_t depth) {
    while (count > INSERTION_SORT_THRESHOLD) {
        uint64_t varying_bits = 0;
        for (size_t i = 1; i < count; i++) varying_bits |= entries[i].prefix ^ entries[0].prefix;
        if (!varying_bits) {
            depth = sl_find_common_prefix_length(entries, count, depth + PREFIX_SIZE);
            if (entries[0].record->key_len <= depth) return;
            for (size_t i = 0; i < count; i++)
                entries[i].prefix = sl_get_key_prefix(sl_record_get_key(entries[i].record), depth);
            continue;
        }
        size_t ends[1 << MAX_DIGIT_BITS], largest_start = 0, largest_size = 0;
        const size_t bucket_count = partition_entries(entries, scratch, count, varying_bits, ends);
        for (size_t bucket = 0, start = 0; bucket < bucket_count; start = ends[bucket++]) {
            const size_t size = ends[bucket] - start;
            if (size > count / 2) {
                largest_start = start;
                largest_size = size;
            } else if (size > INSERTION_SORT_THRESHOLD) {
                radix_sort(entries + start, scratch, size, depth);
            } else {
                insertion_sort(entries + start, size, depth);
            }
        }
        entries += largest_start;
        count = largest_size;
    }
    insertion_sort(entries, count, depth);
}

void sl_sort_entries(sl_sort_entry *entries, sl_sort_entry *scratch, size_t count) {
    radix_sort(entries, scratch, count, 0);
}

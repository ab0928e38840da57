#include "base/memory.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static void (*out_of_memory_handler)(void);

void sl_set_out_of_memory_handler(void (*handler)(void)) { out_of_memory_handler = handler; }

void sl_out_of_memory(void) {
    if (out_of_memory_handler) out_of_memory_handler();
    abort();
}

void *sl_alloc(size_t count, size_t size) {
    void *items = calloc(SL_MAX(count, 1), SL_MAX(size, 1));
    if (!items) sl_out_of_memory();
    return items;
}

void *sl_alloc_workers(size_t thread_count, size_t size) {
    assert(thread_count > 0 && size % SL_CACHE_LINE == 0);
    void *workers = aligned_alloc(SL_CACHE_LINE, thread_count * size);
    if (!workers) sl_out_of_memory();
    return memset(workers, 0, thread_count * size);
}

void *sl_resize(void *items, size_t count, size_t size) {
    void *resized = reallocarray(items, SL_MAX(count, 1), SL_MAX(size, 1));
    if (!resized) sl_out_of_memory();
    return resized;
}

void *sl_grow_array(void *items, size_t count, size_t size) {
    /* The capacity is implicit: `count` rounded up to a power of two. */
    if (!items || (count & (count - 1)) == 0) items = sl_resize(items, count ? count * 2 : 1, size);
    memset((char *)items + count * size, 0, size);
    return items;
}

static const size_t HUGE_PAGE_SIZE = 2 * SL_MIB;

static size_t get_mapped_size(size_t bytes) {
    return bytes < HUGE_PAGE_SIZE ? SL_MAX(bytes, 1) : (bytes + HUGE_PAGE_SIZE - 1) / HUGE_PAGE_SIZE * HUGE_PAGE_SIZE;
}

static int64_t get_thread_cpu_nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* A huge page fault costs a tenth of the equivalent small page faults, but five times as much in a virtual machine that
 * has returned its free memory to the host. So each attempt is timed, and a slow one disables huge pages for the next
 * BACKOFF_COUNT allocations. */
static void choose_page_size(char *pages, size_t size) {
    enum { SLOW_NANOSECONDS = 1500000, BACKOFF_COUNT = 12 };
    static atomic_int backoff;
    if (backoff > 0) {
        backoff--;
        madvise(pages, SL_MIN(size, 2 * HUGE_PAGE_SIZE), MADV_POPULATE_WRITE); /* cheaper than one fault per page */
        return;
    }
    madvise(pages, size, MADV_HUGEPAGE);
    const int64_t start_time = get_thread_cpu_nanoseconds();
    *(volatile char *)pages = 0;
    if (get_thread_cpu_nanoseconds() - start_time < SLOW_NANOSECONDS) return;
    backoff = BACKOFF_COUNT;
    madvise(pages, size, MADV_NOHUGEPAGE);
}

void *sl_pages_alloc(size_t bytes) {
    const size_t size = get_mapped_size(bytes);
    const size_t padding = size < HUGE_PAGE_SIZE ? 0 : HUGE_PAGE_SIZE; /* for alignment to a huge page */
    char *start = mmap(nullptr, size + padding, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) sl_out_of_memory();
    if (!padding) return start;
    const size_t head_size = (HUGE_PAGE_SIZE - (uintptr_t)start % HUGE_PAGE_SIZE) % HUGE_PAGE_SIZE;
    if (head_size) munmap(start, head_size);
    munmap(start + head_size + size, padding - head_size);
    choose_page_size(start + head_size, size);
    return start + head_size;
}

void *sl_pages_alloc_populated(size_t bytes) {
    void *pages = sl_pages_alloc(bytes);
    madvise(pages, bytes, MADV_POPULATE_WRITE);
    return pages;
}

void sl_pages_free(void *pages, size_t bytes) {
    if (pages) munmap(pages, get_mapped_size(bytes));
}

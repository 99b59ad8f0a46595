#include <stdlib.h>
#include <string.h>

#include "failure.h"
#include "layer.h"
#include "pattern.h"

enum { WORD = sizeof(uint64_t), PAGE = 4096 };

static char *allocate(size_t bytes)
{
    void *data;
    if (posix_memalign(&data, PAGE, bytes) != 0)
        fail("cannot allocate %zu bytes", bytes);
    return data;
}

static void release(char *data)
{
    free(data);
}

static void fill(char *data, size_t bytes, uint64_t seed, uint64_t mask)
{
    size_t words = bytes / WORD;
    for (size_t index = 0; index < words; index++) {
        uint64_t word = pattern_word(seed, index) ^ mask;
        memcpy(data + index * WORD, &word, WORD);
    }
    uint64_t last = pattern_word(seed, words) ^ mask;
    memcpy(data + words * WORD, &last, bytes % WORD);
}

static size_t first_mismatch(const char *data, size_t bytes, uint64_t seed)
{
    size_t index = 0;
    for (; index < bytes / WORD; index++) {
        uint64_t word = pattern_word(seed, index);
        if (memcmp(data + index * WORD, &word, WORD) != 0)
            break;
    }
    /* What is left to look at is the first wrong word, or the part of a word at the end. */
    uint64_t expected = pattern_word(seed, index);
    size_t offset = index * WORD;
    while (offset < bytes && data[offset] == ((const char *)&expected)[offset % WORD])
        offset++;
    return offset;
}

static void flip_bit(char *byte)
{
    *byte ^= 1;
}

const struct memory host_memory = {
    .name = "host",
    .allocate = allocate,
    .release = release,
    .fill = fill,
    .first_mismatch = first_mismatch,
    .flip_bit = flip_bit,
};

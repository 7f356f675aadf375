/* A prototype whose tasks do nothing. The input is one digit, the height of the tree.
 *
 * It speaks the ABI of docs/abi.md directly, so that not even an allocator is timed. */

#include <stdint.h>

#define EXPORT(name) __attribute__((export_name("taskgrove_v1_" #name)))
#define PACKED __attribute__((packed))

/* The fan-out of the built-in prototypes. */
enum { CHILDREN = 256 };
enum { OUTPUT = 1, SPLIT = 2 };

struct PACKED child {
    uint8_t is_leaf;
    uint32_t length;
    char height;
};

struct PACKED split {
    uint8_t kind;
    uint32_t state_length, count;
    struct child children[CHILDREN];
};

static uint64_t reply(const void *bytes, uint32_t length) {
    return (uint64_t)(uintptr_t)bytes << 32 | length;
}

static uint64_t zero(void) {
    static char output[2];
    output[0] = OUTPUT;
    output[1] = '0';
    return reply(output, sizeof output);
}

/* The longest request is a merge's, with 5 bytes for each child. */
EXPORT(alloc) void *alloc(uint32_t length) {
    static char request[8 * CHILDREN];
    if (length > sizeof request)
        __builtin_trap();
    return request;
}

EXPORT(divide) uint64_t divide(const char *input, uint32_t length, uint64_t seed) {
    static struct split split;
    char height = input[0] - 1;
    split.kind = SPLIT;
    split.count = CHILDREN;
    for (int index = 0; index < CHILDREN; index++)
        split.children[index] = (struct child){height == '0', 1, height};
    return reply(&split, sizeof split);
}

EXPORT(compute) uint64_t compute(const char *input, uint32_t length, uint64_t seed) {
    return zero();
}

EXPORT(merge) uint64_t merge(const char *outputs, uint32_t length, uint64_t seed) {
    return zero();
}

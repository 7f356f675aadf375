// Write a Taskgrove prototype in C or C++, with or without a C library.
//
// Define TG_COMPUTE and, to split the work, TG_DIVIDE and TG_MERGE, each in one source file.
// TG_VALIDATE is for outputs that are cheaper to check than to compute.
// Every call gets a fresh instance, so nothing is ever freed.

#ifndef TASKGROVE_H
#define TASKGROVE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Bytes and memory

// A run of bytes, with no zero at its end. `data` is NULL for something that is absent.
typedef struct {
    const char *data;
    size_t length;
} tg_bytes;

static inline tg_bytes tg_slice(const void *data, size_t length) {
    tg_bytes bytes = {(const char *)data, length};
    return bytes;
}

// The attribute keeps clang from turning the loop into a call of strlen, which may not exist.
__attribute__((no_builtin)) static inline tg_bytes tg_text(const char *text) {
    size_t length = 0;
    while (text[length]) length++;
    return tg_slice(text, length);
}

// Zeroed memory, aligned to 16 bytes. It takes pages of its own, so malloc can be used beside it.
static inline void *tg_alloc(size_t length) {
    enum { page_bytes = 65536 };
    static uint64_t next, end;
    uint64_t rounded = ((uint64_t)length + 16) & ~(uint64_t)15;
    if (rounded > end - next) {
        size_t pages = (size_t)(rounded / page_bytes) + 1;
        size_t first = __builtin_wasm_memory_grow(0, pages);
        if (first == SIZE_MAX) __builtin_trap();
        next = (uint64_t)first * page_bytes;
        end = next + (uint64_t)pages * page_bytes;
    }
    next += rounded;
    return (void *)(uintptr_t)(next - rounded);
}

// The host

#define TG_IMPORT_(name) __attribute__((import_module("taskgrove_v1"), import_name(name)))
TG_IMPORT_("log") void tg_log_(const char *text, size_t length);
TG_IMPORT_("checkpoint_save") void tg_save_(const char *data, size_t length);
TG_IMPORT_("checkpoint_load") int32_t tg_load_(void *buffer, size_t capacity);
TG_IMPORT_("blob_write") void tg_write_(const char *data, size_t length, char *name);
TG_IMPORT_("blob_read") int64_t tg_read_(const char *name, int64_t offset, void *to, size_t room);

// Tells how far the call has come, from 0 to 1. A throttled node rests here.
TG_IMPORT_("progress") void tg_progress(double fraction);

// Weak, so that all source files share one.
extern uint64_t tg_seed_;
__attribute__((weak)) uint64_t tg_seed_;

// A seed for random numbers, derived from the call's input and its place in the job's tree.
static inline uint64_t tg_seed(void) { return tg_seed_; }

// Adds a line to the call's log.
static inline void tg_log(tg_bytes line) { tg_log_(line.data, line.length); }

// Ends the call over a mistake in the program.
__attribute__((noreturn)) static inline void tg_abort_(const char *message) {
    tg_log(tg_text(message));
    __builtin_trap();
}

// Keeps bytes for a later attempt at this task. Only TG_COMPUTE has checkpoints.
static inline void tg_save_checkpoint(tg_bytes bytes) { tg_save_(bytes.data, bytes.length); }

// The checkpoint that this attempt began with, which may be absent.
static inline tg_bytes tg_load_checkpoint(void) {
    int32_t length = tg_load_(NULL, 0);
    if (length < 0) return tg_slice(NULL, 0);
    void *buffer = tg_alloc((size_t)length);
    tg_load_(buffer, (size_t)length);
    return tg_slice(buffer, (size_t)length);
}

enum { TG_BLOB_NAME_LENGTH = 64 };

// Stores bytes, and returns their name. To pass them on, put the name in a reply or a checkpoint.
static inline tg_bytes tg_write_blob(tg_bytes bytes) {
    char *name = (char *)tg_alloc(TG_BLOB_NAME_LENGTH);
    tg_write_(bytes.data, bytes.length, name);
    return tg_slice(name, TG_BLOB_NAME_LENGTH);
}

// Copies what fits of a blob from `offset` on, and returns the blob's whole length.
static inline int64_t tg_read_blob_at(tg_bytes name, int64_t offset, void *buffer, size_t room) {
    if (name.length != TG_BLOB_NAME_LENGTH) tg_abort_("a blob's name has 64 digits");
    return tg_read_(name.data, offset, buffer, room);
}

// The whole of a blob.
static inline tg_bytes tg_read_blob(tg_bytes name) {
    int64_t length = tg_read_blob_at(name, 0, NULL, 0);
    if (length > INT32_MAX) tg_abort_("the blob is too large to read at once");
    void *buffer = tg_alloc((size_t)length);
    tg_read_blob_at(name, 0, buffer, (size_t)length);
    return tg_slice(buffer, (size_t)length);
}

// Writing text

typedef struct {
    char *data;
    size_t length, capacity;
} tg_buffer_;

static inline void tg_put_(tg_buffer_ *buffer, tg_bytes bytes) {
    if (bytes.length == 0) return;
    if (bytes.length > buffer->capacity - buffer->length) {
        buffer->capacity = buffer->length * 2 + bytes.length + 32;
        char *data = (char *)tg_alloc(buffer->capacity);
        if (buffer->length) __builtin_memcpy(data, buffer->data, buffer->length);
        buffer->data = data;
    }
    __builtin_memcpy(buffer->data + buffer->length, bytes.data, bytes.length);
    buffer->length += bytes.length;
}

static inline void tg_put_byte_(tg_buffer_ *buffer, char byte) {
    tg_put_(buffer, tg_slice(&byte, 1));
}

static inline void tg_put_unsigned_(tg_buffer_ *buffer, uint64_t number) {
    if (number >= 10) tg_put_unsigned_(buffer, number / 10);
    tg_put_byte_(buffer, (char)('0' + number % 10));
}

static inline void tg_put_signed_(tg_buffer_ *buffer, int64_t number) {
    if (number < 0) tg_put_byte_(buffer, '-');
    tg_put_unsigned_(buffer, number < 0 ? -(uint64_t)number : (uint64_t)number);
}

// A number of about 106 bits, high + low, times 2^twos. That is enough to move 17 digits
// between bases and round only once.
typedef struct {
    double high, low;
    int twos;
} tg_wide_;

static inline tg_wide_ tg_wide_sum_(double large, double small, int twos) {
    double high = large + small;
    tg_wide_ wide = {high, small - (high - large), twos};
    return wide;
}

// 10 is 1.25 times 8, and a quarter of a double is exact.
static inline tg_wide_ tg_times_ten_(tg_wide_ x) {
    tg_wide_ y = tg_wide_sum_(x.high, x.high / 4, 0);
    return tg_wide_sum_(y.high, y.low + x.low * 1.25, x.twos + 3);
}

static inline tg_wide_ tg_over_ten_(tg_wide_ x) {
    double high = x.high / 1.25, rest = (x.high - high) - high / 4;
    return tg_wide_sum_(high, (rest + x.low) / 1.25, x.twos - 3);
}

// Multiplies by 10^tens, and brings `twos` to 0.
static inline tg_wide_ tg_scale_(tg_wide_ x, int tens) {
    for (; tens > 0; tens--) x = tg_times_ten_(x);
    for (; tens < 0; tens++) x = tg_over_ten_(x);
    for (; x.twos > 0; x.twos--) x.high *= 2, x.low *= 2;
    for (; x.twos < 0; x.twos++) x.high /= 2, x.low /= 2;
    return x;
}

// Writes up to 18 digits, from which the same double is read back.
static inline void tg_put_double_(tg_buffer_ *buffer, double number) {
    if (!__builtin_isfinite(number)) tg_abort_("JSON cannot hold NaN or an infinite number");
    if (number < 0) tg_put_byte_(buffer, '-');
    tg_wide_ x = {__builtin_fabs(number), 0, 0};
    if (x.high < 1e15 && x.high == __builtin_floor(x.high)) {
        tg_put_unsigned_(buffer, (uint64_t)x.high);
        return;
    }
    for (; x.high >= 2; x.twos++) x.high /= 2;
    for (; x.high < 1; x.twos--) x.high *= 2;
    int tens = (int)__builtin_floor(x.twos * 0.30103) - 16;  // 0.30103 is log10(2)
    x = tg_scale_(x, -tens);
    uint64_t digits = (uint64_t)x.high + (uint64_t)(int64_t)__builtin_floor(x.low + 0.5);
    for (; digits % 10 == 0; tens++) digits /= 10;
    tg_buffer_ text = {NULL, 0, 0};
    tg_put_unsigned_(&text, digits);
    tg_put_byte_(buffer, text.data[0]);
    if (text.length > 1) tg_put_byte_(buffer, '.');
    tg_put_(buffer, tg_slice(text.data + 1, text.length - 1));
    tg_put_byte_(buffer, 'e');
    tg_put_signed_(buffer, tens + (int)text.length - 1);
}

// Moves `*text` past `prefix`, if it starts with that.
static inline bool tg_skip_(const char **text, const char *prefix) {
    const char *at = *text;
    for (; *prefix; prefix++) {
        if (*at++ != *prefix) return false;
    }
    *text = at;
    return true;
}

// Like sprintf, with only %d, %lld, %llu, %zu, %s, %.*s, %% and %g, which loses no digits.
__attribute__((format(printf, 1, 2))) static inline tg_bytes tg_format(const char *format, ...) {
    tg_buffer_ out = {NULL, 0, 0};
    va_list values;
    va_start(values, format);
    while (*format) {
        if (*format != '%') tg_put_byte_(&out, *format++);
        else if (tg_skip_(&format, "%%")) tg_put_byte_(&out, '%');
        else if (tg_skip_(&format, "%d")) tg_put_signed_(&out, va_arg(values, int));
        else if (tg_skip_(&format, "%lld")) tg_put_signed_(&out, va_arg(values, int64_t));
        else if (tg_skip_(&format, "%llu")) tg_put_unsigned_(&out, va_arg(values, uint64_t));
        else if (tg_skip_(&format, "%zu")) tg_put_unsigned_(&out, va_arg(values, size_t));
        else if (tg_skip_(&format, "%g")) tg_put_double_(&out, va_arg(values, double));
        else if (tg_skip_(&format, "%s")) tg_put_(&out, tg_text(va_arg(values, const char *)));
        else if (tg_skip_(&format, "%.*s")) {
            size_t length = (size_t)va_arg(values, int);
            tg_put_(&out, tg_slice(va_arg(values, const char *), length));
        } else tg_abort_("tg_format knows only %d, %lld, %llu, %zu, %g, %s, %.*s and %%");
    }
    va_end(values);
    return tg_slice(out.data ? out.data : "", out.length);
}

// Reading JSON. These find their way in valid JSON, and stay within bounds in anything else.

static inline bool tg_take_(tg_bytes *json, char byte) {
    if (json->length == 0 || *json->data != byte) return false;
    json->data++, json->length--;
    return true;
}

static inline tg_bytes tg_trim_(tg_bytes json) {
    while (json.length && (uint8_t)json.data[0] <= ' ') json.data++, json.length--;
    while (json.length && (uint8_t)json.data[json.length - 1] <= ' ') json.length--;
    return json;
}

// What lies between the first and last byte, if the first is `opening`.
static inline tg_bytes tg_inside_(tg_bytes json, char opening) {
    json = tg_trim_(json);
    if (json.length < 2 || *json.data != opening) return tg_slice(NULL, 0);
    return tg_slice(json.data + 1, json.length - 2);
}

// Takes the next key or value, and the comma or colon after it.
static inline tg_bytes tg_next_(tg_bytes *rest) {
    size_t end = 0;
    bool quoted = false, escaped = false;
    for (int depth = 0; end < rest->length; end++) {
        char byte = rest->data[end];
        if (escaped) escaped = false;
        else if (byte == '"') quoted = !quoted;
        else if (quoted) escaped = byte == '\\';
        else if (byte == '[' || byte == '{') depth++;
        else if (byte == ']' || byte == '}') depth--;
        else if (depth == 0 && (byte == ',' || byte == ':')) break;
    }
    tg_bytes value = tg_trim_(tg_slice(rest->data, end));
    if (value.length == 0) return tg_slice(NULL, 0);
    if (end < rest->length) end++;
    *rest = tg_slice(rest->data + end, rest->length - end);
    return value;
}

// The text between a string's quotes, with its escapes left as they are. Absent for other values.
static inline tg_bytes tg_json_string(tg_bytes json) { return tg_inside_(json, '"'); }

// The value of an object's member, which may be absent.
static inline tg_bytes tg_json_member(tg_bytes object, const char *name) {
    tg_bytes rest = tg_inside_(object, '{');
    for (;;) {
        tg_bytes key = tg_json_string(tg_next_(&rest)), value = tg_next_(&rest);
        const char *unmatched = name;
        while (*unmatched && tg_take_(&key, *unmatched)) unmatched++;
        if (!value.data || (!*unmatched && key.length == 0)) return value;
    }
}

// An array's items, to be taken one by one with tg_json_next.
static inline tg_bytes tg_json_items(tg_bytes array) { return tg_inside_(array, '['); }

// Takes the next item, or returns false after the last.
static inline bool tg_json_next(tg_bytes *items, tg_bytes *item) {
    *item = tg_next_(items);
    return item->data != NULL;
}

// Takes digits. Those that do not fit in `*number` are counted in `*dropped`.
static inline int tg_digits_(tg_bytes *json, uint64_t *number, int *dropped) {
    int count = 0;
    for (; json->length && *json->data >= '0' && *json->data <= '9'; count++) {
        if (*number >= 1000000000000000000) ++*dropped;
        else *number = *number * 10 + (uint64_t)(*json->data - '0');
        json->data++, json->length--;
    }
    return count;
}

// Reads a number as its sign, and its first 19 digits times 10^tens.
static inline bool tg_decimal_(tg_bytes json, bool *negative, uint64_t *digits, int *tens) {
    json = tg_trim_(json);
    *negative = tg_take_(&json, '-'), *digits = 0, *tens = 0;
    if (!tg_digits_(&json, digits, tens)) return false;
    int decimals = tg_take_(&json, '.') ? tg_digits_(&json, digits, tens) : 0;
    *tens -= decimals;
    if (tg_take_(&json, 'e') || tg_take_(&json, 'E')) {
        int sign = !tg_take_(&json, '+') && tg_take_(&json, '-') ? -1 : 1, dropped = 0;
        uint64_t exponent = 0;
        if (!tg_digits_(&json, &exponent, &dropped) || exponent > 999) return false;
        *tens += sign * (int)exponent;
    }
    return json.length == 0;
}

// Reads a whole number, such as 12 or 1e9. False if it is anything else, or does not fit.
static inline bool tg_json_int(tg_bytes json, int64_t *number) {
    bool negative;
    uint64_t digits;
    int tens;
    if (!tg_decimal_(json, &negative, &digits, &tens)) return false;
    for (; tens < 0 && digits % 10 == 0; tens++) digits /= 10;
    for (; tens > 0 && digits <= INT64_MAX / 10; tens--) digits *= 10;
    if (tens != 0 || digits > (uint64_t)INT64_MAX + negative) return false;
    *number = (int64_t)(negative ? -digits : digits);
    return true;
}

// Reads any number. False if it is something else, or too large.
static inline bool tg_json_double(tg_bytes json, double *number) {
    bool negative;
    uint64_t digits;
    int tens;
    if (!tg_decimal_(json, &negative, &digits, &tens)) return false;
    tg_wide_ x = tg_wide_sum_((double)(digits >> 32) * 4294967296.0, (double)(uint32_t)digits, 0);
    x = tg_scale_(x, tens);
    *number = negative ? -x.high : x.high;
    return __builtin_isfinite(*number);
}

// Replies

// What the three functions return. Make one with tg_leaf, tg_output, tg_split or tg_error.
typedef struct {
    tg_buffer_ bytes_;
} tg_reply;

typedef struct {
    tg_bytes input;
    // Sends the child straight to TG_COMPUTE, which saves a call of TG_DIVIDE.
    bool is_leaf;
} tg_child;

static inline tg_reply tg_reply_(char kind, tg_bytes rest) {
    tg_reply reply = {{NULL, 0, 0}};
    tg_put_byte_(&reply.bytes_, kind);
    tg_put_(&reply.bytes_, rest);
    return reply;
}

// WebAssembly is little-endian, like the ABI, and its size_t has 4 bytes.
static inline void tg_put_counted_(tg_buffer_ *buffer, tg_bytes bytes) {
    tg_put_(buffer, tg_slice(&bytes.length, 4));
    tg_put_(buffer, bytes);
}

// From TG_DIVIDE: the input is small enough to compute.
static inline tg_reply tg_leaf(void) { return tg_reply_(0, tg_slice(NULL, 0)); }

// From TG_COMPUTE or TG_MERGE: the task's output.
static inline tg_reply tg_output(tg_bytes json) { return tg_reply_(1, json); }

// From TG_DIVIDE or TG_MERGE: run these children, then hand their outputs and `state` to TG_MERGE.
static inline tg_reply tg_split(const tg_child *children, size_t count, tg_bytes state) {
    tg_reply reply = tg_reply_(2, tg_slice(NULL, 0));
    tg_put_counted_(&reply.bytes_, state);
    tg_put_(&reply.bytes_, tg_slice(&count, 4));
    for (size_t index = 0; index < count; index++) {
        tg_put_byte_(&reply.bytes_, children[index].is_leaf);
        tg_put_counted_(&reply.bytes_, children[index].input);
    }
    return reply;
}

// From any of them: the task fails with this message.
static inline tg_reply tg_error(const char *message) { return tg_reply_(3, tg_text(message)); }

// Exports

static inline size_t tg_take_count_(const char **request) {
    size_t count;
    __builtin_memcpy(&count, *request, 4);
    *request += 4;
    return count;
}

static inline tg_bytes tg_take_counted_(const char **request) {
    size_t length = tg_take_count_(request);
    *request += length;
    return tg_slice(*request - length, length);
}

static inline tg_reply tg_call_merge_(tg_reply merge(const tg_bytes *, size_t, tg_bytes),
                                      const char *request) {
    tg_bytes state = tg_take_counted_(&request);
    size_t count = tg_take_count_(&request);
    tg_bytes *outputs = (tg_bytes *)tg_alloc(count * sizeof(tg_bytes));
    for (size_t index = 0; index < count; index++) outputs[index] = tg_take_counted_(&request);
    return merge(outputs, count, state);
}

static inline tg_reply tg_call_validate_(bool validate(tg_bytes, tg_bytes), const char *request) {
    tg_bytes input = tg_take_counted_(&request), output = tg_take_counted_(&request);
    if (!validate(input, output)) return tg_error("validate refuses the output");
    return tg_output(tg_slice(NULL, 0));
}

#ifdef __cplusplus
}
#endif

#define TG_UNUSED_ __attribute__((unused))
#define TG_EXPORT_(name) __attribute__((export_name("taskgrove_v1_" #name)))
#define TG_FUNCTION_(name, call)                                                              \
    TG_EXPORT_(name) uint64_t tg_export_##name##_(const char *request, TG_UNUSED_ size_t length, \
                                                  uint64_t seed) {                            \
        tg_seed_ = seed;                                                                      \
        tg_buffer_ reply = (call).bytes_;                                                     \
        return (uint64_t)(uintptr_t)reply.data << 32 | reply.length;                          \
    }

// Begins `tg_reply divide(tg_bytes input)`.
#define TG_DIVIDE(input)                                        \
    static tg_reply tg_divide_(tg_bytes);                       \
    TG_FUNCTION_(divide, tg_divide_(tg_slice(request, length))) \
    static tg_reply tg_divide_(TG_UNUSED_ tg_bytes input)

// Begins `tg_reply compute(tg_bytes input)`.
//
// Calling the constructors from `_initialize` keeps the linker from running them, and then the
// destructors, around every export.
#define TG_COMPUTE(input)                                                                  \
    TG_EXPORT_(alloc) void *tg_export_alloc_(size_t length) { return tg_alloc(length); }   \
    void tg_constructors_(void) __asm__("__wasm_call_ctors");                              \
    __attribute__((export_name("_initialize"))) void tg_initialize_(void) {                \
        tg_constructors_();                                                                \
    }                                                                                      \
    static tg_reply tg_compute_(tg_bytes);                                                 \
    TG_FUNCTION_(compute, tg_compute_(tg_slice(request, length)))                          \
    static tg_reply tg_compute_(TG_UNUSED_ tg_bytes input)

// Begins `tg_reply merge(const tg_bytes *outputs, size_t count, tg_bytes state)`.
#define TG_MERGE(outputs, count, state)                                                    \
    static tg_reply tg_merge_(const tg_bytes *, size_t, tg_bytes);                         \
    TG_FUNCTION_(merge, tg_call_merge_(tg_merge_, request))                                \
    static tg_reply tg_merge_(TG_UNUSED_ const tg_bytes *outputs, TG_UNUSED_ size_t count, \
                              TG_UNUSED_ tg_bytes state)

// Begins `bool validate(tg_bytes input, tg_bytes output)`. The output may be any bytes at all.
#define TG_VALIDATE(input, output)                                   \
    static bool tg_validate_(tg_bytes, tg_bytes);                    \
    TG_FUNCTION_(validate, tg_call_validate_(tg_validate_, request)) \
    static bool tg_validate_(TG_UNUSED_ tg_bytes input, TG_UNUSED_ tg_bytes output)

#endif

// Counts the primes from `from` up to, but not including, `to`.
//
//     make
//     taskgrove run prototype.wasm --input '{"from": 0, "to": 100000}'

#include "taskgrove.h"

enum { NUMBERS_PER_TASK = 10000 };

typedef struct {
    int64_t from, to;
} Span;

static bool read_span(tg_bytes json, Span *span) {
    return tg_json_int(tg_json_member(json, "from"), &span->from) &&
           tg_json_int(tg_json_member(json, "to"), &span->to);
}

static tg_bytes write_span(int64_t from, int64_t to) {
    return tg_format("{\"from\":%lld,\"to\":%lld}", from, to);
}

static bool is_prime(int64_t number) {
    for (int64_t divisor = 2; divisor * divisor <= number; divisor++) {
        if (number % divisor == 0) return false;
    }
    return number >= 2;
}

static const char BAD_INPUT[] = "the input must be like {\"from\": 0, \"to\": 100000}";

// Cuts an input into smaller ones, unless it is small enough to compute.
TG_DIVIDE(input) {
    Span span;
    if (!read_span(input, &span)) return tg_error(BAD_INPUT);
    if (span.to - span.from <= NUMBERS_PER_TASK) return tg_leaf();
    int64_t middle = span.from + (span.to - span.from) / 2;
    tg_child halves[] = {
        {.input = write_span(span.from, middle), .is_leaf = false},
        {.input = write_span(middle, span.to), .is_leaf = false},
    };
    return tg_split(halves, 2, tg_text("null"));
}

// Does the work of one task, on whichever machine is free.
TG_COMPUTE(input) {
    Span span;
    if (!read_span(input, &span)) return tg_error(BAD_INPUT);
    int64_t count = 0;
    for (int64_t number = span.from; number < span.to; number++) count += is_prime(number);
    tg_log(tg_format("%lld primes from %lld to %lld", count, span.from, span.to));
    return tg_output(tg_format("%lld", count));
}

// Combines the outputs of the inputs that were split off.
TG_MERGE(outputs, count, state) {
    int64_t sum = 0;
    for (size_t index = 0; index < count; index++) {
        int64_t primes;
        if (!tg_json_int(outputs[index], &primes)) return tg_error("an output is not a count");
        sum += primes;
    }
    return tg_output(tg_format("%lld", sum));
}

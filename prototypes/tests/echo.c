// Uses the parts of taskgrove.h that the starter does not, in both C and C++.

#include "taskgrove.h"

// Reads `numbers` and writes them back, by way of a blob and a checkpoint.
TG_COMPUTE(input) {
    tg_bytes resumed = tg_load_checkpoint();
    if (resumed.data) return tg_output(tg_read_blob(resumed));

    tg_bytes items = tg_json_items(tg_json_member(input, "numbers")), item;
    tg_bytes list = tg_text("");
    while (tg_json_next(&items, &item)) {
        double number;
        if (!tg_json_double(item, &number)) return tg_error("not a number");
        list = tg_format("%.*s%s%g", (int)list.length, list.data, list.length ? "," : "", number);
    }
    tg_bytes output = tg_format("[%.*s]", (int)list.length, list.data);
    tg_save_checkpoint(tg_write_blob(output));
    tg_progress(tg_seed() ? 1 : 0);
    return tg_output(output);
}

TG_VALIDATE(input, output) { return tg_json_member(input, "numbers").length == output.length; }

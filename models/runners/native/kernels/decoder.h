// The entry point of the kernels: one forward step of a decoder.
#pragma once

#include <stdbool.h>

#include "model.h"
#include "pool.h"

// As `Feed` in `runner.py`. Its pages begin at `first_page` in the batch's list.
typedef struct {
    int32_t start, tokens, outputs, first_page;
} Feed;

// `embedded` is [tokens][width], for the tokens of all feeds, and `logits` is [outputs][vocabulary, padded to whole
// tiles]. Returns false if there is not enough memory, and then nothing has been written.
EXPORT bool run_step(Pool *pool, const uint8_t *file, const Model *model, void *cache, int32_t feed_count,
                     const Feed *feeds, const int32_t *pages, const float *embedded, float *logits);

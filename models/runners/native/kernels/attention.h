// Grouped-query attention over a paged KV cache in float16.
//
// The cache is [pages][layers][kv_heads][keys, then values], with `head_size` padded to whole tiles. A page's keys are
// [head_size][PAGE_TOKENS], and its values are [head_size / TILE][PAGE_TOKENS][TILE].
//
// A key is cached without a large bias, which would drown it in rounding. Attention adds the bias back, rotated to the
// key's position. For that, a page of such a model ends with RoPE's cosines and sines, as float [2][rotary_pairs]
// [PAGE_TOKENS].
//
// The context is cut into spans at fixed positions. Threads attend to the spans separately, and the partial results are
// merged in order. So a token's result does not depend on the threads, or on what else is in the batch.
#pragma once

#include "model.h"
#include "simd.h"

enum {
    SPAN_TOKENS = 256,
    TASK_ROWS = 16,  // the most tokens in one task
};

// One token of the batch.
typedef struct {
    int64_t position;
    const int32_t *pages;  // of its sequence
    float *qkv;            // its query heads, then its key heads, then its value heads
    float *rotation;       // [2][rotary_pairs]: the cosines, then the sines
    float *partials;       // [spans][heads][partial_size]
} Row;

// Consecutive tokens of one feed attend to one span with the queries that share one KV head.
typedef struct {
    int64_t first_row, rows, kv_head, span;
} AttentionTask;

typedef struct {
    const uint8_t *file;
    const Model *model;
    void *cache;
    int64_t layer;
    Row *rows;
    AttentionTask *tasks;
} Attention;

// A partial result is the weighted sum of a span's values, followed by its largest score and the sum of its weights.
static inline int64_t partial_size(const Model *model) { return whole_tiles(model->head_size) + 2; }

// Counts a page's keys for one KV head in one layer. As many values follow them.
static inline int64_t key_count(const Model *model) { return whole_tiles(model->head_size) * PAGE_TOKENS; }

Half *keys_of(const Attention *attention, int64_t page, int64_t kv_head);

// Writes RoPE's cosines and then its sines for a position.
void rotation_at(const Model *model, const float *frequencies, int64_t position, float *rotation);

// Stores a row's rotation in its page, for a model with a key bias.
void cache_rotation(const Attention *attention, const Row *row);

// Fills `tasks` for the first `rows` rows, and counts them. There is at most one for each row, KV head and span.
int64_t plan_attention(const Attention *attention, int64_t rows);

// These two are each a `Task`. The first applies the heads' norm and RoPE to a row, and caches its keys and values.
void cache_row(void *attention, int64_t row);
void attend(void *attention, int64_t task);

// Writes a row's attended values, [heads][head_size].
void merge_spans(const Attention *attention, int64_t row, float *attended);

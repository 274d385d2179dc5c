// Copies cached tokens to other positions. RoPE is a rotation, so one more rotation gives a key its new position.
#include <stdbool.h>
#include <stdlib.h>

#include "attention.h"
#include "pool.h"
#include "simd.h"

// Consecutive positions of one sequence.
typedef struct {
    const int32_t *pages;
    int64_t start;
} Range;

typedef struct {
    const Model *model;
    void *cache;
    Range source, target;
    int64_t count;
    const float *rotation;  // [2][rotary_pairs]: the cosines, then the sines, of the distance moved
} Move;

static void rotate_keys(const Move *move, Half *keys, int64_t first_token, int64_t count) {
    int64_t pairs = move->model->rotary_pairs, is_interleaved = move->model->is_interleaved;
    for (int64_t pair = 0; pair < pairs; pair++) {
        Half *first = keys + (is_interleaved ? 2 * pair : pair) * PAGE_TOKENS;
        Half *second = first + (is_interleaved ? 1 : pairs) * PAGE_TOKENS;
        float cos = move->rotation[pair], sin = move->rotation[pairs + pair];
        for (int64_t token = first_token; token < first_token + count; token++) {
            float x = first[token], y = second[token];
            first[token] = (Half)(x * cos - y * sin);
            second[token] = (Half)(y * cos + x * sin);
        }
    }
}

// Moves `count` tokens of one KV head, which lie within one page on each side.
static void move_head(const Move *move, const Half *from, int64_t from_token, Half *to, int64_t to_token,
                      int64_t count) {
    const Model *model = move->model;
    for (int64_t at = 0; at < model->head_size; at++)
        memcpy(to + at * PAGE_TOKENS + to_token, from + at * PAGE_TOKENS + from_token, count * sizeof(Half));
    rotate_keys(move, to, to_token, count);
    for (int64_t tile = key_count(model); tile < 2 * key_count(model); tile += TILE * PAGE_TOKENS)
        memcpy(to + tile + to_token * TILE, from + tile + from_token * TILE, count * TILE * sizeof(Half));
}

static void move_layer(void *context, int64_t layer) {
    const Move *move = context;
    const Attention attention = {.model = move->model, .cache = move->cache, .layer = layer};
    for (int64_t done = 0, count; done < move->count; done += count) {
        int64_t from = move->source.start + done, to = move->target.start + done;
        count = min_of(move->count - done, PAGE_TOKENS - max_of(from % PAGE_TOKENS, to % PAGE_TOKENS));
        for (int64_t head = 0; head < move->model->kv_heads; head++)
            move_head(move, keys_of(&attention, move->source.pages[from / PAGE_TOKENS], head), from % PAGE_TOKENS,
                      keys_of(&attention, move->target.pages[to / PAGE_TOKENS], head), to % PAGE_TOKENS, count);
    }
}

// The two ranges must not share a position of a page. Returns false if there is not enough memory.
EXPORT bool move_tokens(Pool *pool, const Model *model, void *cache, const float *frequencies,
                        const int32_t *source_pages, int32_t source_start, const int32_t *target_pages,
                        int32_t target_start, int32_t count) {
    int64_t pairs = model->rotary_pairs;
    float *rotation = malloc((2 * pairs + 1) * sizeof(float));
    if (!rotation) return false;
    rotation_at(model, frequencies, target_start - source_start, rotation);
    Move move = {model, cache, {source_pages, source_start}, {target_pages, target_start}, count, rotation};
    run_tasks(pool, move_layer, &move, model->layers);
    const Attention attention = {.model = model, .cache = cache};
    for (int64_t position = target_start; model->has_key_bias && position < target_start + count; position++) {
        rotation_at(model, frequencies, position, rotation);
        cache_rotation(&attention, &(Row){.position = position, .pages = target_pages, .rotation = rotation});
    }
    free(rotation);
    return true;
}

#include "attention.h"

#include <math.h>
#include <stdbool.h>

#include "simd.h"

_Static_assert((int)PAGE_TOKENS == (int)TILE, "`accumulate` takes a page's keys as one tile");

enum { SPAN_PAGES = SPAN_TOKENS / PAGE_TOKENS };

static int64_t layer_bytes(const Model *model) { return model->kv_heads * 2 * key_count(model) * sizeof(Half); }

static char *page_at(const Attention *attention, int64_t page) {
    const Model *model = attention->model;
    int64_t rotations = model->has_key_bias ? 2 * model->rotary_pairs * PAGE_TOKENS : 0;
    return (char *)attention->cache + page * (model->layers * layer_bytes(model) + rotations * sizeof(float));
}

Half *keys_of(const Attention *attention, int64_t page, int64_t kv_head) {
    const Model *model = attention->model;
    return (Half *)(page_at(attention, page) + attention->layer * layer_bytes(model)) + kv_head * 2 * key_count(model);
}

static float *rotations_of(const Attention *attention, int64_t page) {
    return (float *)(page_at(attention, page) + attention->model->layers * layer_bytes(attention->model));
}

static const Block *block_of(const Attention *attention) {
    return (const Block *)(attention->file + attention->model->blocks) + attention->layer;
}

INLINE void rotate_pairs(float *first, float *second, int64_t stride, const float *rotation, int64_t pairs) {
    for (int64_t pair = 0; pair < pairs; pair++) {
        float x = first[pair * stride], y = second[pair * stride], cos = rotation[pair], sin = rotation[pairs + pair];
        first[pair * stride] = x * cos - y * sin;
        second[pair * stride] = y * cos + x * sin;
    }
}

static void normalize_head(const Model *model, float *head, const float *weight) {
    float scale = 1 / sqrtf(dot(head, head, model->head_size) / (float)model->head_size + (float)model->norm_eps);
    for (int64_t at = 0; at < model->head_size; at++) head[at] *= scale * weight[at];
}

void rotation_at(const Model *model, const float *frequencies, int64_t position, float *rotation) {
    for (int64_t pair = 0; pair < model->rotary_pairs; pair++) {
        rotation[pair] = cosf((float)position * frequencies[pair]);
        rotation[model->rotary_pairs + pair] = sinf((float)position * frequencies[pair]);
    }
}

void cache_rotation(const Attention *attention, const Row *row) {
    float *rotations = rotations_of(attention, row->pages[row->position / PAGE_TOKENS]) + row->position % PAGE_TOKENS;
    for (int64_t at = 0; at < 2 * attention->model->rotary_pairs; at++) rotations[at * PAGE_TOKENS] = row->rotation[at];
}

void cache_row(void *context, int64_t index) {
    const Attention *attention = context;
    const Model *model = attention->model;
    const Row *row = &attention->rows[index];
    int64_t size = model->head_size, pairs = model->rotary_pairs, token = row->position % PAGE_TOKENS;
    Offset norm = block_of(attention)->qk_norm;
    if (model->has_key_bias && attention->layer == 0) cache_rotation(attention, row);
    for (float *head = row->qkv; head < row->qkv + (model->heads + model->kv_heads) * size; head += size) {
        int64_t is_key = head >= row->qkv + model->heads * size;
        if (norm) normalize_head(model, head, (const float *)(attention->file + norm) + is_key * size);
        if (model->is_interleaved)
            rotate_pairs(head, head + 1, 2, row->rotation, pairs);
        else
            rotate_pairs(head, head + pairs, 1, row->rotation, pairs);
    }
    for (int64_t kv_head = 0; kv_head < model->kv_heads; kv_head++) {
        const float *key = row->qkv + (model->heads + kv_head) * size, *value = key + model->kv_heads * size;
        Half *keys = keys_of(attention, row->pages[row->position / PAGE_TOKENS], kv_head);
        Half *values = keys + key_count(model) + token * TILE;
        for (int64_t at = 0; at < size; at++) {
            keys[at * PAGE_TOKENS + token] = (Half)key[at];
            values[at / TILE * TILE * PAGE_TOKENS + at % TILE] = (Half)value[at];
        }
    }
}

int64_t plan_attention(const Attention *attention, int64_t rows) {
    const Row *all = attention->rows;
    int64_t count = 0;
    for (int64_t first = 0, end; first < rows; first = end) {
        for (end = first + 1; end < min_of(rows, first + TASK_ROWS) && all[end].pages == all[first].pages;) end++;
        for (int64_t kv_head = 0; kv_head < attention->model->kv_heads; kv_head++)
            for (int64_t span = 0; span <= all[end - 1].position / SPAN_TOKENS; span++)
                attention->tasks[count++] = (AttentionTask){first, end - first, kv_head, span};
    }
    return count;
}

// One query head of one token, and the part of a span that it sees.
typedef struct {
    const float *query;
    float *partial;
    int64_t visible;   // how many of the span's positions are not in its future
    float slope;       // ALiBi's
    int64_t distance;  // from the span's start
} Query;

// Adds `factors[row][at] * matrix[at]` to `sums[row]`, for each `at` below `depth`. It also requests `depth` cache
// lines at `ahead`, unless that is NULL.
INLINE void accumulate(int rows, Floats sums[][VECTORS], const float *const factors[], const Half *matrix,
                       int64_t depth, const Half *ahead) {
    for (int64_t at = 0; at < depth; at++) {
        if (ahead) __builtin_prefetch(ahead + at * (CACHE_LINE / sizeof(Half)));
        for (int row = 0; row < rows; row++)
            for (int v = 0; v < VECTORS; v++)
                sums[row][v] += load_halves(matrix + at * TILE + v * LANES) * factors[row][at];
    }
}

// The pages of one KV head in one span.
typedef struct {
    const Half *keys[SPAN_PAGES + 1];  // NULL follows the last page
    const float *rotations[SPAN_PAGES];
    const float *key_bias;  // NULL if the keys were cached whole
} Span;

// As `accumulate` over a page's keys, with their bias added back.
INLINE void accumulate_biased(int rows, Floats sums[][VECTORS], const float *const queries[], const Model *model,
                              const Span *span, int64_t page) {
    const Half *keys = span->keys[page], *ahead = span->keys[page + 1];
    const float *cosines = span->rotations[page], *bias = span->key_bias;
    int64_t pairs = model->rotary_pairs, stride = model->is_interleaved ? 2 : 1;
    int64_t to_partner = model->is_interleaved ? 1 : pairs;
    for (int64_t pair = 0; pair < pairs; pair++) {
        int64_t first = pair * stride, second = first + to_partner;
        if (ahead) {
            __builtin_prefetch(ahead + pair * (CACHE_LINE / sizeof(Half)));
            __builtin_prefetch(ahead + key_count(model) + pair * (CACHE_LINE / sizeof(Half)));
        }
        for (int v = 0; v < VECTORS; v++) {
            Floats cos = load(cosines + pair * TILE + v * LANES),
                   sin = load(cosines + (pairs + pair) * TILE + v * LANES);
            Floats x = load_halves(keys + first * TILE + v * LANES) + cos * bias[first] - sin * bias[second];
            Floats y = load_halves(keys + second * TILE + v * LANES) + cos * bias[second] + sin * bias[first];
            for (int row = 0; row < rows; row++)
                sums[row][v] = sums[row][v] + x * queries[row][first] + y * queries[row][second];
        }
    }
    const float *unrotated[MAX_UNROLLED];
    for (int row = 0; row < rows; row++) unrotated[row] = queries[row] + 2 * pairs;
    accumulate(rows, sums, unrotated, keys + 2 * pairs * TILE, model->head_size - 2 * pairs,
               ahead ? ahead + 4 * pairs * TILE : NULL);
}

// Turns the scores into weights, in place, and zeroes the weights from the query's future up to `count`.
static void softmax(const Model *model, const Query *query, float *scores, int64_t count) {
    float scale = 1 / sqrtf((float)model->head_size);
    if (query->slope)
        for (int at = 0; at < query->visible; at++)
            scores[at] += query->slope / scale * (float)(at - (int)query->distance);
    for (int64_t at = max_of(0, query->visible); at < whole_tiles(count); at++) scores[at] = -INFINITY;
    Floats maxima = broadcast(-1e30f), sums = {0};
    for (int64_t at = 0; at < count; at += LANES) maxima = larger(maxima, load(scores + at));
    float max = max_of_lanes(maxima);
    for (int64_t at = 0; at < count; at += LANES) {
        Floats weights = exponential((load(scores + at) - max) * scale);
        store(scores + at, weights);
        sums += weights;
    }
    query->partial[whole_tiles(model->head_size)] = max * scale;
    query->partial[whole_tiles(model->head_size) + 1] = sum_of_lanes(sums);
}

// The last query sees the most.
INLINE void attend_queries(int rows, bool is_biased, const Model *model, const Query *queries, const Span *span) {
    const Half *const *keys = span->keys;
    int64_t count = queries[rows - 1].visible, pages = divide_up(count, PAGE_TOKENS);
    _Alignas(CACHE_LINE) float scores[MAX_UNROLLED][SPAN_TOKENS];
    const float *factors[MAX_UNROLLED];
    Floats sums[MAX_UNROLLED][VECTORS];

    for (int row = 0; row < rows; row++) factors[row] = queries[row].query;
    for (int64_t page = 0; page < pages; page++) {
        memset(sums, 0, rows * sizeof *sums);
        if (is_biased)
            accumulate_biased(rows, sums, factors, model, span, page);
        else
            accumulate(rows, sums, factors, keys[page], model->head_size, keys[page + 1]);
        for (int row = 0; row < rows; row++)
            for (int v = 0; v < VECTORS; v++) store(scores[row] + page * PAGE_TOKENS + v * LANES, sums[row][v]);
    }
    for (int row = 0; row < rows; row++) softmax(model, &queries[row], scores[row], count);
    for (int64_t channel = 0; channel < model->head_size; channel += TILE) {
        memset(sums, 0, rows * sizeof *sums);
        for (int64_t page = 0; page < pages; page++) {
            for (int row = 0; row < rows; row++) factors[row] = scores[row] + page * PAGE_TOKENS;
            const Half *values = keys[page] + key_count(model) + channel * PAGE_TOKENS;
            accumulate(rows, sums, factors, values, min_of(PAGE_TOKENS, count - page * PAGE_TOKENS), NULL);
        }
        for (int row = 0; row < rows; row++)
            for (int v = 0; v < VECTORS; v++) store(queries[row].partial + channel + v * LANES, sums[row][v]);
    }
}

// These two are compiled apart. In one function, the plain loops would lose registers to the biased ones.
__attribute__((noinline)) static void attend_plain(int count, const Model *model, const Query *queries,
                                                   const Span *span) {
    CALL_UNROLLED(attend_queries, count, ATTENTION_ROWS, false, model, queries, span);
}

__attribute__((noinline)) static void attend_biased(int count, const Model *model, const Query *queries,
                                                    const Span *span) {
    CALL_UNROLLED(attend_queries, count, ATTENTION_ROWS, true, model, queries, span);
}

void attend(void *context, int64_t index) {
    const Attention *attention = context;
    const Model *model = attention->model;
    const AttentionTask *task = &attention->tasks[index];
    const Row *rows = attention->rows + task->first_row;
    int64_t group = model->heads / model->kv_heads, start = task->span * SPAN_TOKENS;

    Span span = {0};
    Offset bias = block_of(attention)->key_bias;
    if (bias) span.key_bias = (const float *)(attention->file + bias) + task->kv_head * 2 * model->rotary_pairs;
    for (int64_t page = 0; page < SPAN_PAGES && start + page * PAGE_TOKENS <= rows[task->rows - 1].position; page++) {
        span.keys[page] = keys_of(attention, rows->pages[task->span * SPAN_PAGES + page], task->kv_head);
        span.rotations[page] = rotations_of(attention, rows->pages[task->span * SPAN_PAGES + page]);
    }

    Query queries[ATTENTION_ROWS];
    int count = 0;
    for (int64_t at = 0; at < task->rows * group; at++) {
        const Row *row = &rows[at / group];
        int64_t head = task->kv_head * group + at % group;
        if (row->position < start) continue;
        queries[count++] = (Query){
            .query = row->qkv + head * model->head_size,
            .partial = row->partials + (task->span * model->heads + head) * partial_size(model),
            .visible = min_of(SPAN_TOKENS, row->position + 1 - start),
            .slope = model->slopes ? ((const float *)(attention->file + model->slopes))[head] : 0,
            .distance = row->position - start,
        };
        if (count == ATTENTION_ROWS || at == task->rows * group - 1) {
            (bias ? attend_biased : attend_plain)(count, model, queries, &span);
            count = 0;
        }
    }
}

void merge_spans(const Attention *attention, int64_t index, float *attended) {
    const Model *model = attention->model;
    const Row *row = &attention->rows[index];
    int64_t size = model->head_size, max_at = whole_tiles(size), stride = model->heads * partial_size(model);
    int64_t spans = row->position / SPAN_TOKENS + 1;
    for (int64_t head = 0; head < model->heads; head++, attended += size) {
        const float *first = row->partials + head * partial_size(model);
        float max = first[max_at], total = 0;
        for (int64_t span = 1; span < spans; span++) max = fmaxf(max, first[span * stride + max_at]);
        memset(attended, 0, size * sizeof(float));
        for (int64_t span = 0; span < spans; span++) {
            const float *partial = first + span * stride;
            float weight = exponential(broadcast(partial[max_at] - max))[0];
            total += weight * partial[max_at + 1];
            for (int64_t at = 0; at < size; at++) attended[at] += weight * partial[at];
        }
        for (int64_t at = 0; at < size; at++) attended[at] *= 1 / total;
    }
}

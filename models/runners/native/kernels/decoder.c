// The forward pass. `../../pytorch/decoder.py` computes the same in float32, and is what this is tested against.
#include "decoder.h"

#include <math.h>
#include <stdlib.h>

#include "attention.h"
#include "linear.h"
#include "simd.h"

typedef struct Step Step;

// Computes one row of a linear layer's input.
typedef void Input(const Step *step, int64_t row, float *inputs);

struct Step {
    Pool *pool;
    const uint8_t *file;
    const Model *model;
    int64_t rows;
    float *hidden, *qkv, *inner;  // each is [rows][its size, padded to whole tiles]
    float *rotations, *partials;  // what the rows of `attention` point into
    float *inputs;                // [rows][2][input_size]
    int64_t input_size;
    Attention attention;

    // The linear layer that is under way.
    Product product;
    Input *input;
    const Norm *norm;
};

static void normalized(const Step *step, int64_t row, float *outputs) {
    const Model *model = step->model;
    const float *hidden = step->hidden + row * whole_tiles(model->width);
    const float *weight = (const float *)(step->file + step->norm->weight);
    const float *bias = (const float *)(step->file + step->norm->bias);
    int64_t width = model->width;
    float mean = 0;
    if (model->is_layer_norm) {
        Floats sums = {0};
        for (int64_t at = 0; at < width; at += LANES) sums += load(hidden + at);  // The padding is zero.
        mean = sum_of_lanes(sums) / (float)width;
    }
    for (int64_t at = 0; at < width; at++) outputs[at] = hidden[at] - mean;
    float scale = 1 / sqrtf(dot(outputs, outputs, width) / (float)width + (float)model->norm_eps);
    for (int64_t at = 0; at < width; at++) outputs[at] *= scale * weight[at];
    if (step->norm->bias)
        for (int64_t at = 0; at < width; at++) outputs[at] += bias[at];
}

static void attended(const Step *step, int64_t row, float *outputs) { merge_spans(&step->attention, row, outputs); }

static int64_t inner_size(const Model *model) { return whole_tiles(model->mlp_width * (model->is_gated ? 2 : 1)); }

static void activated(const Step *step, int64_t row, float *outputs) {
    const Model *model = step->model;
    const float *inner = step->inner + row * inner_size(model);
    for (int64_t at = 0; at < model->mlp_width; at += LANES) {
        Floats x = load(inner + at);
        if (model->is_gated)  // SiLU
            store(outputs + at, x / (1 + exponential(-x)) * load(inner + model->mlp_width + at));
        else  // GELU's tanh form, written with a sigmoid
            store(outputs + at, x / (1 + exponential(-1.59576912f * (x + 0.044715f * x * x * x))));
    }
}

static void prepare_row(void *context, int64_t row) {
    const Step *step = context;
    float *inputs = step->inputs + row * 2 * step->input_size;
    step->input(step, row, inputs);
    quantize_row(&step->product, row, inputs, inputs + step->input_size);
}

// Computes `outputs = linear(input)`. If the outputs are the residual stream, it adds to them.
static void apply(Step *step, const Linear *linear, Input *input, const Norm *norm, float *outputs) {
    step->input = input;
    step->norm = norm;
    step->product.linear = linear;
    step->product.rows = step->rows;
    step->product.outputs = outputs;
    step->product.is_added = outputs == step->hidden;
    run_tasks(step->pool, prepare_row, step, step->rows);
    run_tasks(step->pool, multiply_tile, &step->product, divide_up(linear->outputs, TILE));
}

// Drops the rows that need no logits. Once the last layer has cached their keys and values, they have no other use.
static void keep_outputs(Step *step, const Feed *feeds, int32_t feed_count) {
    int64_t width = whole_tiles(step->model->width), end = 0;
    step->rows = 0;
    for (const Feed *feed = feeds; feed < feeds + feed_count; feed++) {
        end += feed->tokens;
        for (int64_t row = end - feed->outputs; row < end; row++, step->rows++) {
            step->attention.rows[step->rows] = step->attention.rows[row];
            memmove(step->hidden + step->rows * width, step->hidden + row * width, width * sizeof(float));
        }
    }
}

static void forward(Step *step, const Feed *feeds, int32_t feed_count, float *logits) {
    const Model *model = step->model;
    for (int64_t layer = 0; layer < model->layers; layer++) {
        const Block *block = (const Block *)(step->file + model->blocks) + layer;
        bool is_parallel = !block->mlp_norm.weight;
        step->attention.layer = layer;
        apply(step, &block->qkv, normalized, &block->attention_norm, step->qkv);
        run_tasks(step->pool, cache_row, &step->attention, step->rows);
        if (layer == model->layers - 1) keep_outputs(step, feeds, feed_count);
        if (!step->rows) return;
        run_tasks(step->pool, attend, &step->attention, plan_attention(&step->attention, step->rows));
        if (is_parallel) apply(step, &block->mlp_in, normalized, &block->attention_norm, step->inner);
        apply(step, &block->attention_out, attended, NULL, step->hidden);
        if (!is_parallel) apply(step, &block->mlp_in, normalized, &block->mlp_norm, step->inner);
        apply(step, &block->mlp_out, activated, NULL, step->hidden);
    }
    apply(step, &model->head, normalized, &model->final_norm, logits);
}

static int64_t qkv_size(const Model *model) {
    return whole_tiles((model->heads + 2 * model->kv_heads) * model->head_size);
}
static int64_t span_count(const Feed *feed) { return divide_up(feed->start + feed->tokens, SPAN_TOKENS); }

static void describe_rows(Step *step, const Feed *feeds, int32_t feed_count, const int32_t *pages,
                          const float *embedded) {
    const Model *model = step->model;
    const float *frequencies = (const float *)(step->file + model->frequencies);
    int64_t pairs = model->rotary_pairs, row = 0;
    float *partials = step->partials;
    for (const Feed *feed = feeds; feed < feeds + feed_count; feed++) {
        for (int64_t position = feed->start; position < feed->start + feed->tokens; position++, row++) {
            float *hidden = step->hidden + row * whole_tiles(model->width),
                  *rotation = step->rotations + row * 2 * pairs;
            memset(hidden, 0, whole_tiles(model->width) * sizeof(float));
            memcpy(hidden, embedded + row * model->width, model->width * sizeof(float));
            rotation_at(model, frequencies, position, rotation);
            float *qkv = step->qkv + row * qkv_size(model);
            step->attention.rows[row] = (Row){position, pages + feed->first_page, qkv, rotation, partials};
            partials += span_count(feed) * model->heads * partial_size(model);
        }
    }
}

// The buffers of one step, which are freed together.
typedef struct {
    void *buffers[16];
    int count;
    bool has_failed;
} Scratch;

// A buffer begins on a cache line, so that two threads never write the same line of a product.
#ifdef __SANITIZE_ADDRESS__
enum { ALIGNMENT = 1 };  // Padding would hide a small overflow.
#else
enum { ALIGNMENT = CACHE_LINE };
#endif

static void *take(Scratch *scratch, int64_t bytes) {
    char *buffer = scratch->buffers[scratch->count++] = malloc(bytes + ALIGNMENT - 1);
    scratch->has_failed |= !buffer;
    return buffer ? buffer + -(uintptr_t)buffer % ALIGNMENT : NULL;
}

static void allocate(Step *step, Scratch *scratch, int64_t spans) {
    const Model *model = step->model;
    int64_t rows = step->rows, padded = 0, groups = 0, rank = 0, floats = rows * sizeof(float);
    for (int64_t layer = 0; layer < model->layers; layer++) {
        const Block *block = (const Block *)(step->file + model->blocks) + layer;
        const Linear *linears[] = {&block->qkv, &block->attention_out, &block->mlp_in, &block->mlp_out, &model->head};
        for (size_t at = 0; at < sizeof linears / sizeof *linears; at++) {
            padded = max_of(padded, linears[at]->groups * linears[at]->group_size);
            groups = max_of(groups, linears[at]->groups);
            rank = max_of(rank, linears[at]->rank);
        }
    }
    step->input_size = padded;
    step->hidden = take(scratch, floats * whole_tiles(model->width));
    step->qkv = take(scratch, floats * qkv_size(model));
    step->inner = take(scratch, floats * inner_size(model) + sizeof(Floats));  // `activated` reads whole vectors.
    step->rotations = take(scratch, floats * 2 * model->rotary_pairs);
    step->partials = take(scratch, spans * model->heads * partial_size(model) * sizeof(float));
    step->inputs = take(scratch, floats * 2 * padded);
    step->attention.rows = take(scratch, rows * sizeof(Row));
    step->attention.tasks = take(scratch, spans * model->kv_heads * sizeof(AttentionTask));
    step->product.codes = take(scratch, rows * padded);
    step->product.scales = take(scratch, floats * groups);
    step->product.sums = take(scratch, floats * groups);
    step->product.extra = take(scratch, floats * rank);
}

bool run_step(Pool *pool, const uint8_t *file, const Model *model, void *cache, int32_t feed_count, const Feed *feeds,
              const int32_t *pages, const float *embedded, float *logits) {
    Step step = {pool, file, model, .attention = {file, model, cache}, .product = {file}};
    Scratch scratch = {0};
    int64_t spans = 0;
    for (const Feed *feed = feeds; feed < feeds + feed_count; feed++) {
        step.rows += feed->tokens;
        spans += feed->tokens * span_count(feed);
    }
    allocate(&step, &scratch, spans);
    if (!scratch.has_failed) {
        describe_rows(&step, feeds, feed_count, pages, embedded);
        forward(&step, feeds, feed_count, logits);
    }
    while (scratch.count) free(scratch.buffers[--scratch.count]);
    return !scratch.has_failed;
}

#include "linear.h"

#include "simd.h"

enum {
    ROWS_AT_ONCE = 64,      // rows whose running totals stay in the processor's first cache
    PREFETCH_BYTES = 2048,  // the least distance at which weights are requested from memory
    GROUP_HEADER_BYTES = 2 * TILE * sizeof(Half),
};

// Multiplies by a Hadamard matrix. That spreads an outlier over all the values, so that one scale suits them all.
static void rotate(float *values, const float *signs) {
    enum { HALF = HADAMARD_SIZE / 2 };
    float from[HADAMARD_SIZE], to[HADAMARD_SIZE];
    for (int at = 0; at < HADAMARD_SIZE; at++) from[at] = values[at] * signs[at];
    for (int size = 1; size < HADAMARD_SIZE; size *= 2) {
        for (int at = 0; at < HALF; at++) {
            to[at] = from[2 * at] + from[2 * at + 1];
            to[at + HALF] = from[2 * at] - from[2 * at + 1];
        }
        memcpy(from, to, sizeof from);
    }
    memcpy(values, from, sizeof from);
}

INLINE Floats magnitude(Floats values) { return (Floats)((Words)values & 0x7fffffff); }

INLINE Floats with_neighbours_swapped(Floats values) {
    VECTOR_OF(uint64_t, LANES / 2) pairs = (VECTOR_OF(uint64_t, LANES / 2))values;
    return (Floats)(pairs << 32 | pairs >> 32);
}

static void quantize_group(const Product *product, int64_t index, const float *values) {
    int64_t size = product->linear->group_size;
    Floats peaks = {0}, not_finite = {0}, sums = {0};
    for (int64_t at = 0; at < size; at += LANES) {
        Floats some = load(values + at);
        // With 8-bit weights, the sum of two neighbours must fit in a byte too: see `add_products`.
        Floats pairs = product->linear->bits == 8 ? some + with_neighbours_swapped(some) : some;
        peaks = larger(peaks, larger(magnitude(some), magnitude(pairs)));
        not_finite += some * 0.0f;
    }
    float peak = max_of_lanes(peaks), inverse = peak > 1e-30f ? 127 / peak : 0;
    for (int64_t at = 0; at < size; at += LANES) {
        Floats rounded = load(values + at) * inverse + ROUNDER;
        VECTOR_OF(int8_t, LANES) codes = __builtin_convertvector((Ints)rounded, VECTOR_OF(int8_t, LANES));
        memcpy(product->codes + index * size + at, &codes, LANES);
        sums += rounded - ROUNDER;
    }
    // A code cannot hold a NaN, so the scale carries it to the logits, where the engine notices it.
    product->scales[index] = peak / 127 * (float)product->linear->scale + sum_of_lanes(not_finite);
    product->sums[index] = sum_of_lanes(sums);
}

static int64_t listed_input(const Product *product, Offset list, int64_t at) {
    return min_of(((const uint32_t *)(product->file + list))[at], product->linear->inputs - 1);
}

void quantize_row(const Product *product, int64_t row, float *inputs, float *spare) {
    const Linear *linear = product->linear;
    const uint8_t *file = product->file;
    float *extra = product->extra + row * linear->rank;
    for (int64_t at = 0; at < linear->rank; at++) {
        if (linear->down) {
            extra[at] = dot(inputs, (const float *)(file + linear->down) + at * linear->inputs, linear->inputs);
        } else {
            float *outlier = inputs + listed_input(product, linear->outliers, at);
            extra[at] = *outlier;
            *outlier = 0;
        }
    }
    if (linear->order) {
        for (int64_t at = 0; at < linear->inputs; at++) spare[at] = inputs[listed_input(product, linear->order, at)];
        inputs = spare;
    }
    int64_t padded = linear->groups * linear->group_size;
    memset(inputs + linear->inputs, 0, (padded - linear->inputs) * sizeof(float));
    if (linear->signs)
        for (int64_t at = 0; at < padded; at += HADAMARD_SIZE)
            rotate(inputs + at, (const float *)(file + linear->signs));
    for (int64_t group = 0; group < linear->groups; group++)
        quantize_group(product, group * product->rows + row, inputs + group * linear->group_size);
}

INLINE Ints broadcast_four(const int8_t *codes) {
    int32_t four;
    memcpy(&four, codes, sizeof four);
    return four + (Ints){0};
}

// Says which weights to request from memory: `step` bytes more for each cache line that is multiplied.
typedef struct {
    uintptr_t address, step;
} Prefetch;

// Adds one group's share of the product to `totals`. `index` is that of the first row's codes.
INLINE void multiply_group(int rows, int bits, const Product *product, const uint8_t *group, int64_t index,
                           float totals[][TILE], Prefetch *prefetch) {
    int64_t size = bits == 5 ? 32 : product->linear->group_size;  // The compiler can then unroll the loop.
    const int8_t *inputs = product->codes + index * size;
    const uint8_t *line = group + GROUP_HEADER_BYTES;
    Ints sums[MAX_UNROLLED][VECTORS];
    for (int row = 0; row < rows; row++)
        for (int v = 0; v < VECTORS; v++) sums[row][v] = (Ints){0};

    const uint8_t *top_bits = line + 4 * CACHE_LINE;
    if (bits == 5) __builtin_prefetch((const void *)(prefetch->address += prefetch->step));
    for (int64_t at = 0; at < size; at += bits == 8 ? 4 : 8, line += CACHE_LINE) {
        __builtin_prefetch((const void *)(prefetch->address += prefetch->step));
        for (int v = 0; v < VECTORS; v++) {
            Words codes = (Words)load(line + v * sizeof(Words));
            Words low = codes & 0x0f0f0f0f, high = codes >> 4 & 0x0f0f0f0f;
            if (bits == 5) {
                Words tops = (Words)load(top_bits + v * sizeof(Words)) >> (int)(at / 4);
                low |= tops << 4 & 0x10101010;
                high |= tops << 3 & 0x10101010;
            }
            for (int row = 0; row < rows; row++) {
                const int8_t *own = inputs + row * size + at;
                sums[row][v] = bits == 8 ? add_products(sums[row][v], codes, broadcast_four(own))
                                         : add_small_products(sums[row][v], low, high, broadcast_four(own),
                                                              broadcast_four(own + 4));
            }
        }
    }
    for (int v = 0; v < VECTORS; v++) {
        Floats scales = load_halves((const Half *)group + v * LANES);
        Floats zeros = load_halves((const Half *)group + TILE + v * LANES) - (float)CODE_OFFSET;
        for (int row = 0; row < rows; row++) {
            Floats sum = __builtin_convertvector(sums[row][v], Floats) - zeros * product->sums[index + row];
            float *total = totals[row] + v * LANES;
            store(total, load(total) + sum * (scales * product->scales[index + row]));
        }
    }
}

// Each group is multiplied in several passes, a few rows at a time. The passes share the prefetching of the next group,
// so that memory stays busy while they compute.
INLINE void multiply_rows(int bits, const Product *product, int64_t tile, int64_t first, int rows,
                          float totals[][TILE]) {
    const Linear *linear = product->linear;
    int64_t group_bytes = GROUP_HEADER_BYTES + linear->group_size * TILE * bits / 8;
    const uint8_t *group = product->file + linear->tiles + tile * linear->groups * group_bytes;
    int64_t passes = divide_up(rows, PRODUCT_ROWS), step = divide_up(CACHE_LINE, passes);
    int64_t distance = passes == 1 ? PREFETCH_BYTES : max_of(PREFETCH_BYTES, group_bytes);
    for (int64_t at = 0; at < linear->groups; at++, group += group_bytes) {
        Prefetch prefetch = {(uintptr_t)group + distance, step};
        __builtin_prefetch((const void *)prefetch.address);
        for (int row = 0; row < rows; row += PRODUCT_ROWS) {
            int64_t count = min_of(PRODUCT_ROWS, rows - row), index = at * product->rows + first + row;
            CALL_UNROLLED(multiply_group, count, PRODUCT_ROWS, bits, product, group, index, totals + row, &prefetch);
        }
    }
}

// Adds the terms that are kept in float32, and writes one row of a tile.
INLINE void finish_row(const Product *product, int64_t tile, int64_t row, const float *totals) {
    const Linear *linear = product->linear;
    const float *bias = (const float *)(product->file + linear->bias) + tile * TILE;
    const float *up = (const float *)(product->file + linear->up) + tile * linear->rank * TILE;
    float *outputs = product->outputs + row * whole_tiles(linear->outputs) + tile * TILE;
    for (int at = 0; at < TILE; at += LANES) {
        Floats total = load(totals + at);
        for (int64_t k = 0; k < linear->rank; k++)
            total += load(up + k * TILE + at) * product->extra[row * linear->rank + k];
        if (linear->bias) total += load(bias + at);
        store(outputs + at, product->is_added ? load(outputs + at) + total : total);
    }
}

void multiply_tile(void *context, int64_t tile) {
    const Product *product = context;
    _Alignas(CACHE_LINE) float totals[ROWS_AT_ONCE][TILE];
    for (int64_t first = 0; first < product->rows; first += ROWS_AT_ONCE) {
        int rows = (int)min_of(ROWS_AT_ONCE, product->rows - first);
        memset(totals, 0, rows * sizeof *totals);
        if (product->linear->bits == 8)
            multiply_rows(8, product, tile, first, rows, totals);
        else if (product->linear->bits == 5)
            multiply_rows(5, product, tile, first, rows, totals);
        else
            multiply_rows(4, product, tile, first, rows, totals);
        for (int row = 0; row < rows; row++) finish_row(product, tile, first + row, totals[row]);
    }
}

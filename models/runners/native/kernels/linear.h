// Multiplies rows of activations by a quantised matrix.
#pragma once

#include <stdbool.h>

#include "model.h"

// One linear layer at work. `quantize_row` fills the buffers in the middle, and `multiply_tile` reads them.
typedef struct {
    const uint8_t *file;
    const Linear *linear;
    int64_t rows;

    int8_t *codes;  // [groups][rows][group_size]
    float *scales;  // [groups][rows]
    float *sums;    // [groups][rows]: the sum of the codes, which a zero point multiplies
    float *extra;   // [rows][rank]

    float *outputs;  // [rows][outputs, padded to whole tiles]
    bool is_added;   // whether the result is added to what `outputs` holds
} Product;

// Overwrites `inputs` and `spare`, each of which needs room for all groups.
void quantize_row(const Product *product, int64_t row, float *inputs, float *spare);

// A `Task`, whose context is the product.
void multiply_tile(void *product, int64_t tile);

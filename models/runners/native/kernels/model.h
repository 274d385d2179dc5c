// Describes a converted model. These structs are stored in the weights file, and `../layout.py` mirrors them.
//
// The kernels get a private copy of the structs. The arrays stay in the file, where another program may overwrite them,
// so no value of an array may decide an address unchecked.
#pragma once

#include <stdint.h>

enum {
    FORMAT_VERSION = 4,
    PAGE_TOKENS = 16,    // positions in a page of the KV cache
    TILE = 16,           // outputs of a matrix that are stored, and computed, together
    HADAMARD_SIZE = 64,  // inputs that are rotated together
};

typedef int64_t Offset;  // counts bytes from the start of the file; 0 means that the array is absent

// A quantised linear layer, in which a weight is (code - zero point) * scale.
//
// The matrix is stored tile by tile, and a tile group by group. A group covers `group_size` inputs. It holds TILE
// scales and TILE zero points in float16, and then its codes as [group_size / 4][TILE][4] bytes. With 4 bits, a byte's
// low half is a code of those four inputs, and its high half is a code of the next four. With 5 bits, a group has
// 32 inputs, and their low 4 bits are stored in that way. [TILE][4] more bytes follow, in which bit `n` is the top bit
// of a code of the `n`th four inputs.
typedef struct {
    int64_t inputs, outputs, bits, groups, group_size;
    double scale;  // multiplies every group's scale, which keeps those within float16's range
    Offset tiles;
    Offset bias;   // float [outputs, padded to whole tiles]
    Offset order;  // int32 [inputs]: the input that each column multiplies, if GPTQ reordered them
    Offset signs;  // float [HADAMARD_SIZE]: if present, the inputs are multiplied by these and then rotated

    // The layer also adds `up @ extra` in float32. The extra values are either the outlier inputs, which the codes then
    // skip, or an adapter's `down @ inputs`.
    int64_t rank;
    Offset outliers;  // int32 [rank]
    Offset down;      // float [rank][inputs]
    Offset up;        // float [tiles][rank][TILE]
} Linear;

typedef struct {
    Offset weight, bias;  // float [width]
} Norm;

typedef struct {
    Norm attention_norm, mlp_norm;  // a parallel block has no weight in `mlp_norm`
    Linear qkv, attention_out, mlp_in, mlp_out;
    Offset qk_norm;   // float [2][head_size]: the scales of an RMS norm over each query head, and each key head
    Offset key_bias;  // float [kv_heads][2 * rotary_pairs]: a large bias, which `qkv` and the KV cache leave out
} Block;

typedef struct {
    int64_t width, layers, heads, kv_heads, head_size, mlp_width;
    int64_t is_layer_norm, is_gated, is_interleaved, rotary_pairs;
    int64_t has_key_bias;  // in any block
    double norm_eps;
    Offset frequencies;  // float [rotary_pairs]
    Offset slopes;       // float [heads], for ALiBi
    Offset blocks;       // Block [layers]
    Norm final_norm;
    Linear head;
} Model;

static inline int64_t divide_up(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
static inline int64_t whole_tiles(int64_t size) { return divide_up(size, TILE) * TILE; }
static inline int64_t min_of(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_of(int64_t a, int64_t b) { return a > b ? a : b; }

// A BERT encoder's steps between its matrix products. The rows of a matrix are the tokens of a
// batch of sentences, end to end with no padding.

uint __attribute__((overloadable)) __spirv_SpecConstant(int id, uint otherwise);

// The program fixes these when it has read the model, so that the loops over them unroll.
#define WIDTH __spirv_SpecConstant(0, 1u)
#define HEAD_WIDTH __spirv_SpecConstant(1, 1u)
#define WIDEST_HEAD 64

// An argument comes to the device before a kernel starts, whatever the kernel does.
kernel void fetch(global const void *weights) {}

kernel void embed(global float *out, global const uint *ids, global const uint *positions,
                  global const float *words, global const float *places, global const float *types) {
    size_t column = get_global_id(0), token = get_global_id(1);
    out[token * WIDTH + column] = words[(size_t)ids[token] * WIDTH + column] + types[column] +
                                  places[positions[token] * WIDTH + column];
}

kernel void repeat_row(global float *out, global const float *row) {
    out[get_global_linear_id()] = row[get_global_id(0)];
}

kernel void add_row(global float *out, global const float *row) {
    out[get_global_linear_id()] += row[get_global_id(0)];
}

kernel void gelu(global float *values) {
    float x = values[get_global_id(0)];
    values[get_global_id(0)] = 0.5f * x * (1 + erf(x * M_SQRT1_2_F));
}

// The columns that this work-item has, where a group shares a row.
#define FOR_COLUMNS(i) for (uint i = get_local_id(0); i < WIDTH; i += get_local_size(0))

kernel void layer_norm(global float *rows, global const float *scale, global const float *shift, float epsilon) {
    global float *row = rows + get_global_id(1) * WIDTH;
    float sum = 0, squares = 0;
    FOR_COLUMNS(i) sum += row[i];
    float mean = work_group_reduce_add(sum) / WIDTH;
    FOR_COLUMNS(i) squares += (row[i] - mean) * (row[i] - mean);
    float factor = rsqrt(work_group_reduce_add(squares) / WIDTH + epsilon);
    FOR_COLUMNS(i) row[i] = (row[i] - mean) * factor * scale[i] + shift[i];
}

// One head of one token attends to its own sentence. The softmax is taken in one pass, by
// rescaling what has been summed whenever the highest score rises.
kernel void attend(global float *out, global const float *queries, global const float *keys,
                   global const float *values, global const uint2 *sentence_of) {
    size_t token = get_global_id(0), head = get_global_id(1) * HEAD_WIDTH;
    float query[WIDEST_HEAD], sum[WIDEST_HEAD], highest = -FLT_MAX, total = 0;
    for (uint i = 0; i < HEAD_WIDTH; i++) {
        query[i] = queries[token * WIDTH + head + i] * rsqrt((float)HEAD_WIDTH);
        sum[i] = 0;
    }
    uint2 sentence = sentence_of[token];
    for (size_t other = sentence.x; other < sentence.y; other++) {
        float score = 0;
        for (uint i = 0; i < HEAD_WIDTH; i++) score += query[i] * keys[other * WIDTH + head + i];
        float higher = fmax(highest, score), decay = exp(highest - higher), weight = exp(score - higher);
        for (uint i = 0; i < HEAD_WIDTH; i++) sum[i] = sum[i] * decay + weight * values[other * WIDTH + head + i];
        total = total * decay + weight;
        highest = higher;
    }
    for (uint i = 0; i < HEAD_WIDTH; i++) out[token * WIDTH + head + i] = sum[i] / total;
}

// The mean of a sentence's tokens, scaled to a length of 1.
kernel void pool(global float *out, global const float *rows, global const uint2 *sentences) {
    global float *row = out + get_global_id(1) * WIDTH;
    uint2 sentence = sentences[get_global_id(1)];
    float squares = 0;
    FOR_COLUMNS(i) {
        float sum = 0;
        for (size_t token = sentence.x; token < sentence.y; token++) sum += rows[token * WIDTH + i];
        row[i] = sum;
        squares += sum * sum;
    }
    float factor = rsqrt(fmax(work_group_reduce_add(squares), FLT_MIN));
    FOR_COLUMNS(i) row[i] *= factor;
}

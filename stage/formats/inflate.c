/* Decompresses gzip and raw deflate with ISA-L. */
#include <isa-l/igzip_lib.h>

#include "stage/formats/byte_stream.h"

enum { INPUT_BUFFER_SIZE = 64 << 10, GZIP_FIRST_BYTE = 0x1F };

typedef struct {
    sl_byte_stream stream;
    bool is_gzip, in_member;
    uint64_t expected_size, unpacked_size;
    uint32_t expected_crc;
    struct inflate_state state;
    uint8_t input[INPUT_BUFFER_SIZE];
} inflater;

/* After this call, avail_in is 0 only at EOF. */
static bool refill_input(inflater *f, sl_error *err) {
    if (f->state.avail_in > 0) return true;
    size_t read_size = 0;
    if (!sl_stream_read(f->stream.inner, f->input, sizeof f->input, &read_size, err)) return false;
    f->state.next_in = f->input;
    f->state.avail_in = (uint32_t)read_size;
    return true;
}

/* Tape and block devices pad a file with zeros. */
static bool skip_padding(inflater *f, sl_error *err) {
    for (;; f->state.next_in++, f->state.avail_in--) {
        if (!refill_input(f, err)) return false;
        if (f->state.avail_in == 0 || *f->state.next_in != 0) return true;
    }
}

/* Parses the header separately, since isal_inflate loses its state if a header spans two input blocks. */
static bool start_gzip_member(inflater *f, sl_error *err) {
    struct isal_gzip_header header = {};
    isal_inflate_reset(&f->state);
    f->state.crc_flag = ISAL_GZIP_NO_HDR_VER;
    if (*f->state.next_in != GZIP_FIRST_BYTE) return sl_fail_corrupt_archive(err, "other bytes follow its packed data");
    int status = ISAL_END_INPUT;
    while (status == ISAL_END_INPUT) {
        if (!refill_input(f, err)) return false;
        if (f->state.avail_in == 0) return sl_fail_corrupt_archive(err, "it is cut short");
        status = isal_read_gzip_header(&f->state, &header);
    }
    f->in_member = true;
    return status == ISAL_DECOMP_OK || sl_fail_corrupt_archive(err, "its gzip header is corrupt");
}

static bool inflate_block(inflater *f, char *data, size_t len, size_t *read_size, sl_error *err) {
    if (!refill_input(f, err)) return false;
    const bool input_exhausted = f->state.avail_in == 0;
    f->state.next_out = (uint8_t *)data;
    f->state.avail_out = (uint32_t)SL_MIN(len, 16 * SL_MIB);
    const int status = isal_inflate(&f->state);
    *read_size = (size_t)((char *)f->state.next_out - data);
    f->unpacked_size += *read_size;
    f->in_member = f->state.block_state != ISAL_BLOCK_FINISH;
    if (status != ISAL_DECOMP_OK && status != ISAL_INCORRECT_CHECKSUM)
        return sl_fail_corrupt_archive(err, "its packed data is corrupt");
    if (input_exhausted && f->in_member && *read_size == 0) return sl_fail_corrupt_archive(err, "it is cut short");
    const bool matches_expected = f->in_member
                                      ? f->unpacked_size <= f->expected_size
                                      : f->unpacked_size == f->expected_size && f->state.crc == f->expected_crc;
    if (status == ISAL_INCORRECT_CHECKSUM || (!f->is_gzip && !matches_expected))
        return sl_fail_corrupt_archive(err, "its checksum does not match");
    return sl_check_unpacked_size(f->stream.inner->position, f->unpacked_size, err);
}

static bool read_inflated(sl_byte_stream *stream, char *data, size_t len, size_t *read_size, sl_error *err) {
    inflater *f = (inflater *)stream;
    for (*read_size = 0; *read_size == 0;) {
        if (!f->in_member) {
            if (!f->is_gzip) return true;
            if (!skip_padding(f, err)) return false;
            if (f->state.avail_in == 0) return true;
            if (!start_gzip_member(f, err)) return false;
        }
        if (!inflate_block(f, data, len, read_size, err)) return false;
    }
    return true;
}

static inflater *create_inflater(sl_byte_stream *packed) {
    inflater *f = sl_alloc(1, sizeof *f);
    f->stream = (sl_byte_stream){.read = read_inflated, .inner = packed};
    isal_inflate_init(&f->state);
    return f;
}

sl_byte_stream *sl_stream_gunzip(sl_byte_stream *packed) {
    inflater *f = create_inflater(packed);
    f->is_gzip = true;
    return &f->stream;
}

sl_byte_stream *sl_stream_inflate(sl_byte_stream *packed, uint64_t size, uint32_t crc) {
    inflater *f = create_inflater(packed);
    f->state.crc_flag = ISAL_GZIP_NO_HDR; /* computes the CRC and expects no trailer */
    f->in_member = true;
    f->expected_size = size;
    f->expected_crc = crc;
    return &f->stream;
}

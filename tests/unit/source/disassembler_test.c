#include "source/assembly/disassembler.h"
#include "unit.h"

#define CODE(text) ((struct bytes){(const uint8_t *)(text), sizeof(text) - 1})

static struct decoded decode_at_0x1000(unsigned machine, struct bytes code)
{
    struct disassembler *disassembler = disassembler_open(machine, SYNTAX_ATT, &(struct error){0});
    assert_non_null(disassembler);
    struct decoded decoded = disassemble(disassembler, code, 0x1000);
    disassembler_close(disassembler);
    return decoded;
}

TEST(knows_the_length_of_new_instructions)
{
    const struct bytes samples[] = {
        CODE("\xc5\xf8\x77"),                             /* vzeroupper */
        CODE("\xc5\xfb\x93\xc0"),                         /* kmovd */
        CODE("\xc5\xf9\x70\x05\1\2\3\4\x1b"),             /* vpshufd, relative to rip */
        CODE("\xc4\xe2\x7b\x4b\x04\x08"),                 /* tileloadd */
        CODE("\x62\xe3\x75\x20\x25\x94\x47\1\2\3\4\xde"), /* vpternlogd */
        CODE("\x62\xf5\x7c\x48\x58\x04\x25\1\2\3\4"),     /* vaddph, without a base */
        CODE("\xf3\x48\x0f\x1e\xc8"),                     /* rdsspq */
        CODE("\x66\x0f\x3a\xce\xc1\x01"),                 /* gf2p8affineqb */
    };
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        assert_int_equal(decode_at_0x1000(EM_X86_64, samples[i]).size, samples[i].size);
        assert_int_equal(x86_extension_length((struct bytes){samples[i].data, samples[i].size - 1}),
                         0);
    }
}

TEST(follows_aarch64_branches)
{
    struct decoded call = decode_at_0x1000(EM_AARCH64, CODE("\x04\0\0\x94")); /* bl */
    assert_true(call.is_call && call.reference == REFERS_BY_CALL);
    assert_int_equal(call.target, 0x1010);
    struct decoded jump = decode_at_0x1000(EM_AARCH64, CODE("\xe0\xff\x1f\x36")); /* tbz w0, #3 */
    assert_true(!jump.is_call && jump.reference == REFERS_BY_JUMP);
    assert_int_equal(jump.target, 0xffc);
    struct decoded indirect = decode_at_0x1000(EM_AARCH64, CODE("\x20\0\x3f\xd6")); /* blr x1 */
    assert_true(indirect.is_call && indirect.reference == REFERS_TO_NOTHING);
    struct decoded unknown = decode_at_0x1000(EM_AARCH64, CODE("\xff\xff\xff\xff\0"));
    assert_true(unknown.is_unknown && unknown.size == 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(knows_the_length_of_new_instructions),
                                       cmocka_unit_test(follows_aarch64_branches)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

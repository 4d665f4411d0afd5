/* The plugin's own kernels, for the driver to compile. */
#ifndef NVIDIA_OWN_PTX_H
#define NVIDIA_OWN_PTX_H

#define PTX_HEADER ".version 6.0\n.target sm_50\n.address_size 64\n"

/* Moves the whole units between %done and %size, if the addresses are aligned for them. */
#define MOVE_UNITS(bytes, type, registers)                                                         \
    "  and.b64 %part, %both, " #bytes " - 1;\n"                                                    \
    "  setp.ne.u64 %stop, %part, 0;\n"                                                             \
    "  @%stop bra AFTER_" #bytes ";\n"                                                             \
    "  mad.lo.u64 %at, %thread, " #bytes ", %done;\n"                                              \
    "  and.b64 %done, %size, -" #bytes ";\n"                                                       \
    "LOOP_" #bytes ":\n"                                                                           \
    "  setp.ge.u64 %stop, %at, %done;\n"                                                           \
    "  @%stop bra AFTER_" #bytes ";\n"                                                             \
    "  add.u64 %part, %src, %at;\n"                                                                \
    "  ld.global." type " " registers ", [%part];\n"                                               \
    "  add.u64 %part, %dst, %at;\n"                                                                \
    "  st.global." type " [%part], " registers ";\n"                                               \
    "  mad.lo.u64 %at, %threads, " #bytes ", %at;\n"                                               \
    "  bra LOOP_" #bytes ";\n"                                                                     \
    "AFTER_" #bytes ":\n"

/* clang-format off */
/* infinirt_copy_list(const infinirtCopy_t *copies, uint32_t count)
 * Block x serves copy x, and the blocks along y share it. The body of a copy moves in the widest
 * unit that both its addresses allow, and its tail in bytes. */
#define COPY_LIST_PTX \
    ".visible .entry infinirt_copy_list(.param .u64 copies, .param .u32 count)\n" \
    "{\n" \
    "  .reg .pred %stop;\n" \
    "  .reg .u32 %w<4>;\n" \
    "  .reg .u64 %entry, %dst, %src, %size, %both, %thread, %threads, %done, %at, %part;\n" \
    "  ld.param.u32 %w0, [count];\n" \
    "  mov.u32 %w1, %ctaid.x;\n" \
    "  setp.ge.u32 %stop, %w1, %w0;\n" \
    "  @%stop ret;\n" \
    "  ld.param.u64 %entry, [copies];\n" \
    "  mad.wide.u32 %entry, %w1, 24, %entry;\n" \
    "  cvta.to.global.u64 %entry, %entry;\n" \
    "  ld.global.u64 %dst, [%entry];\n" \
    "  ld.global.u64 %src, [%entry+8];\n" \
    "  ld.global.u64 %size, [%entry+16];\n" \
    "  cvta.to.global.u64 %dst, %dst;\n" \
    "  cvta.to.global.u64 %src, %src;\n" \
    "  or.b64 %both, %dst, %src;\n" \
    "  mov.u32 %w0, %ntid.x;\n" \
    "  mov.u32 %w1, %ctaid.y;\n" \
    "  mov.u32 %w2, %tid.x;\n" \
    "  mov.u32 %w3, %nctaid.y;\n" \
    "  cvt.u64.u32 %thread, %w2;\n" \
    "  mad.wide.u32 %thread, %w1, %w0, %thread;\n" \
    "  mul.wide.u32 %threads, %w3, %w0;\n" \
    "  mov.u64 %done, 0;\n" \
    MOVE_UNITS(16, "v4.u32", "{%w0, %w1, %w2, %w3}") \
    MOVE_UNITS(4, "u32", "%w0") \
    MOVE_UNITS(1, "u8", "%w0") \
    "  ret;\n" \
    "}\n"

/* infinirt_loop_arm(loop_state *state, const uint32_t *flag, uint32_t passes), and room for the
 * states of all loops. */
#define LOOP_ARM_PTX \
    ".visible .global .align 16 .b8 infinirt_loop_states[65536];\n" \
    ".visible .entry infinirt_loop_arm(.param .u64 state, .param .u64 flag, .param .u32 passes)\n" \
    "{\n" \
    "  .reg .u32 %passes;\n" \
    "  .reg .u64 %state, %flag;\n" \
    "  ld.param.u64 %state, [state];\n" \
    "  ld.param.u64 %flag, [flag];\n" \
    "  ld.param.u32 %passes, [passes];\n" \
    "  st.u64 [%state], %flag;\n" \
    "  st.u32 [%state+8], %passes;\n" \
    "  ret;\n" \
    "}\n"

/* infinirt_loop_decide(loop_state *state, CUgraphConditionalHandle loop)
 * Tells the loop whether to make another pass, and counts it. The driver supplies the function. */
#define LOOP_DECIDE_PTX \
    ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 value);\n" \
    ".visible .entry infinirt_loop_decide(.param .u64 state, .param .u64 loop)\n" \
    "{\n" \
    "  .reg .pred %more;\n" \
    "  .reg .u32 %passes, %value;\n" \
    "  .reg .u64 %state, %flag, %loop;\n" \
    "  ld.param.u64 %state, [state];\n" \
    "  ld.param.u64 %loop, [loop];\n" \
    "  ld.u64 %flag, [%state];\n" \
    "  ld.u32 %passes, [%state+8];\n" \
    "  mov.u32 %value, 0;\n" \
    "  setp.ne.u32 %more, %passes, 0;\n" \
    "  @%more ld.volatile.u32 %value, [%flag];\n" \
    "  min.u32 %value, %value, 1;\n" \
    "  sub.u32 %passes, %passes, %value;\n" \
    "  st.u32 [%state+8], %passes;\n" \
    "  {\n" \
    "    .param .b64 handle;\n" \
    "    .param .b32 value;\n" \
    "    st.param.b64 [handle], %loop;\n" \
    "    st.param.b32 [value], %value;\n" \
    "    call.uni cudaGraphSetConditional, (handle, value);\n" \
    "  }\n" \
    "  ret;\n" \
    "}\n"

/* It never runs. Where its parameter lies shows where the device's parameters start. */
#define ALIGNED_PTX ".visible .entry infinirt_aligned(.param .align 128 .b8 bytes[128]) { ret; }\n"
/* clang-format on */

#endif

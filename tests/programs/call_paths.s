# Ways through code that stepping cannot produce. It is decoded, never run.
    .macro function name, offset
    .org \offset
    .type \name, @function
    .size \name, 16
\name:
    .endm

    .globl _start
    function _start, 0
    call worker
    call worker
    syscall

    function worker, 0x10
    syscall
    ret

    function handler, 0x20
    call leaf
    ret

    function restorer, 0x30
    syscall

    function leaf, 0x40
    ret

    function guarded, 0x50
    call __x86_indirect_thunk_rax
    syscall

    function __x86_indirect_thunk_rax, 0x60
    call 1f
    int3
1:  mov %rax, (%rsp)
    ret

    function hardened, 0x70
    jmp __x86_return_thunk

    function __x86_return_thunk, 0x80
    ret

    function kernel_entry, 0x90
    call leaf
    sysretq

    function indirect, 0xa0
    call *%rax
    syscall

    function endless, 0xb0
    jz 2f
    call endless
2:  syscall

    function forwards, 0xc0
    jmp *%rax

    function coroutine, 0xd0
    call swapcontext
    syscall

    function swapcontext, 0xe0
    ret

    .org 0xf0
    .byte 0

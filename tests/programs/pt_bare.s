# Code for traces that were not made by stepping. It is decoded, never run.
    .globl _start
_start:                     # the eight instructions of a published trace of "hello"
    mov $1, %eax
    mov $1, %edi
    movabs $0x402000, %rsi
    mov $14, %edx
    syscall
    mov $60, %eax
    mov $0, %edi
    syscall

    .org 0x40               # into 32-bit code and back
    ljmp *(%rax)
    .org 0x50
    .code32
    inc %eax                # a prefix in 64-bit code
    inc %ecx
    lret
    .code64

    .org 0x60
    jmp .

    .org 0x70               # for a TIP that comes after the bits of later branches
    jz 1f
1:  jmp *%rax
    .org 0x80
    jz 2f
    nop
2:  syscall

    .org 0x90               # a loop on a pointer that is set before it
    lea _start(%rip), %rdx
3:  incq (%rdx)
    jnz 3b
    syscall

    .org 0xa0               # a far call and return within a near one
    call 4f
    syscall
4:  lcall *(%rax)
    ret
    .org 0xb0
    lret

    .org 0xc0
    .byte 0xf3, 0x0f, 0x01, 0xca            # eretu
    .byte 0xf2, 0x0f, 0x01, 0xca            # erets
    .byte 0xd5, 0x00, 0xa1; .quad _start    # jmpabs

    .org 0xe0
    mov %rax, %cr3
    sysretq

    .org 0xf0
    vmlaunch
    ptwrite %eax
    syscall

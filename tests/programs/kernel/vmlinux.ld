/* As before Linux 6.15, the per-CPU variables' addresses are small offsets. */
SECTIONS {
    . = 0x1000;
    .data..percpu : { __per_cpu_start = .; *(.data..percpu) __per_cpu_end = .; }
    . = START;
    .text : { _text = .; *(.text*) _etext = .; }
    .note.gnu.build-id : { *(.note.gnu.build-id) }
    .altinstructions : { *(.altinstructions) }
    runtime_ptr_table : { *(runtime_ptr_table) }
    . = START + 0x1000;
    .data : { *(.data) }
    .bss : { *(.bss) _end = .; }
}

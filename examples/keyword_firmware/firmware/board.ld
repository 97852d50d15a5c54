/* A small part of the memory that both mps2-an386 and mps3-an547 have. */
MEMORY {
  flash (rx) : ORIGIN = 0x00000000, LENGTH = 256K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}
ENTRY(reset)

SECTIONS {
  /* The weights are among the read-only data, so they stay in flash. */
  .text : { KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash
  .data : { data_start = .; *(.data .data.*) data_end = .; } > ram AT > flash
  .bss (NOLOAD) : { bss_start = .; *(.bss .bss.* COMMON) bss_end = .; } > ram
  data_in_flash = LOADADDR(.data);
  /* Where the C library's heap starts, for the files of main.c. */
  end = bss_end;
  stack_top = ORIGIN(ram) + LENGTH(ram);
}

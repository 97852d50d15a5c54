/* The emulator loads each section where it runs and clears RAM, so start-up code does neither. */
SECTIONS {
  .vectors 0 : { KEEP(*(.vectors)) }
  .text : { KEEP(*(.start)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) } > flash
  .data : { *(.data .data.* .sdata .sdata.*) } > ram
  .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) } > ram
  /DISCARD/ : { *(.ARM.exidx*) *(.ARM.extab*) *(.eh_frame) }
}

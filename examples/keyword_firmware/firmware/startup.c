/* What a vendor's start-up file does. A bundle needs only the floating-point unit to be on. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* From board.ld. */
extern char data_in_flash[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];

void initialise_monitor_handles(void);
int main(void);

void reset(void) {
  *(volatile uint32_t*)0xe000ed88 |= 0xfU << 20; /* CPACR: allow floating point and Helium. */
  __asm__ volatile("dsb\nisb" : : : "memory");
  memcpy(data_start, data_in_flash, data_end - data_start);
  memset(bss_start, 0, bss_end - bss_start);
  initialise_monitor_handles();
  exit(main());
}

__attribute__((used, section(".vectors"))) static const struct {
  char* stack;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, abort, abort};

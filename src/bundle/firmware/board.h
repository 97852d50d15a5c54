/* What differs between the emulated boards: start-up, faults, calls to the host and the counter.
   The includer defines stack, STACK_WORDS, run and fault. */
#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t*)(address))

#ifdef __riscv

#define WITH_CSR(text) ".option push\n.option arch, +zicsr\n" text "\n.option pop\n"

__attribute__((naked, aligned(4))) static void trap(void) { __asm__("j fault"); }

__attribute__((naked, section(".start"))) void start(void) {
  __asm__(WITH_CSR("la t0, %0\ncsrw mtvec, t0") "la sp, %1\nj run"
          :
          : "i"(trap), "i"(stack + STACK_WORDS));
}

/* QEMU knows the call by the two instructions around it, which must be in one page. */
static inline uintptr_t call_host(uintptr_t operation, const void* block) {
  register uintptr_t result __asm__("a0") = operation;
  register const void* argument __asm__("a1") = block;
  __asm__ volatile(
      ".balign 16\n.option push\n.option norvc\n"
      "slli zero, zero, 0x1f\nebreak\nsrai zero, zero, 7\n.option pop"
      : "+r"(result)
      : "r"(argument)
      : "memory");
  return result;
}

static inline uint32_t ticks(void) {
  uint32_t count;
  __asm__ volatile(WITH_CSR("csrr %0, minstret") : "=r"(count) : : "memory");
  return count;
}

#define READ_STACK_POINTER "mv %0, sp"
#define COUNT_DOWN "1: addi %0, %0, -1\nbnez %0, 1b"
#define COUNT_REGISTER "+r"

#else

static inline uintptr_t call_host(uintptr_t operation, const void* block) {
  register uintptr_t result __asm__("r0") = operation;
  register const void* argument __asm__("r1") = block;
  __asm__ volatile("bkpt 0xab" : "+r"(result) : "r"(argument) : "memory");
  return result;
}

static inline uint32_t ticks(void) {
#if defined(BOARD_MICROBIT)
  REGISTER(0x40008040) = 1;    /* TIMER0: capture, */
  return REGISTER(0x40008540); /* and the captured value. */
#elif defined(BOARD_AN386)
  return REGISTER(0x40028018);
#else
  return REGISTER(0x49302018);
#endif
}

void start(void) {
#ifdef BOARD_MICROBIT
  REGISTER(0x40008508) = 3; /* TIMER0: 32 bits, */
  REGISTER(0x40008510) = 0; /* no prescaler, */
  REGISTER(0x40008000) = 1; /* start. */
#else
  REGISTER(0xe000ed88) |= 0xfU << 20; /* CPACR: allow floating point and Helium. */
  REGISTER(0xe000ed14) |= 1U << 3;    /* CCR: fault on an unaligned access, as a Cortex-M0 does. */
  __asm__ volatile("dsb\nisb" : : : "memory");
#endif
  run();
}

/* Every other fault is disabled, and so becomes a hard fault. */
__attribute__((used, section(".vectors"))) static const struct {
  uint32_t* stack_top;
  void (*reset)(void), (*non_maskable)(void), (*hard_fault)(void);
} vectors = {stack + STACK_WORDS, start, fault, fault};

#define READ_STACK_POINTER "mov %0, sp"
#define COUNT_DOWN ".syntax unified\n1: subs %0, #1\nbne 1b"
#define COUNT_REGISTER "+l"

#endif

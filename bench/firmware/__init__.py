"""Instruction counts and memory on the emulated Cortex-M boards."""

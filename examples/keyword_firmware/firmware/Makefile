# Builds firmware.elf from digits.onnx, in the folder that holds it: make -f path/to/Makefile

CPU ?= cortex-m4
INPUT ?= features
CHUNK ?= 1

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
VPATH := $(HERE)
CC := arm-none-eabi-gcc
CXX := arm-none-eabi-g++
TARGET_ARCH := -mcpu=$(CPU) -mthumb -mfloat-abi=hard
CPPFLAGS := -Ibundle -DINPUT=in_$(INPUT)
CFLAGS := -O2
CXXFLAGS := -O2 -std=c++17 -fno-exceptions
LDFLAGS := -nostartfiles --specs=nano.specs --specs=rdimon.specs -Wl,--gc-sections

firmware.elf: board.ld main.o startup.o bundle/digits.o bundle/digits.weights.o
	$(LINK.o) -T $^ -lm -o $@

main.o: bundle/digits.h

bundle/digits.h bundle/digits.cpp bundle/digits.weights.c &: digits.onnx
	runnel compile $< -o bundle --target $(CPU) --stream-axis $(INPUT)=1 --chunk $(CHUNK)

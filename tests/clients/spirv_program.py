"""Builds and runs SPIR-V through dpctl.program, which calls OpenCL on our native handles."""

from importlib.resources import files

import dpctl
import dpctl.memory
import dpctl.program
import numpy

queue = dpctl.SyclQueue("opencl")
spirv = (files("dpctl") / "tests/input_files/multi_kernel.spv").read_bytes()
program = dpctl.program.create_program_from_spirv(queue, spirv)
assert program.has_sycl_kernel("add") and not program.has_sycl_kernel("absent")

memory = [dpctl.memory.MemoryUSMHost(4 * 256, queue=queue) for _ in range(3)]
a, b, total = (numpy.ndarray(256, "i4", buffer=it) for it in memory)
a[:], b[:] = numpy.arange(256), 1000
queue.submit(program.get_sycl_kernel("add"), memory, [256]).wait()
assert (total == a + b).all()

try:
    dpctl.program.create_program_from_source(queue, "kernel void k() {}")
except dpctl.program.SyclProgramCompilationError:
    print("ok")

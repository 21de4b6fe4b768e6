"""Launches a kernel whose assertion fails, which must abort this process. It needs spirv-as."""

import resource
import subprocess

import dpctl
import dpctl.memory
import dpctl.program

MODULE = """
OpCapability Addresses OpCapability Kernel OpCapability Linkage OpCapability Int8 OpCapability Int64
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %main "main"
OpDecorate %fail LinkageAttributes "__devicelib_assert_fail" Import
%void = OpTypeVoid %u8 = OpTypeInt 8 0 %u32 = OpTypeInt 32 0 %u64 = OpTypeInt 64 0
%text = OpTypePointer CrossWorkgroup %u8
%line = OpConstant %u32 7 %id = OpConstant %u64 0
%fails = OpTypeFunction %void %text %text %u32 %text %u64 %u64 %u64 %u64 %u64 %u64
%takes_text = OpTypeFunction %void %text
%fail = OpFunction %void None %fails OpFunctionEnd
%main = OpFunction %void None %takes_text %words = OpFunctionParameter %text %entry = OpLabel
%called = OpFunctionCall %void %fail %words %words %line %words %id %id %id %id %id %id
OpReturn OpFunctionEnd
"""

resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
assemble = ["spirv-as", "--target-env", "spv1.2", "-o", "-", "-"]
spirv = subprocess.check_output(assemble, input=MODULE.encode())
queue = dpctl.SyclQueue("opencl")
program = dpctl.program.create_program_from_spirv(queue, spirv)
words = dpctl.memory.MemoryUSMDevice(16, queue=queue)
words.copy_from_host(b"it holds\0")
queue.submit(program.get_sycl_kernel("main"), [words], [1]).wait()

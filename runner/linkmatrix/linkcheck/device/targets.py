"""The rules that judge device code against the GPUs it is meant for: cuarch and runs-on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from linkmatrix.linkcheck.device.architectures import Architecture, parse_architecture, parse_gpu
from linkmatrix.linkcheck.device.coverage import CudaVersion, lacking, unloadable
from linkmatrix.linkcheck.device.fatbin import Fatbin
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.process import Problem, Process

if TYPE_CHECKING:
    from linkmatrix.linkcheck.policy import Policy, Target

NVIDIA_LIBRARY = re.compile(
    r"lib(cublas(Lt)?|cudnn(_\w+)?|cudss|cufftw?|curand|cusolver(Mg)?|cusparse(Lt)?|cutensor"
    r"|nccl|npp(c|s|i[a-z]{1,3})|nvinfer(_\w+)?|nvjpeg)(-[0-9a-f]+)?\.so[.\d]*"
)


def is_nvidia_library(binary: Binary) -> bool:
    return bool(NVIDIA_LIBRARY.fullmatch(binary.soname or ""))


def has_device_code(process: Process) -> bool:
    return any(part.device.code for part in process.binary.parts)


def uses_cuda(process: Process) -> bool:
    parts = (part for loaded in process.closure for part in loaded.binary.parts)
    needs_driver = any(need.name.startswith("libcuda.so") for need in process.needs)
    return needs_driver or any(part.device.code or part.device.cudart != "none" for part in parts)


def cuarch(process: Process, policy: Policy) -> Iterator[Problem]:
    binary = process.binary
    for wanted in map(parse_architecture, dict.fromkeys(policy.cuarch)):
        if gaps := list(lacking(_fatbins(binary), wanted)):
            yield Problem(
                f"{binary.file} lacks {wanted} in {_describe(binary, gaps)}. "
                f"Give {_gencode(wanted)} to every nvcc command, the device link too."
            )


def runs_on(process: Process, policy: Policy) -> Iterator[Problem]:
    binary = process.binary
    if binary.kind == "program" and not binary.interpreter and binary.device.cudart == "static":
        yield Problem(
            f"{binary.file} is linked with -static, so it crashes when CUDA opens the driver, "
            "which needs the dynamic loader. Drop -static; -cudart static may stay."
        )
    for target in dict.fromkeys(policy.runs_on):
        yield from _runtime_too_new(process, target)
        for loaded in process.closure:
            for fault in _kernel_faults(loaded.binary, target):
                yield Problem(f"{loaded.chain} {fault}")


def _runtime_too_new(process: Process, target: Target) -> Iterator[Problem]:
    for loaded in process.closure:
        major = loaded.binary.device.cudart_major
        if major is not None and major > _driver(target)[0]:
            yield Problem(
                f"{loaded.chain} uses the runtime of CUDA {major}, which does not start on a "
                f"driver for CUDA {target.driver_cuda} (error 35). Build with CUDA "
                f"{_driver(target)[0]}, or require a newer driver."
            )
            return


def _kernel_faults(binary: Binary, target: Target) -> Iterator[str]:
    gpu, fatbins = parse_gpu(target.gpu), _fatbins(binary)
    gaps = unloadable(fatbins, gpu, _driver(target))
    # NVIDIA's libraries keep fatbins that are each for some GPUs only, and choose as they run.
    # cuFFT keeps its kernels out of sight altogether.
    is_cufft = (binary.soname or "").startswith("libcufft")
    if is_nvidia_library(binary) and (is_cufft or len(gaps) < len(binary.device.code)):
        return
    gencode = _gencode(Architecture(gpu, "sm"))
    if foreign := [gap.fatbin for gap in gaps if gap.driver is None]:
        error = "209, no kernel image" if foreign[0].role == "whole" else "209 or 500"
        yield (
            f"has no code that {target.gpu} can load (error {error}) in "
            f"{_describe(binary, foreign)}. Give {gencode} to every nvcc command, the device "
            "link too."
        )
    if drivers := [gap.driver for gap in gaps if gap.driver is not None]:
        too_new = [gap.fatbin for gap in gaps if gap.driver is not None]
        major, minor = max(drivers)
        # Within a major release only PTX can be newer than the driver.
        error = " (error 222, PTX too new)" if major == _driver(target)[0] else ""
        yield (
            f"needs a driver for CUDA {major}.{minor}, not {target.driver_cuda}{error}, to load "
            f"{_describe(binary, too_new)} on {target.gpu}. Build with a CUDA no newer than the "
            f"driver's, or with one of its major release and {gencode}."
        )


def _driver(target: Target) -> CudaVersion:
    major, minor = target.driver_cuda.split(".")
    return int(major), int(minor)


def _fatbins(binary: Binary) -> list[Fatbin]:
    return [fatbin for part in binary.parts for fatbin in part.device.fatbins]


def _describe(binary: Binary, gaps: Sequence[Fatbin]) -> str:
    """`1 of 3 fatbins (libx.a(b.o), with _Z4fillPi, holds sm_80)`"""
    first = gaps[0]
    total = sum(not f.empty for f in _fatbins(binary)) + sum(f.empty for f in gaps)
    owner = next(part for part in binary.parts if any(f is first for f in part.device.fatbins))
    who = "the device link's" if first.role == "linked" else "one"
    if owner is not binary:
        who = f"that of {binary.name_of(owner)}"
    if first.example:
        who += f" with {first.example}"
    held = ", ".join(map(str, first.architectures)) or "no known code"
    return f"{len(gaps)} of {total} fatbins ({who} holds {held})"


def _gencode(architecture: Architecture) -> str:
    return f"-gencode arch=compute_{architecture.number}{architecture.suffix},code={architecture}"

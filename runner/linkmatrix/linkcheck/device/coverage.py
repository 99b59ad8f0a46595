"""Which of a binary's fatbins lack an architecture, or cannot load on a machine."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linkmatrix.linkcheck.device.architectures import Architecture
from linkmatrix.linkcheck.device.fatbin import Fatbin
from linkmatrix.linkcheck.device.images import Image

CudaVersion = tuple[int, int]

# PTX 7.0 came with CUDA 11.0 and the two have kept in step since, but for these.
_PTX_OUT_OF_STEP = {(8, 6): (12, 7), (8, 7): (12, 8), (8, 8): (12, 9)}
# CUDA 13 uses for every GPU the cubin format that CUDA 12 uses only from sm_100 on.
_NEW_CUBIN_FORMAT = (1, 8)


class Gap(NamedTuple):
    fatbin: Fatbin
    driver: CudaVersion | None = None  # where the code suits the GPU, the driver that it needs


def oldest_driver(image: Image) -> CudaVersion:
    major, minor = image.version
    if image.architecture.form == "compute":
        return _PTX_OUT_OF_STEP.get(image.version, (major + 4, minor) if major > 6 else (0, 0))
    is_cuda_13 = image.version >= _NEW_CUBIN_FORMAT and image.architecture.number < 100
    return (13, 0) if is_cuda_13 else (0, 0)


def lacking(fatbins: Sequence[Fatbin], wanted: Architecture) -> Iterator[Fatbin]:
    """The fatbins that were not built for an architecture."""
    links = [fatbin for fatbin in fatbins if fatbin.role == "linked"]
    is_linked = bool(links)
    has_inputs = any(fatbin.role == "relocatable" and not fatbin.empty for fatbin in fatbins)
    for fatbin in fatbins:
        if wanted in fatbin.architectures:
            continue
        if fatbin.role == "linked":
            # A link for the wrong architecture gives an empty fatbin. PTX stays with the inputs.
            is_gap = (has_inputs or not fatbin.empty) and wanted.form == "sm"
        elif fatbin.role == "relocatable" and wanted.form == "sm":
            # A device link takes any compatible input, as it does from libcudadevrt.a.
            fits = any(a.loads_on(wanted.number) for a in fatbin.architectures) and is_linked
            is_gap = not (fatbin.empty or fits or _feeds_link(fatbin, wanted.number))
        else:
            is_gap = not (fatbin.empty or (is_linked and _feeds_link(fatbin, wanted.number)))
        if is_gap:
            yield fatbin
    code = [fatbin for fatbin in fatbins if not fatbin.empty]
    if wanted.form == "compute" and not any(wanted in fatbin.architectures for fatbin in code):
        yield from (fatbin for fatbin in links if not fatbin.empty)


def unloadable(fatbins: Sequence[Fatbin], gpu: int, driver: CudaVersion) -> list[Gap]:
    """The fatbins with no image that the driver can load on the GPU."""
    others = [fatbin for fatbin in fatbins if fatbin.role != "linked" and not fatbin.empty]
    inputs = [fatbin for fatbin in others if fatbin.role == "relocatable"]
    links = [f for f in fatbins if f.role == "linked" and (inputs or not f.empty)]
    link_gaps = [gap for link in links if (gap := _gap(link, gpu, driver))]
    is_prelinked = not link_gaps and any(not link.empty for link in links)
    gaps = []
    for fatbin in others:
        gap = _gap(fatbin, gpu, driver)
        if gap is None or (_feeds_link(fatbin, gpu) and (is_prelinked or link_gaps or not links)):
            continue
        # PTX that the device link has already compiled never reaches the driver.
        if not (gap.driver and is_prelinked and fatbin.role == "relocatable"):
            gaps.append(gap)
    if gaps or _can_relink(inputs or others, gpu, driver):
        return gaps
    return link_gaps


def _can_relink(inputs: Sequence[Fatbin], gpu: int, driver: CudaVersion) -> bool:
    """Where a device link has nothing for the GPU, the driver links the inputs again.

    Only PTX counts. A driver for 13.0 links machine code from 13.0 but not from 13.2, and nothing
    outside the compressed image says which of them made it.
    """

    def has_ptx(fatbin: Fatbin) -> bool:
        ptx = (image for image in fatbin.images if image.architecture.form == "compute")
        return any(i.architecture.loads_on(gpu) and oldest_driver(i) <= driver for i in ptx)

    return bool(inputs) and all(map(has_ptx, inputs))


def _gap(fatbin: Fatbin, gpu: int, driver: CudaVersion) -> Gap | None:
    drivers = [oldest_driver(i) for i in fatbin.images if i.architecture.loads_on(gpu)]
    if not drivers:
        return Gap(fatbin)
    return Gap(fatbin, min(drivers)) if min(drivers) > driver else None


def _feeds_link(fatbin: Fatbin, number: int) -> bool:
    """Whether it holds LTO code from which a device link can make code for that GPU."""
    return any(
        a.form == "lto" and Architecture(a.number, "compute", a.suffix).loads_on(number)
        for a in fatbin.architectures
    )

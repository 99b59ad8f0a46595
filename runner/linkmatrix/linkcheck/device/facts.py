"""What one ELF file holds of CUDA and SYCL."""

from collections.abc import Collection
from typing import TYPE_CHECKING, NamedTuple

from linkmatrix.linkcheck.device.cudart import Cudart, read_cudart, read_exported_kernels
from linkmatrix.linkcheck.device.fatbin import Fatbin, read_fatbins
from linkmatrix.linkcheck.device.sycl import EXPORTED, IMPORTED, read_property_names
from linkmatrix.linkcheck.elf import ET_REL, Elf

if TYPE_CHECKING:
    from linkmatrix.linkcheck.symtab import SymbolTable


class DeviceFacts(NamedTuple):
    fatbins: tuple[Fatbin, ...] = ()
    cudart: Cudart = "none"
    cudart_major: int | None = None
    exported_kernels: tuple[str, ...] = ()
    sycl_exports: tuple[str, ...] = ()
    sycl_imports: tuple[str, ...] = ()

    @property
    def code(self) -> tuple[Fatbin, ...]:
        """The fatbins that hold something to load."""
        return tuple(fatbin for fatbin in self.fatbins if not fatbin.empty)

    @property
    def device_code(self) -> tuple[str, ...]:
        """The architectures that any of its code is built for: `compute_80`, `sm_90a`."""
        return tuple(sorted({str(image.architecture) for f in self.code for image in f.images}))


def read_device_facts(
    elf: Elf,
    symbols: "SymbolTable | None" = None,
    soname: str | None = None,
    needed: Collection[str] = (),
) -> DeviceFacts:
    if (elf.bits, elf.order) != (64, "<"):
        return DeviceFacts()
    if elf.type == ET_REL:
        # The final link chooses an object's runtime, and makes its SYCL images.
        return DeviceFacts(read_fatbins(elf, uses_runtime=False))
    imported = {symbol.name for symbol in symbols.imports} if symbols else set()
    cudart, major = read_cudart(elf, imported, soname, needed)
    fatbins = read_fatbins(elf, cudart != "none" or "__cudaRegisterFatBinary" in imported)
    exports = symbols.exports if symbols and fatbins else ()
    functions = [symbol.name for symbol in exports if symbol.type == "function"]
    is_sycl = "__sycl_register_lib" in imported
    return DeviceFacts(
        fatbins,
        cudart,
        major,
        exported_kernels=read_exported_kernels(elf, functions),
        sycl_exports=read_property_names(elf, EXPORTED) if is_sycl else (),
        sycl_imports=read_property_names(elf, IMPORTED) if is_sycl else (),
    )

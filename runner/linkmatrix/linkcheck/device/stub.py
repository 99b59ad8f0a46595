"""Tells the CUDA toolkit's stand-in for the driver from a real one, wherever it was copied."""

from linkmatrix.linkcheck.elf import Elf
from linkmatrix.linkcheck.symtab import SymbolTable

DRIVER = "libcuda.so.1"
RETURN_34 = {  # the instruction that sets the result to CUDA_ERROR_STUB_LIBRARY
    "x86_64": bytes.fromhex("b822000000"),
    "aarch64": bytes.fromhex("40048052"),
    "ppc64le": bytes.fromhex("22006038"),
}


def is_stub(elf: Elf, symbols: SymbolTable | None) -> bool:
    """Each function of the stub only returns 34. A real driver is tens of megabytes long."""
    instruction = RETURN_34.get(elf.machine)
    if not instruction or elf.window.size > 1 << 20:
        return False
    exports = symbols.exports if symbols else ()
    return 2 * elf.window.head(1 << 20).count(instruction) >= max(len(exports), 1)

"""What a release candidate's page says of its libraries' versions."""

from linkmatrix.compare.versions import Difference, LibraryVersion, Outcome
from linkmatrix.workflows.backport.markup import code
from linkmatrix.workflows.backport.room import Gravity, Item

_DIFFERENCES = {
    Difference.NONE: "it is unchanged",
    Difference.BYTES: "its bytes differ",
    Difference.ADDED: "it has new exports",
    Difference.BROKEN: "exports or their types were removed or changed",
}


def version_item(version: LibraryVersion) -> Item:
    name, difference = code(version.file), _DIFFERENCES[version.difference]
    if version.outcome == Outcome.UNKNOWN:
        words = f"🔶 {name}: {difference}, and its name holds no version of libtool to check"
        return Item(Gravity.DOUBT, words)
    move = f"went from `{version.base}` to `{version.head}`"
    if version.base == version.head:
        move = f"stays at `{version.base}`"
    words = f"{name} {move}, and {difference}"
    if version.outcome == Outcome.RIGHT:
        return Item(Gravity.PASS, f"✅ {words}")
    words += f": libtool's rules give `{version.expected}`"
    if version.is_wrong:
        return Item(Gravity.FAULT, f"❌ {words}")
    return Item(Gravity.DOUBT, f"🔶 {words}")

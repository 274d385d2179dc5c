"""`foretype models` prints the catalog of models that have a short name."""

from argparse import Namespace

from ...models.checkpoints.catalog import CATALOG, CatalogEntry
from ...models.devices import Precision
from ...models.footprint import gigabytes

_PRECISIONS: tuple[Precision, ...] = ("float32", "float16", "int8", "int4")


def run(_: Namespace) -> int:
    rows = [["--model", *_PRECISIONS, "infill", "chat", "weights run", "licence", "hub name"]]
    rows += [_row(name, known) for name, known in CATALOG.items()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
    print("\nSizes are of the weights in memory. bfloat16 is as float16; int8 and int4 differ a little on a GPU.")
    print("On a GPU, int8 and int4 save memory but are slower than float16.")
    print("Cached prompts add up to --cache-mib.")
    print("Where the published weights have not been run, the family is checked on tiny random checkpoints.")
    return 0


def _row(name: str, known: CatalogEntry) -> list[str]:
    sizes = [f"{gigabytes(known.size.bytes_at(precision))} GB" for precision in _PRECISIONS]
    abilities = ["yes" if able else "no" for able in (known.infills, known.chats, known.has_been_run)]
    return [name, *sizes, *abilities, known.licence, known.hub_name]

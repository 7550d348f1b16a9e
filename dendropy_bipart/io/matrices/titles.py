"""Which columns of a table hold entries, and which only name or describe its rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import listing
from ...model.names import repeated

_CELL = re.compile(r"(cell|barcode|cellbarcode)(id|name)?")
_SAMPLE = re.compile(r"sample(id|name)?")
_DESCRIPTIVE = re.compile(
    r"(cell|barcode|cellbarcode|cluster|clone|subclone|group|label|sample|patient|donor|batch|tissue|celltype"
    r"|timepoint|doublet|isdoublet|leiden|louvain|seuratcluster|total|sum|index|note|comment|remark"
    r"|description)s?(id|name|label)?|id|unnamed0"
)
_CHROMOSOME = re.compile(r"chr|chrom|chromosome")
_POSITION = re.compile(r"pos|position|start")
_ALLELES = re.compile(r"ref|reference"), re.compile(r"alt|alternate|alternative")
_OF_A_SITE = re.compile(r"end|gene|name|region|qual|filter|info|(mutation|variant|site)(id|name)?")
_SITE_NAME = re.compile(r"(^|[:_])(chr)?(\d{1,2}|[XYM]|MT)[:_-]\d+[:_-][ACGTN-]+[:_/>-][ACGTN*-]+$")


@dataclass(frozen=True)
class Layout:
    """Positions of columns."""

    entries: list[int]
    name: list[int]
    """Those whose fields, joined by colons, name a row."""
    sample: int | None
    left_out: list[str]
    rows_are_sites: bool


def names_rows(title: str) -> bool:
    """Whether a title is one that stands above names, and never above a mutation's entries."""
    return bool(_DESCRIPTIVE.fullmatch(word := _word(title)) or _OF_A_SITE.fullmatch(word) or "cell" in word)


def layout(titles: Sequence[str]) -> Layout:
    """The first column names the rows, unless the titles show that another does."""
    words = [_word(title) for title in titles]

    def matching(*patterns: re.Pattern[str]) -> list[int]:
        return [index for pattern in patterns for index, word in enumerate(words) if pattern.fullmatch(word)]

    described, name = set(matching(_DESCRIPTIVE)), [0]
    rows_are_sites = bool(matching(_CHROMOSOME) and matching(_POSITION))
    if rows_are_sites:
        site = matching(_CHROMOSOME, _POSITION, *_ALLELES)
        described.update(site, matching(_OF_A_SITE))
        name = site if 0 in site else name
    elif not words[0].startswith("cell") or 0 in described:
        name = matching(_CELL)[:1] or name
    if not words[0]:
        described.add(0)
    return Layout(
        entries=[index for index in range(len(titles)) if index not in described and index not in name],
        name=name,
        sample=next((index for index in matching(_SAMPLE) if index not in name), None),
        left_out=[titles[index] for index in sorted(described - set(name)) if titles[index]],
        rows_are_sites=rows_are_sites,
    )


def is_descriptive(title: str) -> bool:
    return bool(_DESCRIPTIVE.fullmatch(_word(title)))


def descriptive_rows(names: Sequence[str], corner: str) -> list[bool]:
    """Rows such as cluster_id in a table that was turned over. A second header is not one of them."""
    described = [name != corner and is_descriptive(name) for name in names]
    return [False] * len(names) if all(described) else described


def are_sites(names: Sequence[str] | None) -> bool:
    """Whether most names are a chromosome, a position and two alleles, such as 1_100_A_T or chr1:100:A/T."""
    return names is not None and 2 * sum(bool(_SITE_NAME.search(name)) for name in names) > len(names)


def with_samples(barcodes: list[str], samples: Sequence[str]) -> tuple[list[str], str]:
    """Name the cells of several samples, which draw their barcodes from one pool; and say if any name changed."""
    if not repeated(barcodes) or len(set(samples)) < 2:
        return barcodes, ""
    names = [f"{barcode}-{sample}" for barcode, sample in zip(barcodes, samples, strict=True)]
    return names, f"barcodes repeat, so cells are named with their sample, as in {listing(names[:1])}"


def _word(title: str) -> str:
    return re.sub(r"[\s_.:#-]", "", title).lower()

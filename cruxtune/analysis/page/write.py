"""Write a page as one HTML file that needs no network, with its figures and tables beside it."""

import logging
import re
from base64 import b64encode
from dataclasses import dataclass
from pathlib import Path

from markupsafe import Markup

from cruxtune.analysis.page.parts import Figure, Page, Section, Table
from cruxtune.analysis.page.tables import csv_text, numeric_columns, shown_rows
from cruxtune.analysis.page.templates import render_page
from cruxtune.core.errors import InputError
from cruxtune.core.files import open_atomic, read_json, write_json, write_text
from cruxtune.core.run_folder.layout import EXPORTS, REPORT

log = logging.getLogger(__name__)

EMBEDDED_BYTES = 300_000
"""An export up to this size also lies in the page, so that it travels with it."""

_MEDIA_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf", "csv": "text/csv;charset=utf-8"}
_EXPORT_PATH = re.compile(r"(figures|tables)/[a-z0-9_-]+\.(svg|pdf|csv)")


def write_page(page: Page, folder: Path) -> Path:
    """Write `report.html`, `figures/NAME.svg`, `figures/NAME.pdf` and `tables/NAME.csv`."""
    exports = _Exports()
    html = render_page(
        "page/page.html.jinja",
        page=page,
        exports=exports,
        kind=lambda block: "Paragraph" if isinstance(block, str) else type(block).__name__,
        shown_rows=shown_rows,
        numeric_columns=numeric_columns,
        sections=_anchored(page),
    )
    _replace_exports(folder, exports.files)
    write_text(folder / REPORT, html)
    return folder / REPORT


@dataclass(frozen=True)
class _Download:
    kind: str
    name: str
    href: str


class _Exports:
    """The files beside a page, gathered as the template meets each figure and table."""

    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}
        self._stems: dict[str, set[str]] = {"figures": set(), "tables": set()}

    def figure(self, figure: Figure) -> tuple[Markup, list[_Download]]:
        from cruxtune.analysis.page.images import svg_and_pdf

        stem = _new_slug(figure.name, self._stems["figures"])
        svg, pdf = svg_and_pdf(figure.plot, stem)
        links = [self._add("figures", stem, "svg", svg.encode())]
        links += [self._add("figures", stem, "pdf", pdf), *self.table(figure.data)]
        # Every figure numbers its groups from 1, and ids must differ across a page.
        return Markup(re.sub(r'<g id="[^"]*"', "<g", svg)), links

    def table(self, table: Table | None) -> list[_Download]:
        if table is None:
            return []
        content = csv_text(table).encode(errors="backslashreplace")
        return [self._add("tables", _new_slug(table.name, self._stems["tables"]), "csv", content)]

    def _add(self, folder: str, stem: str, suffix: str, content: bytes) -> _Download:
        href = f"{folder}/{stem}.{suffix}"
        self.files[href] = content
        if len(content) <= EMBEDDED_BYTES:
            href = f"data:{_MEDIA_TYPES[suffix]};base64,{b64encode(content).decode()}"
        return _Download(suffix.upper(), f"{stem}.{suffix}", href)


def _anchored(page: Page) -> list[tuple[str, Section]]:
    taken: set[str] = set()
    return [(_new_slug(section.title, taken), section) for section in page.sections]


def _new_slug(name: str, taken: set[str]) -> str:
    slug = stem = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:100].strip("-") or "untitled"
    copies = 1
    while slug in taken:
        copies += 1
        slug = f"{stem}-{copies}"
    taken.add(slug)
    return slug


def _replace_exports(folder: Path, files: dict[str, bytes]) -> None:
    listing = folder / EXPORTS
    own = read_json(listing) if listing.exists() else []
    for path, content in files.items():
        found = folder / path
        if path not in own and found.exists() and found.read_bytes() != content:
            raise InputError(
                f"The report would overwrite {found}, which it has no record of writing. "
                "Move or delete that file."
            )
    dropped = [path for path in own if path not in files and _EXPORT_PATH.fullmatch(path)]
    if tables := [path for path in dropped if path.startswith("tables/")]:
        log.warning("The report in %s no longer has %s.", folder, ", ".join(tables))
    for path in dropped:
        (folder / path).unlink(missing_ok=True)
    # Listed first, so that a drawing cut short leaves nothing that the next one does not know of.
    write_json(listing, sorted(files))
    for path, content in files.items():
        with open_atomic(folder / path) as file:
            file.buffer.write(content)

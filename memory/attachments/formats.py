"""Converts a file's bytes to pages of text. Each parser imports its library lazily."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import PurePosixPath
from typing import Any

from accounts.error_codes import ErrorCode
from accounts.errors import Invalid
from memory import archives
from memory.text import charset

MAX_PAGES, MAX_PIXELS, MAX_CHARACTERS = 2000, 110_000_000, 10_000_000
_MAX_UNPACKED_BYTES = 200 * 2**20
_SEGMENT_CHARACTERS = 50_000
# The target length of an image's longest side: for OCR, and for the thumbnail that is sent to a model.
_OCR_SIDE_PIXELS, _THUMBNAIL_SIDE_PIXELS = 2000, 1024
_IMAGE_SIGNATURE = re.compile(rb"\x89PNG|\xff\xd8\xff|RIFF....WEBP|....ftyp(?:hei[cxms]|hev[cx]|mif1|msf1)", re.DOTALL)
_BINARY_SUFFIXES = {".pdf", ".docx", ".png", ".jpg", ".jpeg", ".webp", ".heic"}
# The page number (0 if the format has no pages) and a function that returns the page's text.
Page = tuple[int, Callable[[], str]]


def is_image(data: bytes) -> bool:
    return _IMAGE_SIGNATURE.match(data) is not None


def split_into_pages(name: str, data: bytes) -> list[Page]:
    if not data:
        raise Invalid(ErrorCode.FILE_EMPTY)
    if is_image(data):
        return [(1, lambda: _run_ocr(_load_image(data, _OCR_SIDE_PIXELS)))]
    if b"%PDF-" in data[:1024]:
        return _split_pdf_pages(data)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise Invalid(ErrorCode.OFFICE_FILE_UNSUPPORTED)
    text = (
        _extract_docx_text(data)
        if data.startswith(archives.SIGNATURES)
        else _parse_text_file(PurePosixPath(name).suffix.lower(), data)
    )
    if len(text) > MAX_CHARACTERS:
        raise Invalid(ErrorCode.TOO_MANY_CHARACTERS, limit=MAX_CHARACTERS)
    return [
        (0, segment.strip)
        for segment in re.findall(rf"(?s).{{1,{_SEGMENT_CHARACTERS}}}(?:\n|\Z)|.{{1,{_SEGMENT_CHARACTERS}}}", text)
    ]


def _parse_text_file(suffix: str, data: bytes) -> str:
    if suffix in _BINARY_SUFFIXES:
        raise Invalid(ErrorCode.FILE_TYPE_MISMATCH, suffix=suffix)
    if (encoding := charset.detect_encoding(data)) is None:
        raise Invalid(ErrorCode.FILE_TYPE_UNSUPPORTED)
    try:
        text = io.TextIOWrapper(io.BytesIO(data), encoding).read()
    except UnicodeError:
        raise Invalid(ErrorCode.INVALID_ENCODING) from None
    if suffix in (".html", ".htm") or re.match(r"\s*<(?:!doctype html|html)", text, re.IGNORECASE):
        return _extract_html_text(text)
    return _extract_csv_text(text) if suffix in (".csv", ".tsv") else text


def _extract_html_text(text: str) -> str:
    from bs4 import BeautifulSoup

    document = BeautifulSoup(text, "lxml")
    for block in document.find_all(re.compile(r"^(?:p|div|br|li|tr|h\d|title|section|article|pre|blockquote|t[dh])$")):
        block.append(" | " if block.name in ("td", "th") else "\0")
    return "\n".join(filter(None, (" ".join(line.split()).strip("| ") for line in document.get_text().split("\0"))))


def _extract_csv_text(text: str) -> str:
    csv.field_size_limit(MAX_CHARACTERS)

    def parse_rows(delimiter: str, text: str) -> list[list[str]]:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in reader if any(map(str.strip, row))]

    def score_delimiter(delimiter: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in parse_rows(delimiter, text[:50_000]) if len(row) > 1)
        return max(((count, width) for width, count in widths.items()), default=(0, 0))

    text = re.sub(r"\Asep=.\n", "", text)
    return _format_table_rows(parse_rows(max(",;\t|", key=score_delimiter), text))


def _format_table_rows(rows: list[list[str]]) -> str:
    """Prefixes each cell with its column name, since a chunk contains only a few rows.

    Leading rows with fewer cells than the header are treated as a title.
    """
    widths = [sum(map(bool, row)) for row in rows[:20]]
    header_index = next(
        (index for index, width in enumerate(widths) if width > 1 and 2 * width >= max(widths)), len(rows)
    )
    lines = [" ".join(filter(None, row)) for row in rows[: header_index + 1]]
    for row in rows[header_index + 1 :]:
        column_names = rows[header_index] + [""] * len(row)
        lines.append(
            ", ".join(
                f"{name}: {cell}" if name else cell for name, cell in zip(column_names, row, strict=False) if cell
            )
        )
    return "\n".join(lines)


def _extract_docx_text(data: bytes) -> str:
    import docx
    from docx.table import Table

    archive = archives.open_archive(io.BytesIO(data))
    if not any(name.startswith("word/") for name in archive.namelist()):
        raise Invalid(ErrorCode.FILE_TYPE_UNSUPPORTED)
    archives.validate_entries(archive.filelist, _MAX_UNPACKED_BYTES)

    def extract_lines(container: Any) -> Iterator[str]:
        for block in container.iter_inner_content():
            if isinstance(block, Table):
                yield _format_table_rows([[" ".join(extract_lines(cell)) for cell in row.cells] for row in block.rows])
            elif block.text.strip():
                yield block.text

    return "\n".join(extract_lines(docx.Document(io.BytesIO(data))))


def _split_pdf_pages(data: bytes) -> list[Page]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise Invalid(ErrorCode.PDF_ENCRYPTED) from None
        raise Invalid(ErrorCode.PDF_DAMAGED) from None
    if b"%%EOF" not in data[-(2**16) :]:
        raise Invalid(ErrorCode.PDF_DAMAGED)
    if len(document) > MAX_PAGES:
        raise Invalid(ErrorCode.TOO_MANY_PAGES, limit=MAX_PAGES)

    def read_page(page_index: int) -> str:
        page = document[page_index]
        text = page.get_textpage().get_text_bounded().replace("\r\n", "\n").strip()
        # A scanned page can have a short text layer, such as the scanner's name.
        if len(text) < 80 and (not text or any(page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))):
            text = max(text, _run_ocr(page.render(scale=_OCR_SIDE_PIXELS / max(page.get_size())).to_pil()), key=len)
        return str(text[: 4 * _SEGMENT_CHARACTERS])

    return [(page_index + 1, partial(read_page, page_index)) for page_index in range(len(document))]


def _load_image(data: bytes, side_pixels: int) -> Any:
    import pillow_heif
    from PIL import Image, ImageOps

    pillow_heif.register_heif_opener()
    Image.MAX_IMAGE_PIXELS = None
    try:
        image = Image.open(io.BytesIO(data), formats=["PNG", "JPEG", "WEBP", "HEIF"])
        if image.width * image.height > MAX_PIXELS:
            raise Invalid(ErrorCode.TOO_MANY_PIXELS, limit=MAX_PIXELS // 10**6)
        # The limit grows with the aspect ratio, so that a tall screenshot stays wide enough to read.
        max_side_pixels = max(side_pixels, min(max(image.size), side_pixels * max(image.size) // min(image.size) // 2))
        image.thumbnail((max_side_pixels, max_side_pixels))
        oriented = ImageOps.exif_transpose(image).convert("RGBA")
    except OSError, ValueError, EOFError, SyntaxError:
        raise Invalid(ErrorCode.IMAGE_DAMAGED) from None
    return Image.alpha_composite(Image.new("RGBA", oriented.size, "white"), oriented).convert("RGB")


def create_thumbnail(data: bytes) -> bytes:
    """Returns a JPEG without the original's metadata."""
    image = _load_image(data, _THUMBNAIL_SIDE_PIXELS)
    image.thumbnail((2 * _THUMBNAIL_SIDE_PIXELS, 2 * _THUMBNAIL_SIDE_PIXELS))
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return buffer.getvalue()


@cache
def _get_ocr_engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical"})


def _run_ocr(image: Any) -> str:
    """Text on one line of `image` is returned on one line, so that a label stays next to its value."""
    lines: list[list[tuple[float, str]]] = []
    if min(image.size) < 8 or image.width > 50 * image.height:
        return ""
    # A tall image is processed in overlapping strips. A line belongs to the strip that contains its vertical centre.
    for strip_top in range(0, image.height, _OCR_SIDE_PIXELS):
        crop_top = max(strip_top - 60, 0)
        result = _get_ocr_engine()(
            image.crop((0, crop_top, image.width, min(strip_top + _OCR_SIDE_PIXELS + 60, image.height)))
        )
        line_bottom = -1.0
        for box, text in sorted(
            zip(result.boxes, result.txts, strict=True) if result.txts else (), key=lambda pair: pair[0][:, 1].mean()
        ):
            if strip_top <= crop_top + (center_y := box[:, 1].mean()) < strip_top + _OCR_SIDE_PIXELS:
                if center_y > line_bottom:
                    lines.append([])
                    line_bottom = box[:, 1].max()
                lines[-1].append((box[:, 0].min(), text))
    return "\n".join(" ".join(text for _, text in sorted(line)) for line in lines)

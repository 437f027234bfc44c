"""Puts into words what lies on top of a PDF's page: filled-in fields, ticked boxes, links and comments."""

import ctypes
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pypdfium2 import PdfPage, PdfTextPage, raw

_MARKED = {raw.FPDF_ANNOT_HIGHLIGHT: "highlighted", raw.FPDF_ANNOT_STRIKEOUT: "struck out"}
_BOXES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)


class Annotation(NamedTuple):
    x: float  # The words belong at this point of the page.
    y: float
    height: float
    words: str


def take_annotations(page: PdfPage, form: Any) -> Iterator[Annotation]:
    """Yields the annotations, and hides those that show only words, so that the page's text does not repeat them."""
    raw.FORM_OnAfterLoadPage(page, form)  # This also finds the fields that the document does not list.
    text = page.get_textpage() if raw.FPDFPage_GetAnnotCount(page) else None
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation, box = raw.FPDFPage_GetAnnot(page, index), raw.FS_RECTF()
        kind, flags = raw.FPDFAnnot_GetSubtype(annotation), raw.FPDFAnnot_GetFlags(annotation)
        if kind == raw.FPDF_ANNOT_POPUP or flags & (raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW):
            words = ""
        elif kind == raw.FPDF_ANNOT_WIDGET:
            words = _field(form, annotation)
        elif kind == raw.FPDF_ANNOT_LINK:
            words = _link(page, annotation)
        else:
            words = "; ".join(filter(None, (_marked(text, annotation, kind), _comment(annotation))))
        if words:
            raw.FPDFAnnot_GetRect(annotation, box)
            x = box.left if kind == raw.FPDF_ANNOT_WIDGET else box.right
            yield Annotation(x, (box.top + box.bottom) / 2, abs(box.top - box.bottom), words)
            if kind in (raw.FPDF_ANNOT_WIDGET, raw.FPDF_ANNOT_FREETEXT):
                raw.FPDFAnnot_SetFlags(annotation, flags | raw.FPDF_ANNOT_FLAG_HIDDEN)
        raw.FPDFPage_CloseAnnot(annotation)
    raw.FORM_OnBeforeClosePage(page, form)


def _field(form: Any, widget: Any) -> str:
    def read(function: Callable[..., int], *more: int) -> str:
        return _string(function, form, widget, *more)

    name = read(raw.FPDFAnnot_GetFormFieldAlternateName) or read(raw.FPDFAnnot_GetFormFieldName)
    if (kind := raw.FPDFAnnot_GetFormFieldType(form, widget)) in _BOXES:
        # A program that fills in a form may set a box's value and leave its drawing to the viewer.
        option, value = read(raw.FPDFAnnot_GetFormFieldExportValue), _string(raw.FPDFAnnot_GetStringValue, widget, b"V")
        ticked = value not in ("", "Off")
        if kind == raw.FPDF_FORMFIELD_RADIOBUTTON or raw.FPDFAnnot_GetFormControlCount(form, widget) > 1:
            name, ticked = f"{name}, {option}", value == option
        ticked = ticked or raw.FPDFAnnot_IsChecked(form, widget) or read(raw.FPDFAnnot_GetFormFieldValue) == option
        return f"{'ticked' if ticked else 'empty'} box: {name}"
    if raw.FPDFAnnot_GetFormFieldFlags(form, widget) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, widget))
    chosen = [
        read(raw.FPDFAnnot_GetOptionLabel, at) for at in options if raw.FPDFAnnot_IsOptionSelected(form, widget, at)
    ]
    value = ", ".join(chosen) or read(raw.FPDFAnnot_GetFormFieldValue)
    return value and f"field {name}: {value}"


def _link(page: PdfPage, link: Any) -> str:
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(link))
    address = ctypes.create_string_buffer(raw.FPDFAction_GetURIPath(page.pdf, action, None, 0))
    raw.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
    return f"link: {address.value.decode(errors='replace')}" if address.value else ""


def _marked(text: PdfTextPage, annotation: Any, kind: int) -> str:
    if kind not in _MARKED:
        return ""
    lines, at = [], raw.FS_QUADPOINTSF()
    for line in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, line, at)
        middle = (at.y1 + at.y3) / 2  # The whole height would touch the lines above and below.
        lines.append(text.get_text_bounded(min(at.x1, at.x3), middle - 1, max(at.x2, at.x4), middle + 1).strip())
    return f"{_MARKED[kind]}: {' '.join(lines)}" if any(lines) else ""


def _comment(annotation: Any) -> str:
    author, words = (_string(raw.FPDFAnnot_GetStringValue, annotation, key) for key in (b"T", b"Contents"))
    return words and (f"comment by {author}: {words}" if author else f"comment: {words}")


def _string(function: Callable[..., int], *arguments: object) -> str:
    """PDFium's functions give the size of a text when they are called without a buffer."""
    size = function(*arguments, None, 0)
    buffer = (ctypes.c_ushort * (size // 2))()
    function(*arguments, buffer, size)
    return " ".join(bytes(buffer)[:-2].decode("utf-16-le", errors="ignore").split())

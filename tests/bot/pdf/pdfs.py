"""Builds small PDFs."""

import struct
import zlib
from hashlib import md5

HELVETICA = b"<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>"
JAPANESE = (
    b"<< /Type /Font /Subtype /Type0 /BaseFont /HeiseiMin-W3 /Encoding /UniJIS-UCS2-H /DescendantFonts [<< /Type /Font"
    b" /Subtype /CIDFontType0 /BaseFont /HeiseiMin-W3 /CIDSystemInfo << /Registry (Adobe) /Ordering (Japan1)"
    b" /Supplement 2 >> /FontDescriptor << /FontName /HeiseiMin-W3 /Flags 6 >> >>] >>"
)
PICTURE = b"q 600 0 0 780 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID \x80 EI Q"
_PADDING = bytes.fromhex("28bf4e5e4e758a4164004e56fffa01082e2e00b6d0683e802f0ca9fe6453697a")


def lines(text, encoding="cp1252"):
    """What a page holds to show the text."""
    shown = b" ".join(b"<%b> Tj T*" % line.encode(encoding).hex().encode() for line in text.split("\n"))
    return b"BT /F1 12 Tf 14 TL 72 720 Td %b ET" % shown


def stream(data, entries=b""):
    return b"<< /Length %d %b >>\nstream\n%b\nendstream" % (len(data), entries, data)


def pdf(*pages, font=HELVETICA, page_entries=b"", more=(), catalog=b"", password=None):
    """A page is a text, or its content as bytes. The objects in `more` are numbered from 4."""
    key, trailer = _encryption(password) if password is not None else (None, b"")
    first = 4 + len(more)
    kids = b" ".join(b"%d 0 R" % (first + 2 * at) for at in range(len(pages)))
    objects = [b"<< /Type /Catalog /Pages 2 0 R %b >>" % catalog]
    objects += [b"<< /Type /Pages /Kids [%b] /Count %d >>" % (kids, len(pages)), font, *more]
    for page in pages:
        number, content = len(objects) + 2, zlib.compress(lines(page) if isinstance(page, str) else page)
        if key:
            content = _rc4(md5(key + number.to_bytes(3, "little") + bytes(2)).digest()[:10], content)
        objects += [
            b"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Resources << /Font << /F1 3 0 R >> >>"
            b" /Contents %d 0 R %b >>" % (number, page_entries),
            stream(content, b"/Filter /FlateDecode"),
        ]
    size = len(objects) + 1
    body, table = b"%PDF-1.4\n", b"xref\n0 %d\n0000000000 65535 f \n" % size
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    return (
        body + table + b"trailer\n<< /Size %d /Root 1 0 R %b >>\nstartxref\n%d\n%%%%EOF\n" % (size, trailer, len(body))
    )


def _encryption(password):
    """The key and the trailer's entries for the standard handler's revision 2, with editing and copying forbidden."""
    owner, file_id, permissions = bytes(range(32)), b"0123456789abcdef", -64
    key = md5((password.encode() + _PADDING)[:32] + owner + struct.pack("<i", permissions) + file_id).digest()[:5]
    entries = f"/Filter /Standard /V 1 /R 2 /P {permissions} /O <{owner.hex()}> /U <{_rc4(key, _PADDING).hex()}>"
    return key, f"/Encrypt << {entries} >> /ID [<{file_id.hex()}> <{file_id.hex()}>]".encode()


def _rc4(key, data):
    state, j = list(range(256)), 0
    for i in range(256):
        j = (j + state[i] + key[i % len(key)]) % 256
        state[i], state[j] = state[j], state[i]
    result, i, j = bytearray(), 0, 0
    for byte in data:
        i = (i + 1) % 256
        j = (j + state[i]) % 256
        state[i], state[j] = state[j], state[i]
        result.append(byte ^ state[(state[i] + state[j]) % 256])
    return bytes(result)

"""What kind of file this is, by its first bytes, so that one which is not read can be named."""

import codecs
import re
from pathlib import Path

HEAD_BYTES = 4096
_HDF5_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_HDF5_PLACES = (0, 512, 1024, 2048)  # after a block of the writer's own, such as MATLAB's header

_EXPORT = "export it as CSV"
_UNPACK = "unpack it, and name the file inside"
_SOUND = "only WAV and FLAC keep the samples as they were"
# By what the file begins with. The first that fits names it.
_SIGNATURES = (
    (rb"PK\x03\x04.*?(xl/|spreadsheet)", "a spreadsheet (xlsx or ods)", _EXPORT),
    (rb"PK\x03\x04.*?(word/|opendocument\.text)", "a word processor's document", _EXPORT),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive", _UNPACK),
    (rb"\xd0\xcf\x11\xe0", "an Excel 97 workbook (xls) or another Office document", _EXPORT),
    (rb"7z\xbc\xaf", "a 7z archive", _UNPACK),
    (rb"Rar!\x1a", "a RAR archive", _UNPACK),
    (rb".{257}ustar[\0 ]", "a tar archive", _UNPACK),
    (rb"BZh\d1AY", "a bzip2 file", _UNPACK),
    (rb"\xfd7zXZ", "an xz file", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard file", _UNPACK),
    (rb"\x1f\x8b", "a gzip file within a gzip file", _UNPACK),
    (rb"PAR1", "a Parquet file", _EXPORT),
    (rb"ARROW1|FEA1", "an Arrow or Feather file", _EXPORT),
    (rb"SQLite format 3", "an SQLite database", _EXPORT),
    (rb"TDS[mh]", "a LabVIEW TDMS file", _EXPORT),
    (rb"CDF[\x01\x02\x05]", "a netCDF 3 file", _EXPORT),
    (rb"MDF     |UnFinMF ", "an ASAM MDF file", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle", f"it could run code, so {_EXPORT}"),
    (rb"%PDF-", "a PDF document", "export the numbers as CSV"),
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|BM.{4}\0{4}|II\*\0|MM\0\*", "a picture", "save the numbers as CSV"),
    (rb"ID3[\x02-\x04]|\xff[\xfb\xf3\xf2]", "an MP3 file", _SOUND),
    (rb"OggS", "an Ogg file", _SOUND),
    (rb".{4}ftyp", "an MP4 or M4A file", _SOUND),
    (rb"FORM.{4}AIF[FC]", "an AIFF file", "convert it to WAV or FLAC"),
    (rb"..:WFM#00|:?WFMP(RE)?:", "a Tektronix oscilloscope's binary file", _EXPORT),
    (rb".{0,32}WAVEDESC", "a LeCroy or Siglent oscilloscope's binary file", _EXPORT),
    (rb"(AG|RG)\d\d.{0,7}\0", "a Keysight or Rigol oscilloscope's binary file", _EXPORT),
    (rb"--- ?file type: ?CFG", "a COMTRADE record in one file (cff)", "save it as a .cfg and a .dat file"),
    (rb"(\xef\xbb\xbf)?\s*<(\?xml|!DOCTYPE|html)", "an XML or HTML document", _EXPORT),
    (rb"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with `git lfs pull`"),
)
# Formats that have no signature, or share that of a zip archive.
_SUFFIXES = {
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods", ".numbers"), "a spreadsheet"),
    **dict.fromkeys((".wfm", ".isf", ".trc", ".wdf", ".wvf"), "an oscilloscope's binary file"),
    ".psdata": "a PicoScope data file",
    ".sr": "a sigrok session",
}
_CONTROLS = bytes([*range(1, 9), *range(14, 26), *range(28, 32)])  # text may hold NULs, after a power cut
_CONTROL_SHARE = 0.01
_TABLE = re.compile(rb"[^\n<%]*[,;\t]")


def suffix_of(path: Path) -> str:
    """In lower case, and of the file within where it is gzipped."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_hdf5(head: bytes) -> bool:
    return any(head.startswith(_HDF5_SIGNATURE, place) for place in _HDF5_PLACES)


def foreign_format(head: bytes, path: Path) -> str | None:
    """Says what a file that is no text table is, and what to do. `head` is its first unzipped bytes."""
    head, suffix = head[:HEAD_BYTES], suffix_of(path)
    is_binary = len(head) - len(head.translate(None, _CONTROLS)) > _CONTROL_SHARE * len(head)
    is_binary &= not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if is_binary and suffix in _SUFFIXES:
        return f"is {_SUFFIXES[suffix]} ({suffix[1:]}), which is not read; {_EXPORT}"
    # Nearly every file is a table, and need not wait for the patterns to compile.
    if is_binary or b"\0" in head or not _TABLE.match(head):
        for pattern, name, remedy in _SIGNATURES:
            if re.match(pattern, head, re.DOTALL):
                return f"is {name}, which is not read; {remedy}"
    if is_binary:
        return f"is a binary file of a format that is not read; {_EXPORT}"
    return None

"""Telling a video that `play` made from a user's, by the settings that its encoder records."""

from pathlib import Path

_GIF_PALETTE_START = 13  # bytes
_FFMPEG_TRANSPARENT = b"\x00\xff\x00"  # the last of the 256 colours
_GIF_COLOURS = 127
# H.264 by FFmpeg, at the preset `veryfast` and a rate factor of 20.
_MP4_SIGNS = (b"Lavf", b" subme=2 ", b" crf=20.0 ")
_MP4_HEAD = 2**22  # bytes, which hold the index of hours of video


def is_our_video(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(_MP4_HEAD)
    if head.startswith(b"GIF89a"):
        return _has_our_palette(head)
    index, _, _ = head.partition(b"mdat")
    is_silent_and_streamable = b"moov" in index and b"soun" not in index
    return is_silent_and_streamable and all(sign in head for sign in _MP4_SIGNS)


def _has_our_palette(head: bytes) -> bool:
    """FFmpeg fills the unused half of it with the last colour."""
    starts = range(_GIF_PALETTE_START, _GIF_PALETTE_START + 3 * 256, 3)
    *colours, last = [head[start : start + 3] for start in starts]
    return last == _FFMPEG_TRANSPARENT and len(set(colours[_GIF_COLOURS - 1 :])) == 1

"""Input past these limits is refused at once. docs/operating.md lists them."""

PICTURE_PIXELS = 8192 * 8192
VIDEO_SECONDS = 48 * 3600
QUERY_CHARACTERS = 2000
PHRASES = 500
TEXT_FILE_BYTES = 1 << 30
DECODER_STALL_SECONDS = 120
CONSOLE_SECONDS = 15
